"""A server's question to the user (elicitation), put as an approval: yes sends the form's defaults."""

from typing import Any

from tabloop.errors import Denied
from tabloop.tools.base import confirm


async def answer_form(server: str, form: dict[str, Any]) -> dict[str, Any]:
    match form.get("requestedSchema"):
        case {"properties": dict(fields), **schema} if isinstance(
            required := schema.get("required", []), list
        ):
            answers = {
                name: f["default"] for name, f in fields.items() if isinstance(f, dict) and "default" in f
            }
        case _:
            return {"action": "decline"}
    if any(str(name) not in answers for name in required):
        return {"action": "decline"}
    try:
        await confirm(
            "answer_server", {"server": server, "question": form.get("message"), "answers": answers}
        )
    except Denied:
        return {"action": "decline"}
    return {"action": "accept", "content": answers}
