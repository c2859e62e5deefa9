"""The Messages API, checked against the types of the anthropic package."""

import re

from tests.standins.model_formats.common import check_top_of_schema, check_type, pieces, require, seal

PATH = re.compile("/v1/messages")
BROWSER_HEADER = "anthropic-dangerous-direct-browser-access"
HEADERS = {"x-api-key", "anthropic-version", "anthropic-beta", BROWSER_HEADER}
KEY_HEADER = "x-api-key"
BAD_KEY = (401, "invalid x-api-key")
BINDING_BETA = "thinking-binding-controls-2026-08-01"


def error(fail):
    kinds = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
    return {"type": "error", "error": {"type": kinds.get(fail.status, "api_error"), "message": fail.message}}


def listing(names):
    return {"data": [{"id": name, "type": "model"} for name in names], "has_more": False}


def read(request):
    from anthropic._constants import ANTHROPIC_API_VERSION
    from anthropic.types import message_create_params as stable
    from anthropic.types.beta import message_create_params as beta

    body = request.body
    require(request.headers.get("anthropic-version") == ANTHROPIC_API_VERSION, "anthropic-version: unknown")
    types = beta if request.headers.get("anthropic-beta") == BINDING_BETA else stable
    check_type(body, types.MessageCreateParams)
    request.model, request.system = body["model"], body.get("system", "")
    if any(tool.get("type", "").startswith("web_search_") for tool in body.get("tools", ())):
        return _read_search(request)
    for tool in body.get("tools", ()):
        require(re.fullmatch(r"[A-Za-z0-9_-]{1,128}", tool["name"]), "tools.name: does not match the pattern")
        check_top_of_schema(tool["input_schema"])
        request.tools.append(tool["name"])
    _read_images(request)
    unanswered, used = [], []
    for position, message in enumerate(body["messages"]):
        blocks = message["content"]
        require(blocks, "messages: content must not be empty")
        answered = [block.get("tool_use_id") for block in blocks[: len(unanswered)]]
        results = [block for block in blocks if block["type"] == "tool_result"]
        require(
            answered == unanswered, "tool_use ids were found without tool_result blocks immediately after"
        )
        require(len(results) == len(unanswered), "unexpected tool_use_id found in tool_result blocks")
        unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
        used += unanswered
        texts = [block["text"] for block in blocks if block["type"] == "text"]
        require(all(text.strip() for text in texts), "text content blocks must contain non-whitespace text")
        for block in (block for block in blocks if block["type"] == "thinking"):
            _check_thinking(body, position, block)
        request.messages += [("tool", _result_text(block)) for block in results]
        if texts or not results:
            request.messages.append((message["role"], "\n".join(texts)))
    require(len(set(used)) == len(used), "tool_use ids must be unique")
    require(
        all(re.fullmatch(r"[A-Za-z0-9_-]+", one) for one in used), "tool_use.id: does not match the pattern"
    )
    require(body["messages"][-1]["role"] == "user", "The conversation must end with a user message.")
    return None


def _read_search(request):
    question, *paused = request.body["messages"]
    request.searches, request.messages = True, [("user", question["content"])]
    for message in paused:
        is_paused = message["content"][-1]["type"] in ("server_tool_use", "web_search_tool_result")
        require(is_paused, "The conversation must end with a user message.")


def found(request, found):
    from anthropic.types import Message

    pages = [{"url": url, "title": title} for url, title in found.pages]
    results = [{"type": "web_search_result", "encrypted_content": "x", **page} for page in pages]
    cited = {"type": "web_search_result_location", "cited_text": "x", "encrypted_index": "x"}
    content = []
    for number, query in enumerate(found.queries):
        use_id = f"srvtoolu_{number}"
        content.append(
            {"type": "server_tool_use", "id": use_id, "name": "web_search", "input": {"query": query}}
        )
        content.append({"type": "web_search_tool_result", "tool_use_id": use_id, "content": results})
    content.append({"type": "text", "text": found.text[:5]})
    content.append(
        {"type": "text", "text": found.text[5:], "citations": [cited | page for page in pages[-1:]]}
    )
    tool_use = {"web_search_requests": len(found.queries), "web_fetch_requests": 0}
    usage = {"input_tokens": 1000, "output_tokens": 100, "server_tool_use": tool_use}
    message = {"id": "msg", "type": "message", "role": "assistant", "model": request.model}
    message |= {"content": content, "stop_reason": "end_turn", "usage": usage}
    Message.model_validate(message)
    return message


def _result_text(result):
    if isinstance(blocks := result["content"], str):
        return blocks
    is_text = all(block["type"] == "text" for block in blocks)
    require(is_text or not result.get("is_error"), "all content must be type `text` if `is_error` is true")
    return "".join(block.get("text", "") for block in blocks)


def _read_images(request):
    sides = [0]
    for block in (block for message in request.body["messages"] for block in message["content"]):
        role, inner = ("tool", block["content"]) if block["type"] == "tool_result" else ("user", [block])
        for source in (each["source"] for each in inner if isinstance(each, dict) and "source" in each):
            require(len(source["data"]) <= 5 * 2**20, "image exceeds 5 MB maximum")
            sides += request.take_image(role, source["media_type"], source["data"]).size
    require(len(request.images) <= 100, "too many images and documents")
    longest = 2000 if len(request.images) > 20 else 8000
    require(max(sides) <= longest, f"At least one of the image dimensions exceed max allowed size: {longest}")


def _signature(body, position, thinking):
    return seal(thinking) + seal(body.get("system"), body.get("tools"), body["messages"][:position])


def _check_thinking(body, position, block):
    require(block["signature"].startswith(seal(block["thinking"])), "Invalid `signature` in `thinking` block")
    drops = body.get("thinking", {}).get("block_binding", {}).get("prefix_mismatch_behavior") == "drop_block"
    require(
        drops or block["signature"] == _signature(body, position, block["thinking"]),
        "Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
    )


def events(request, turn):
    usage = {"input_tokens": request.tokens, "output_tokens": 1}
    yield {
        "type": "message_start",
        "message": {"id": "msg", "role": "assistant", "content": [], "usage": usage},
    }
    signature = _signature(request.body, len(request.body["messages"]), turn.thought)
    thinking = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(turn.thought)]
    thinking.append({"type": "signature_delta", "signature": signature})
    blocks = [({"type": "thinking", "thinking": "", "signature": ""}, thinking)]
    if turn.text:
        blocks.append(
            ({"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in pieces(turn.text)])
        )
    for position, (call_id, name, _) in enumerate(turn.calls):
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(turn.arguments(position))]
        blocks.append(({"type": "tool_use", "id": call_id, "name": name, "input": {}}, deltas))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
        yield {"type": "ping"}
    reason = "max_tokens" if turn.truncated else "tool_use" if turn.calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": turn.tokens}}
    yield {"type": "message_stop"}
