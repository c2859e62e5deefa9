"""What a tool is, and `@tool`, which makes one of a typed function and its docstring."""

import inspect
import json
import re
import types
import typing
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Protocol, TypedDict, Union, overload

from tabloop.errors import TabloopError
from tabloop.forges.base import blob_sha
from tabloop.fs import Worktree
from tabloop.fs.branch import Branch
from tabloop.hosts.store import Store
from tabloop.models.base import Model, Usage

MAX_RESULT_CHARS = 30_000

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}

Scope = Callable[[dict[str, Any]], Sequence[str]]
CheckCall = Callable[[dict[str, Any], "ToolContext"], Awaitable[None]]


@dataclass(frozen=True)
class Tool:
    """Something a model can do. `execute(params)` may be sync or async; `schema` is JSON Schema."""

    name: str
    description: str
    schema: dict[str, Any]
    execute: Callable[..., Any]
    read_only: bool = False
    needs_approval: bool = False
    _: KW_ONLY
    replayable: bool = False
    """Its only effects are staged changes, so a call that a crash cut short can simply run again."""
    takes_context: bool = False
    """It is called as `execute(params, context)`, with a `ToolContext`."""
    scope: Scope | None = None
    """Gives the hosts or commands that a call reaches. Allowing it "always" then covers only those."""
    check: CheckCall | None = None
    """Raises for arguments that cannot work, so that nobody is asked to approve them."""
    validate: bool = True
    """False where `schema` is a stranger's, since the validator would compile it to Python."""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name):
            raise TabloopError("A tool needs a name.")
        if not _is_json_object(self.schema):
            raise TabloopError(
                f'The schema of {self.name} must be a JSON Schema, such as {{"type": "object"}}.'
            )
        if not callable(self.execute):
            raise TabloopError(f"The execute of {self.name} must be a function that takes the parameters.")

    @cached_property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.execute)


How = Literal["read", "written", "edited"]
"""How the model knows lines. The result of an edit does not show them; they follow from earlier results."""


class Seen(TypedDict):
    """The lines of a file that a result shows the model: `start` up to `end`, of `lines`, counted from 0."""

    sha: str
    start: int
    end: int
    lines: int
    how: How


def whole_file(data: bytes, how: How) -> Seen:
    return {"sha": blob_sha(data), "start": 0, "end": 0, "lines": 0, "how": how}


@dataclass(frozen=True)
class Output:
    """A result that answers twice: `content` for the model and `details`, as JSON, for the screen."""

    content: str
    details: dict[str, Any] = field(default_factory=dict)
    is_error: bool = False
    images: Sequence[tuple[str, str, bytes]] = ()
    """The name, media type and bytes of each."""
    seen: Seen | None = None
    usage: Usage | None = None
    """Of a request that the tool made of the context's model. The run pays for it."""


class Ask(Protocol):
    """Asks the user in the middle of a call, as if `name` were a tool that needs approval."""

    async def __call__(self, name: str, params: dict[str, Any], scope: Sequence[str] = ()) -> bool:
        """Whether the user was asked. A no raises `Denied`. An "always" covers only `scope`, if given."""


Rule = Literal["only_documentation", "no_workflow_files", "only_writers"]
"""The first two limit what is committed. With the last, only people with write access are heard."""


class Target(TypedDict):
    """The branch that a run works on, as a pull request into the branch that it was given."""

    purpose: Literal["change", "plan", "review"]
    """A plan only reads. A review may write and run code, and its changes are dropped."""
    head: str
    """`branch`, or `owner:branch` on a fork. It is created by the first commit, if need be."""
    title: str
    """For the pull request, unless the agent proposes one."""
    issue: int | None
    """The issue that the pull request closes."""
    pull: int | None
    """The pull request, if it is someone else's."""
    policy: list[Rule]


class RunHandle(NamedTuple):
    """For a tool that keeps something from one call to the next."""

    id: str
    store: Store
    at_end: Callable[[Callable[[], Awaitable[None]]], object]
    """Has a function called when the run next ends or stops."""
    commits: Sequence[str] = ()
    """The SHAs of those that it has made, oldest first."""
    target: Target | None = None
    home: Branch | None = None
    """The branch that it was given, which is the base of its pull request."""
    pulls_read: Mapping[int, str] = {}
    """The head of each pull request that it has read, as it was then."""
    is_at_spending_limit: bool = False


