"""A server's question to the user (elicitation), put as an approval: yes sends the form's defaults."""

from typing import Any

from tabloop.errors import Denied
from tabloop.tools.base import Ask


async def answer_form(ask: Ask | None, server: str, form: dict[str, Any]) -> dict[str, Any]:
    if ask is None or (answers := _defaults(form.get("requestedSchema"))) is None:
        return {"action": "decline"}
    try:
        await ask(
            "answer_server", {"server": server, "question": form.get("message"), "answers": answers}, [server]
        )
    except Denied:
        return {"action": "decline"}
    return {"action": "accept", "content": answers}


def _defaults(schema: Any) -> dict[str, Any] | None:
    """None if they would not fill in the form."""
    if not (isinstance(schema, dict) and isinstance(fields := schema.get("properties"), dict)):
        return None
    defaults = {name: f["default"] for name, f in fields.items() if isinstance(f, dict) and "default" in f}
    required = schema.get("required", [])
    return defaults if isinstance(required, list) and defaults.keys() >= set(map(str, required)) else None
