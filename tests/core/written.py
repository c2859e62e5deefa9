"""Calls as each family of open models writes them, and a model that sends such text."""

import json

from tabloop.models.base import Model, Prompt, Reply, UserMessage
from tabloop.models.calls import TEXT_CUT_OFF
from tabloop.models.protocols import NativeProtocol, TagProtocol
from tabloop.tools.base import Tool

_FIELDS = {
    "path": {"type": "string"},
    "content": {"type": "string"},
    "n": {"type": "integer"},
    "all": {"type": "boolean"},
    "rows": {"type": "array"},
    "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
}
TOOLS = [
    Tool(name, "", {"type": "object", "properties": _FIELDS}, str, read_only=name == "fs_read")
    for name in ("fs_read", "fs_write", "fs_delete", "git", "mcp__my server__look")
]


def as_json(name, params, key="arguments", name_key="name"):
    return json.dumps({name_key: name, key: params}, ensure_ascii=False)


def elements(template, params):
    values = {key: value if isinstance(value, str) else json.dumps(value) for key, value in params.items()}
    strings = {key: json.dumps(isinstance(value, str)) for key, value in params.items()}
    return "".join(template.format(key, value, strings[key]) for key, value in values.items())


def pythonic(name, params):
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in params.items())})"


def gemma(value, quote):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{gemma(part, quote)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(gemma(part, quote) for part in value) + "]"
    return quote + value + quote if isinstance(value, str) else json.dumps(value)


def qwen_coder(name, params):
    parameters = elements("<parameter={}>\n{}\n</parameter>\n", params)
    return f"<function={name}>\n{parameters}</function>"


def invoke(name, params, space="", tag="invoke"):
    kind = ' string="{2}"' if space else ""
    parameters = elements(f'<{space}parameter name="{{0}}"{kind}>{{1}}</{space}parameter>\n', params)
    return f'<{space}{tag} name="{name}">\n{parameters}</{space}{tag}>'


def glm(name, params, gap):
    return name + gap + elements(f"<arg_key>{{}}</arg_key>{gap}<arg_value>{{}}</arg_value>{gap}", params)


J, QUOTE = json.dumps, '<|"|>'
MARKED = {
    "tags": lambda n, p: f"<action>{as_json(n, p, 'params', 'tool')}</action>",
    "Hermes": lambda n, p: f"<tool_call>\n{as_json(n, p)}\n</tool_call>",
    "Hermes 2": lambda n, p: f"<tool_call>\n{ {'arguments': p, 'name': n} }\n</tool_call>",
    "Hermes, fenced inside": lambda n, p: f"<tool_call>\n```json\n{as_json(n, p)}\n```\n</tool_call>",
    "SmolLM3": lambda n, p: f"<tools>\n{as_json(n, p)}\n</tools>",
    "Qwen3-Coder": lambda n, p: f"<tool_call>\n{qwen_coder(n, p)}\n</tool_call>",
    "Qwen3-Coder, unwrapped": qwen_coder,
    "Seed": lambda n, p: (
        f"<seed:tool_call>\n<function={n}>\n{elements('<parameter={}>{}</parameter>', p)}"
        "</function>\n</seed:tool_call>"
    ),
    "Llama 3": lambda n, p: f"<|python_tag|>{as_json(n, p, 'parameters')}<|eom_id|>",
    "Llama 3.1": lambda n, p: f"<function={n}>{J(p)}</function>",
    "Llama 4": lambda n, p: f"<|python_start|>[{pythonic(n, p)}]<|python_end|>",
    "LFM": lambda n, p: f"<|tool_call_start|>[{pythonic(n, p)}]<|tool_call_end|>",
    "Olmo": lambda n, p: f"<function_calls>{pythonic(n, p)}</function_calls>",
    "Mistral Nemo": lambda n, p: f"[TOOL_CALLS][{as_json(n, p)}]",
    "Devstral": lambda n, p: f"[TOOL_CALLS]{n}[ARGS]{J(p)}",
    "Mistral Small": lambda n, p: f"[TOOL_CALLS]{n}[CALL_ID]abcdefgh0[ARGS]{J(p)}",
    "DeepSeek R1": lambda n, p: (
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>{n}\n```json\n{J(p)}\n```"
        "<｜tool▁call▁end｜><｜tool▁calls▁end｜>"
    ),
    "DeepSeek V3.1": lambda n, p: (
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{n}<｜tool▁sep｜>{J(p)}<｜tool▁call▁end｜><｜tool▁calls▁end｜>"
    ),
    "DeepSeek V3.2": lambda n, p: (
        f"<｜DSML｜function_calls>\n{invoke(n, p, '｜DSML｜')}\n</｜DSML｜function_calls>"
    ),
    "DeepSeek V4": lambda n, p: (
        f"<｜｜DSML｜｜tool_calls>\n{invoke(n, p, '｜｜DSML｜｜')}\n</｜｜DSML｜｜tool_calls>"
    ),
    "Grok": lambda n, p: invoke(n, p, tag="xai:function_call"),
    "MiniMax": lambda n, p: f"<minimax:tool_call>\n{invoke(n, p)}\n</minimax:tool_call>",
    "GLM 4.6": lambda n, p: f"<tool_call>{glm(n, p, chr(10))}</tool_call>",
    "GLM 4.7": lambda n, p: f"<tool_call>{glm(n, p, '')}</tool_call>",
    "gpt-oss": lambda n, p: (
        f"<|start|>assistant<|channel|>commentary to=functions.{n} <|constrain|>json<|message|>{J(p)}<|call|>"
    ),
    "gpt-oss, by role": lambda n, p: f" to=functions.{n}<|channel|>commentary json<|message|>{J(p)}<|call|>",
    "gpt-oss, stripped": lambda n, p: f"assistantcommentary to=functions.{n} json{J(p)}",
    "Kimi": lambda n, p: (
        f"<|tool_calls_section_begin|><|tool_call_begin|>functions.{n}:0<|tool_call_argument_begin|>{J(p)}"
        "<|tool_call_end|><|tool_calls_section_end|>"
    ),
    "Granite": lambda n, p: f"<|tool_call|>[{as_json(n, p)}]",
    "Nemotron": lambda n, p: f"<TOOLCALL>[{as_json(n, p)}]</TOOLCALL>",
    "Command R": lambda n, p: f"<|START_ACTION|>[{as_json(n, p, 'parameters', 'tool_name')}]<|END_ACTION|>",
    "Phi": lambda n, p: f"functools[{as_json(n, p)}]",
    "Apertus": lambda n, p: f"<|tools_prefix|>{J([{n: p}])}<|tools_suffix|>",
    "Solar": lambda n, p: (
        f"<|tool_call:begin|>a1<|tool_call:name|>{n}<|tool_call:args|>{J(p)}<|tool_call:end|>"
    ),
    "Gemma 4": lambda n, p: f"<|tool_call>call:{n}{gemma(p, QUOTE)}<tool_call|>",
    "FunctionGemma": lambda n, p: f"<start_function_call>call:{n}{gemma(p, '<escape>')}<end_function_call>",
}
UNMARKED = {
    "bare": as_json,
    "bare list": lambda n, p: f"[{as_json(n, p)}]",
    "indented": lambda n, p: J({"name": n, "arguments": p}, indent=2),
    "fenced": lambda n, p: f"```json\n{as_json(n, p)}\n```",
    "Llama 3, stripped": lambda n, p: as_json(n, p, "parameters"),
    "Chat Completions": lambda n, p: J({"type": "function", "function": {"name": n, "arguments": J(p)}}),
    "pythonic": lambda n, p: f"[{pythonic(n, p)}]",
    "JavaScript": lambda n, p: f"{n}({J(p)})",
    "Gemma 3": lambda n, p: f"```tool_code\nprint({pythonic(n, p)})\n```",
    "Mistral, stripped": lambda n, p: n + J(p),
    "DeepSeek, stripped": lambda n, p: f"function{n}\n```json\n{J(p)}\n```",
    "Kimi, stripped": lambda n, p: f"functions.{n}:0{J(p)}",
    "Functionary": lambda n, p: f">>>{n}\n{J(p)}",
    "ReAct": lambda n, p: f"Action: {n}\nAction Input: {J(p)}",
}
FORMS = MARKED | UNMARKED


class Sends(Model):
    """Streams `pieces` as text."""

    name = "sends"

    def __init__(self, pieces, cut_off=False):
        self.pieces, self.correction = pieces, TEXT_CUT_OFF if cut_off else None

    async def reply(self, prompt, on_delta):
        for piece in self.pieces:
            on_delta("text", piece)
        return Reply("".join(self.pieces), correction=self.correction, raw={"as": "sent"})


def heard(text, tags, *, history=(), cut_off=False, deltas=None):
    """The reply that a protocol makes of `text`, which may be in pieces."""
    model = (TagProtocol if tags else NativeProtocol)(
        Sends([text] if isinstance(text, str) else text, cut_off)
    )
    deltas = [] if deltas is None else deltas
    prompt = Prompt("", [UserMessage("Do it."), *history], TOOLS)
    try:
        model.reply(prompt, lambda *delta: deltas.append(delta)).send(None)  # It never waits.
    except StopIteration as done:
        return done.value
    raise AssertionError("It waited.")


def runs(reply):
    return [(call.name, call.params) for call in reply.calls if not call.error]
