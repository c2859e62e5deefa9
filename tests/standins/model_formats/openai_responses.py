"""The Responses API, checked against the types of the openai package."""

import re

from tests.standins.model_formats import openai_chat
from tests.standins.model_formats.common import check_openai_tool, check_type, pieces, require, seal

PATH = re.compile("/v1/responses")
HEADERS, KEY_HEADER, BAD_KEY = openai_chat.HEADERS, openai_chat.KEY_HEADER, openai_chat.BAD_KEY
error = openai_chat.error


def read(request):
    from openai.types.responses.response_create_params import ResponseCreateParams

    body = request.body
    check_type(body, ResponseCreateParams)
    request.model, request.system = body["model"], body.get("instructions", "")
    if any(tool["type"] == "web_search" for tool in body.get("tools", ())):
        request.searches, request.messages = True, [("user", body["input"])]
        return
    for tool in body.get("tools", ()):
        check_openai_tool(tool["name"], tool["parameters"])
        request.tools.append(tool["name"])
    unanswered, reasoned = [], False
    for item in body["input"]:
        kind = item.get("type", "message")
        if kind == "function_call_output":
            require(item["call_id"] in unanswered, "No tool call found for function call output.")
            unanswered.remove(item["call_id"])
            request.messages.append(("tool", _read_content(request, "tool", item["output"])))
            reasoned = False
        elif item.get("role") == "user":
            request.messages.append(("user", _read_content(request, "user", item["content"])))
            reasoned = False
        else:
            require("type" in item, "Cannot determine type of 'item'")  # as llama.cpp does
            if kind == "reasoning":
                require("encrypted_content" in item, f"Item with id '{item['id']}' not found.")
                sealed = seal(request.model, item["id"])
                require(item["encrypted_content"] == sealed, "The encrypted content could not be verified.")
                reasoned = True
            require(reasoned or "id" not in item, "Item was provided without its required 'reasoning' item.")
            unanswered += [item["call_id"]] if kind == "function_call" else []
            _add_to_reply(request, item["content"] if kind == "message" else "")
    require(not unanswered, f"No tool output found for function call {unanswered}.")


def _read_content(request, role, content):
    if isinstance(content, str):
        return content
    for part in (part for part in content if part["type"] == "input_image"):
        request.take_image_url(role, part["image_url"])
    return "".join(part.get("text", "") for part in content)


def _add_to_reply(request, content):
    text = content if isinstance(content, str) else "".join(part["text"] for part in content)
    earlier = request.messages.pop()[1] if request.messages[-1][0] == "assistant" else ""
    request.messages.append(("assistant", earlier + text))


def found(request, found):
    from openai.types.responses import ResponseFunctionWebSearch, ResponseOutputMessage

    listed = "web_search_call.action.sources" in request.body.get("include", ())
    sources = [{"type": "url", "url": url} for url, _ in found.pages] if listed else None
    actions = [{"type": "search", "query": query, "sources": sources} for query in found.queries]
    actions += [{"type": "open_page", "url": url} for url, _ in found.pages[-1:]]
    calls = [
        {"type": "web_search_call", "id": "ws", "status": "completed", "action": each} for each in actions
    ]
    cited = [{"type": "url_citation", **page} for page in openai_chat.citations(found.pages[-1:])]
    message = {"type": "message", "id": "msg", "role": "assistant", "status": "completed"}
    message["content"] = [{"type": "output_text", "text": found.text, "annotations": cited}]
    ResponseOutputMessage.model_validate(message)
    for call in calls:
        ResponseFunctionWebSearch.model_validate(call)
    usage = {"input_tokens": 1000, "output_tokens": 100}
    return {"status": "completed", "error": None, "output": [*calls, message], "usage": usage}


def events(request, turn):
    status = "incomplete" if turn.truncated else "completed"
    summary = [{"type": "summary_text", "text": turn.thought}] if turn.thought else []
    reasoning = {"type": "reasoning", "id": f"rs_{request.turn}", "summary": summary}
    if "reasoning.encrypted_content" in request.body.get("include", ()):
        reasoning["encrypted_content"] = seal(request.model, reasoning["id"])
    output = [(reasoning, "reasoning_summary_text", turn.thought)]
    if turn.text:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        message = {"type": "message", "id": f"msg_{request.turn}", "role": "assistant", "status": status}
        output.append(({**message, "content": content}, "output_text", turn.text))
    for position, (call_id, name, _) in enumerate(turn.calls):
        call = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": name}
        arguments = turn.arguments(position)
        output.append(
            ({**call, "arguments": arguments, "status": status}, "function_call_arguments", arguments)
        )
    yield {"type": "response.created", "response": {"status": "in_progress", "output": [], "error": None}}
    for index, (item, kind, text) in enumerate(output):
        where = {"output_index": index, "item_id": item["id"]}
        yield {
            "type": "response.output_item.added",
            **where,
            "item": {"type": item["type"], "id": item["id"]},
        }
        yield from ({"type": f"response.{kind}.delta", **where, "delta": piece} for piece in pieces(text))
        yield {"type": "response.output_item.done", **where, "item": item}
    response = {
        "status": status,
        "output": [item for item, _, _ in output],
        "incomplete_details": {"reason": "max_output_tokens"} if turn.truncated else None,
        "usage": {"input_tokens": request.tokens, "output_tokens": turn.tokens},
    }
    yield {"type": f"response.{status}", "response": response}
