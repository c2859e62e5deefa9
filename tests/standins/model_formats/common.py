"""What the formats share: a request in plain terms, a reply to play, and a check against an SDK's types."""

import base64
import binascii
import hashlib
import io
import json
import re
import threading
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import typing_extensions


class Refusal(Exception):
    """The real service would answer 400."""


def require(condition, complaint):
    if not condition:
        raise Refusal(complaint)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    model: str = ""
    system: str = ""
    tools: list = field(default_factory=list)
    """The names of the native tools."""
    messages: list = field(default_factory=list)
    """`(role, text)`, where the role is user, assistant or tool."""
    images: list = field(default_factory=list)
    """`(role, bytes)`, in order."""
    searches: bool = False
    """Whether it has the provider's own tool for searching the web."""
    hung_up: threading.Event = field(default_factory=threading.Event)

    @property
    def streams(self):
        return self.body.get("stream") or "alt=sse" in self.path

    @property
    def turn(self):
        """How many replies the history holds."""
        return sum(role == "assistant" for role, _ in self.messages)

    @property
    def results(self):
        """Every tool result so far, in either protocol."""
        said = (
            f"<observation>{t}</observation>" if r == "tool" else t
            for r, t in self.messages
            if r != "assistant"
        )
        return re.findall("<observation>(.*?)</observation>", "".join(said), re.DOTALL)

    @property
    def last(self):
        return self.messages[-1][1]

    @property
    def text(self):
        """All that the model was told."""
        return "\n".join([self.system, *(text for _, text in self.messages)])

    @property
    def tokens(self):
        return len(self.text) // 4 + 1 + 1000 * len(self.images)

    def take_image(self, role, mime, encoded, formats=("PNG", "JPEG", "GIF", "WEBP")):
        """Refuse what the providers do: bad base64, a damaged file, another type than is claimed."""
        from PIL import Image

        try:
            data = base64.b64decode(encoded, validate=True)
            (image := Image.open(io.BytesIO(data), formats=formats)).load()
        except (binascii.Error, OSError):
            raise Refusal("Could not process image") from None
        require(mime == Image.MIME[image.format], f"Image does not match the provided media type {mime}")
        self.images.append((role, data))
        return image

    def take_image_url(self, role, url):
        found = re.fullmatch(r"data:([\w/]+);base64,(.*)", url)
        require(found, "Invalid image_url. Expected a base64-encoded data URL with an image MIME type.")
        self.take_image(role, *found.groups())


@dataclass
class Turn:
    thought: str = ""
    text: str = ""
    calls: list = field(default_factory=list)
    """`(id, name, params)`."""
    truncated: bool = False
    tokens: int = 0

    @classmethod
    def of(cls, script, request, truncated):
        turn = cls(truncated=truncated, tokens=len(script) // 4 + 1)
        if not request.tools and "<action>" in request.system:
            turn.text = script
            return turn
        rest = script.strip()
        while rest:
            if rest.startswith("<thought>"):
                turn.thought, _, rest = rest.removeprefix("<thought>").partition("</thought>")
            elif rest.startswith("<action>"):
                rest = rest.removeprefix("<action>").lstrip()
                call, end = json.JSONDecoder().raw_decode(rest)
                call_id = f"call_{request.turn}_{len(turn.calls)}"
                turn.calls.append((call_id, call["tool"], call.get("params", {})))
                rest = rest[end:].lstrip().removeprefix("</action>")
            elif rest.startswith("<final_answer>"):
                turn.text, rest = rest.removeprefix("<final_answer>").removesuffix("</final_answer>"), ""
            else:
                turn.text, tag, rest = rest.partition("<action>")
                rest = tag + rest
            rest = rest.lstrip()
        return turn

    def arguments(self, position):
        text = json.dumps(self.calls[position][2])
        return text[:-3] if self.truncated and position == len(self.calls) - 1 else text


def pieces(text):
    size = max(12, len(text) // 200)
    return [text[start : start + size] for start in range(0, len(text), size)]


def seal(*bound_to):
    """An opaque signature, in valid base64, that the stand-in can check later without keeping any state."""
    return hashlib.sha256(json.dumps(bound_to, sort_keys=True).encode()).hexdigest()[:32]


def check_openai_tool(name, schema):
    require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"Invalid tool name {name!r}")
    check_top_of_schema(schema)
    require("properties" in schema, "Invalid schema: object schema missing properties")
    for part in _objects_in(schema):
        require(part.get("type") != "array" or "items" in part, "Invalid schema: array schema missing items")


def check_top_of_schema(schema):
    require(schema.get("type") == "object", "Invalid schema: it must have the type 'object'")
    require(not schema.keys() & {"anyOf", "oneOf", "allOf"}, "Invalid schema: a combinator at the top level")


def _objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for child in value if isinstance(value, list) else ():
        yield from _objects_in(child)


def check_type(value, expected, path="body"):
    """Refuse JSON that is not of an SDK's TypedDict. pydantic would check its Iterable fields only lazily."""
    origin, arguments = typing.get_origin(expected), typing.get_args(expected)
    if expected in (object, typing.Any):
        return
    if isinstance(expected, typing_extensions.TypeAliasType):
        check_type(value, expected.__value__, path)
    elif origin in (typing.Union, types.UnionType):
        _check_any_of(value, arguments, path)
    elif origin is typing.Literal:
        require(value in arguments, f"{path}: {value!r} is not one of {arguments}")
    elif typing_extensions.is_typeddict(expected):
        fields, required = _fields_of(expected)
        require(isinstance(value, dict), f"{path}: expected an object")
        require(required <= value.keys(), f"{path}: lacks {required - value.keys()}")
        require(value.keys() <= fields.keys(), f"{path}: has the unknown {value.keys() - fields.keys()}")
        for name, child in value.items():
            check_type(child, fields[name], f"{path}.{name}")
    elif origin and issubclass(origin, Mapping):
        require(isinstance(value, dict), f"{path}: expected an object")
        for name, child in value.items():
            check_type(child, arguments[1], f"{path}.{name}")
    elif origin:
        require(isinstance(value, list), f"{path}: expected a list")
        for position, child in enumerate(value):
            check_type(child, arguments[0], f"{path}[{position}]")
    else:
        require(isinstance(value, int | float if expected is float else expected), f"{path}: not {expected}")


def _check_any_of(value, options, path):
    complaints = []
    for option in options:
        try:
            return check_type(value, option, path)
        except Refusal as refusal:
            complaints.append(str(refusal))
    raise Refusal(max(complaints, key=lambda complaint: complaint.index(":")))


@cache
def _fields_of(typed_dict):
    marked = typing_extensions.get_type_hints(typed_dict, include_extras=True)
    required = {name for name, hint in marked.items() if typing.get_origin(hint) is typing.Required}
    return typing_extensions.get_type_hints(typed_dict), required
