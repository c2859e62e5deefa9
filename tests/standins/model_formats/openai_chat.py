"""Chat Completions, checked against the types of the openai package."""

import json
import re
from typing import Literal, TypedDict

from tests.standins.model_formats.common import check_openai_tool, check_type, pieces, require

PATH = re.compile("/v1/chat/completions")
HEADERS = {"authorization"}
KEY_HEADER = "Authorization"
BAD_KEY = (401, "Incorrect API key provided: {key}")

# Other servers' additions, which OpenAI's types do not know.
EXTENSIONS = ("reasoning", "reasoning_content", "reasoning_details", "extra_content")
# As the ChatRequest of @openrouter/sdk has them.
OPENROUTER_FIELDS = {"cache_control": dict[str, Literal["ephemeral"]], "session_id": str}


class OpenRouterSearch(TypedDict, total=False):
    type: Literal["openrouter:web_search"]
    parameters: dict[Literal["max_uses", "max_results", "max_total_results"], int]


def error(fail):
    details = {"details": fail.details} if fail.details else {}
    return {"error": {"message": fail.message, "type": "error", "param": None, "code": None, **details}}


def listing(names):
    return {"object": "list", "data": [{"id": name, "object": "model"} for name in names]}


def read(request):
    from openai.types.chat.completion_create_params import CompletionCreateParams

    body = dict(request.body)
    if [tool["type"] for tool in body.get("tools", ())] == ["openrouter:web_search"]:
        request.searches = True
        check_type(body.pop("tools")[0], OpenRouterSearch)
    plain = json.loads(json.dumps(body["messages"]), object_hook=_without_extensions)
    shared = {name: value for name, value in body.items() if name not in OPENROUTER_FIELDS}
    check_type({**shared, "messages": plain}, CompletionCreateParams)
    for name in body.keys() & OPENROUTER_FIELDS:
        check_type(body[name], OPENROUTER_FIELDS[name], name)
    request.model = body["model"]
    require(body.get("tools") != [], "Invalid 'tools': empty array.")
    for tool in body.get("tools", ()):
        check_openai_tool(tool["function"]["name"], tool["function"]["parameters"])
        request.tools.append(tool["function"]["name"])
    unanswered = []
    for message in body["messages"]:
        role, content = message["role"], message.get("content") or ""
        text = content if isinstance(content, str) else _read_parts(request, role, content)
        if role == "tool":
            require(message["tool_call_id"] in unanswered, "A tool message must answer a call before it.")
            unanswered.remove(message["tool_call_id"])
        else:
            require(not unanswered, f"These tool_call_ids did not have response messages: {unanswered}")
            unanswered = [call["id"] for call in message.get("tool_calls", ())]
            require(text or unanswered, "A message needs content or tool_calls.")
        for call in message.get("tool_calls", ()):
            require(0 < len(call["id"]) <= 40, "A call's id has 1 to 40 characters.")
            require(re.fullmatch(r"[A-Za-z0-9_-]+", call["function"]["name"]), "Invalid function name.")
        if role == "system":
            request.system += text
        else:
            request.messages.append((role, text))
    require(not unanswered, f"These tool_call_ids did not have response messages: {unanswered}")


def _read_parts(request, role, parts):
    for part in (part for part in parts if part["type"] == "image_url"):
        require(role == "user", "Image URLs are only allowed for messages with role 'user'.")
        request.take_image_url(role, part["image_url"]["url"])
    return "".join(part.get("text", "") for part in parts)


def _without_extensions(fields):
    return {name: value for name, value in fields.items() if name not in EXTENSIONS}


def events(request, turn):
    yield chunk({"role": "assistant", "content": ""})
    yield from (chunk({"reasoning_content": piece}) for piece in pieces(turn.thought))
    yield from (chunk({"content": piece}) for piece in pieces(turn.text))
    for index, (call_id, name, _) in enumerate(turn.calls):
        opening = {"index": index, "id": call_id, "type": "function"}
        yield chunk({"tool_calls": [{**opening, "function": {"name": name, "arguments": ""}}]})
        for piece in pieces(turn.arguments(index)):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, "length" if turn.truncated else "tool_calls" if turn.calls else "stop")
    if not request.streams or request.body.get("stream_options", {}).get("include_usage"):
        usage = {"prompt_tokens": request.tokens, "completion_tokens": turn.tokens}
        yield chunk({}) | {"choices": [], "usage": {**usage, "total_tokens": sum(usage.values())}}
    yield "[DONE]"


def citations(pages):
    return [{"url": url, "title": title, "start_index": 0, "end_index": 1} for url, title in pages]


def found(request, found):
    from openai.types.chat import ChatCompletionMessage

    notes = [{"type": "url_citation", "url_citation": page} for page in citations(reversed(found.pages))]
    message = {"role": "assistant", "content": found.text, "annotations": notes}
    ChatCompletionMessage.model_validate(message)
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "cost": 0.007 * len(found.queries)}
    usage["server_tool_use_details"] = {"web_search_requests": len(found.queries)}
    return {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}


def chunk(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": "m", "choices": [choice]}


def whole(chunks):
    """The answer to a request that does not stream."""
    choices = [choice for one in chunks[:-1] for choice in one["choices"]]
    deltas, calls = [choice["delta"] for choice in choices], {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls", ())):
        if calls.setdefault(piece["index"], piece) is not piece:
            calls[piece["index"]]["function"]["arguments"] += piece["function"]["arguments"]
    text = "".join(delta.get("content", "") for delta in deltas)
    message = {"role": "assistant", "content": text, "tool_calls": list(calls.values())}
    return chunks[-2] | {"object": "chat.completion", "choices": [choices[-1] | {"message": message}]}
