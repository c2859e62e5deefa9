"""generateContent, checked against the types of google-genai."""

import json
import re

from tests.standins.model_formats.common import Refusal, pieces, require, seal

PATH = re.compile(r"/v1beta/models/([^/:]+):(?:streamGenerateContent\?alt=sse|generateContent(?:\?.*)?)")
HEADERS = {"x-goog-api-key"}
KEY_HEADER = "x-goog-api-key"
BAD_KEY = (400, "API key not valid. Please pass a valid API key.")
UNSIGNED = "skip_thought_signature_validator"


def error(fail):
    status = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}.get(
        fail.status, "UNKNOWN"
    )
    return {
        "error": {"code": fail.status, "message": fail.message, "status": status, "details": fail.details}
    }


def listing(names):
    models = [{"name": f"models/{name}", "supportedGenerationMethods": ["generateContent"]} for name in names]
    return {"models": [*models, {"name": "models/embedder", "supportedGenerationMethods": ["embedContent"]}]}


def read(request):
    body = request.body
    _check_types(body)
    require(len(json.dumps(body)) <= 20 * 2**20, "Request payload size exceeds the limit.")
    request.model = PATH.fullmatch(request.path)[1]
    request.system = "".join(part["text"] for part in body.get("systemInstruction", {}).get("parts", ()))
    tools = body.get("tools", ())
    request.searches = any("googleSearch" in tool for tool in tools)
    for function in (function for tool in tools for function in tool.get("functionDeclarations", ())):
        require(
            re.fullmatch(r"[A-Za-z_][\w.:-]{0,127}", function["name"], re.ASCII), "Invalid function name."
        )
        require(not {"parameters", "parametersJsonSchema"} <= function.keys(), "Give only one schema.")
        request.tools.append(function["name"])
    unanswered = []
    for content in body["contents"]:
        parts = content["parts"]
        require(parts, "contents.parts must not be empty.")
        responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
        require(
            [(one["name"], one.get("id")) for one in responses] == unanswered,
            "Please ensure that the number of function response parts is equal to the number of calls.",
        )
        calls = [part for part in parts if "functionCall" in part]
        unanswered = [(part["functionCall"]["name"], part["functionCall"].get("id")) for part in calls]
        if calls:
            signature = calls[0].get("thoughtSignature")
            require(signature, "Function call is missing a thought_signature in functionCall parts.")
            require(
                signature in (UNSIGNED, seal(request.model, request.turn)), "Corrupted thought signature."
            )
        nested = [("tool", part) for one in responses for part in one.get("parts", ())]
        for role, part in [*nested, *(("user", part) for part in parts)]:
            if image := part.get("inlineData"):
                request.take_image(role, image["mimeType"], image["data"], ("PNG", "JPEG", "WEBP"))
        request.messages += [("tool", *one["response"].values()) for one in responses]
        if not responses:
            text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
            request.messages.append(({"user": "user", "model": "assistant"}[content["role"]], text))
    require(body["contents"][-1]["role"] == "user", "Requests ending with a model turn are not supported.")


def _check_types(body):
    from google.genai import types
    from pydantic import ValidationError

    known = {"contents", "systemInstruction", "tools", "generationConfig", "store", "continuationToken"}
    require(body.keys() <= known, f"Unknown name {body.keys() - known}: Cannot find field.")
    try:
        for content in body["contents"]:
            types.Content.model_validate(content)
        types.GenerationConfig.model_validate(body.get("generationConfig", {}))
        config = {name: body[name] for name in body.keys() - {"contents", "generationConfig"}}
        types.GenerateContentConfig.model_validate(config)
    except ValidationError as invalid:
        raise Refusal(str(invalid)) from None


def events(request, turn):
    parts = [{"text": piece, "thought": True} for piece in pieces(turn.thought)]
    parts += [{"text": piece} for piece in pieces(turn.text)]
    for position, (call_id, name, params) in enumerate(turn.calls):
        signed = {} if position else {"thoughtSignature": seal(request.model, request.turn)}
        parts.append({"functionCall": {"id": call_id, "name": name, "args": params}, **signed})
    for part in parts:
        yield chunk([part])
    usage = {"promptTokenCount": request.tokens, "candidatesTokenCount": turn.tokens}
    yield chunk([{"text": ""}], "MAX_TOKENS" if turn.truncated else "STOP") | {"usageMetadata": usage}


def found(request, found):
    from google.genai import types

    chunks = [{"web": {"uri": url, "title": title}} for url, title in reversed(found.pages)]
    grounding = {"webSearchQueries": list(found.queries), "groundingChunks": chunks}
    parts = [{"text": "I should search.", "thought": True}, {"text": found.text}]
    answer = chunk(parts, "STOP", groundingMetadata=grounding)
    answer["usageMetadata"] = {"promptTokenCount": 1000, "candidatesTokenCount": 100}
    types.GenerateContentResponse.model_validate(answer)
    return answer


def chunk(parts, finish_reason=None, **fields):
    ending = {"finishReason": finish_reason} if finish_reason else {}
    return {"candidates": [{"content": {"role": "model", "parts": parts}, **ending, **fields}]}


def whole(chunks):
    """The answer to a request that does not stream."""
    parts = [part for one in chunks for part in one["candidates"][0]["content"]["parts"]]
    return chunks[-1] | chunk(parts, chunks[-1]["candidates"][0].get("finishReason"))