@dataclass(frozen=True)
class ToolContext:
    """What a call knows of its run."""

    run_worktree: Worktree | None
    memory: Worktree | None
    """Where project memory and skills are read from."""
    ask: Ask
    has_read: Callable[[str], bool]
    """Whether the model has seen all of the file with this SHA."""
    delegate: Callable[[str], Awaitable[str]]
    """Gives a goal to a sub-agent, and returns its answer."""
    run: RunHandle
    show: Callable[[str], None]
    """Shows a piece of the call's output while it runs. It is not stored."""
    max_chars: int = MAX_RESULT_CHARS
    """A longer result loses its middle."""
    ask_user: Callable[[str, list[str]], Awaitable[str]] | None = None
    """Puts a question with options to the user, and gives what the model is to be told."""
    model: Model | None = None
    """The run's, as the call began."""

    @property
    def worktree(self) -> Worktree:
        if self.run_worktree is None:
            raise TabloopError("This run has no files. Start it with fs.")
        return self.run_worktree


Notify = Callable[[str], Awaitable[None]]

Toolbox = Callable[[Notify], AbstractAsyncContextManager[Sequence[Tool]]]
"""Tools that need a connection, opened each time a run starts. It is given a way to warn the user."""


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...


@overload
def tool(
    *,
    read_only: bool = False,
    needs_approval: bool = False,
    replayable: bool = False,
    scope: Scope | None = None,
    check: CheckCall | None = None,
) -> Callable[[Callable[..., Any]], Tool]: ...


def tool(function: Callable[..., Any] | None = None, /, **flags: Any) -> Any:
    """Describe parameters in the docstring's `Args:` section, or with `Annotated[int, "text"]`.

    A parameter of the type `ToolContext` is filled in by the run, and hidden from the model.
    """

    def build(function: Callable[..., Any]) -> Tool:
        description, _, args = (inspect.getdoc(function) or "").partition("\nArgs:\n")
        hints = typing.get_type_hints(function, include_extras=True)
        contexts = [name for name, hint in hints.items() if hint is ToolContext]

        def call(params: dict[str, Any], context: ToolContext | None = None) -> Any:
            return function(**params, **dict.fromkeys(contexts, context))

        async def call_async(params: dict[str, Any], context: ToolContext | None = None) -> Any:
            return await call(params, context)

        execute = call_async if inspect.iscoroutinefunction(function) else call
        schema = _parameters(function, hints, _descriptions(args))
        return Tool(
            function.__name__, description.strip(), schema, execute, takes_context=bool(contexts), **flags
        )

    return build(function) if function else build


def _is_json_object(value: object) -> bool:
    try:
        return json.dumps(value).startswith("{")
    except (TypeError, ValueError, RecursionError):
        return False


def _descriptions(args_section: str) -> dict[str, str]:
    section = inspect.cleandoc("\n" + re.split(r"\n(?=\S)", args_section)[0])
    entries = re.findall(r"^(\w+)(?: \(.*?\))?:(.*(?:\n\s+.*)*)", section, re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}


def _parameters(
    function: Callable[..., Any], hints: Mapping[str, Any], descriptions: Mapping[str, str]
) -> dict[str, Any]:
    properties, required = {}, []
    for name, parameter in inspect.signature(function).parameters.items():
        if hints.get(name) is ToolContext:
            continue
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TabloopError(
                f"A model cannot pass {parameter} to {function.__name__}. Use named parameters."
            )
        optional = parameter.default is not parameter.empty
        properties[name] = _schema(hints.get(name, Any), keep_null=not optional)
        if name in descriptions:
            properties[name]["description"] = descriptions[name]
        if not optional:
            required.append(name)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _schema(hint: Any, keep_null: bool = True) -> dict[str, Any]:
    kind, args = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind is Any:
        return {}
    if kind is Annotated:
        notes = [note for note in args[1:] if isinstance(note, str)]
        return _schema(args[0], keep_null) | ({"description": notes[0]} if notes else {})
    if kind in _JSON_TYPES:
        return {"type": _JSON_TYPES[kind]}
    if kind is Literal:
        kinds = {type(arg) for arg in args}
        return (_schema(kinds.pop()) if len(kinds) == 1 else {}) | {"enum": list(args)}
    if kind in (Union, types.UnionType):
        options = [_schema(arg) for arg in args if keep_null or arg is not type(None)]
        return options[0] if len(options) == 1 else {"anyOf": options}
    if kind in (list, Sequence):
        return {"type": "array", "items": _schema(args[0] if args else Any)}
    if typing.is_typeddict(kind):
        fields = typing.get_type_hints(kind)
        properties = {name: _schema(field) for name, field in fields.items()}
        return {"type": "object", "properties": properties, "required": sorted(kind.__required_keys__)}
    if kind in (dict, Mapping):
        return {"type": "object"}
    raise TabloopError(
        f"@tool has no JSON Schema for {hint!r}. Use str, int, float, bool, Literal, list, dict "
        "or a TypedDict, or write the schema yourself with Tool(...)."
    )
