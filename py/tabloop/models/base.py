"""The conversation in no provider's format, and what a model must do with it."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from tabloop.errors import TabloopError

MAX_BLANK_REPLIES = 3
"""How many blank or garbled replies in a row end a step. Low, because each one spends quota."""
IMAGE_TOKENS = 1600
"""A guess at what one image costs. Providers count a screenshot as 1,000 to 2,000 tokens."""
MAX_IMAGES = 20
"""In one request, unless the server takes fewer."""


@dataclass(frozen=True)
class ToolCall:
    """A model's request to use a tool."""

    id: str
    """Unique in the run."""
    name: str
    params: dict[str, Any]
    error: str | None = None
    """Why it must not run, in words for the model: its arguments were unreadable or cut off."""


@dataclass(frozen=True)
class Usage:
    """What one request used: as the server reports it, or else estimated."""

    input: int = 0
    """All of the prompt, with the parts that were read from or written to a cache."""
    output: int = 0
    """With thinking."""
    cache_read: int = 0
    cache_write: int = 0
    searches: int = 0
    """Of the web, each with a fee."""
    billed: float | None = None
    """In US dollars, if the provider says what it charged."""

    @property
    def tokens(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("input", "output", "cache_read", "cache_write")}

    def __add__(self, other: "Usage") -> "Usage":
        bills = [each.billed for each in (self, other) if each.billed is not None]
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.searches + other.searches,
            sum(bills) if bills else None,
        )


@dataclass(frozen=True)
class Image:
    """A picture in a message. Its bytes are in the prompt's `images`, under `sha`."""

    name: str
    mime: str
    sha: str


@dataclass(frozen=True)
class UserMessage:
    """What a person, or the loop, says to the model: a text part, then any image parts."""

    text: str
    images: Sequence[Image] = ()


@dataclass(frozen=True)
class Reply:
    """One turn of the model. With no calls and no correction, `text` is the final answer."""

    text: str = ""
    thought: str = ""
    calls: Sequence[ToolCall] = ()
    usage: Usage = field(default_factory=Usage)
    correction: str | None = None
    """What the model must be told about this reply. The loop sends it after the calls' results."""
    raw: dict[str, Any] | None = None
    """JSON that only its own wire format reads: signatures and reasoning to send back unchanged."""

    @property
    def is_blank(self) -> bool:
        return not (self.text.strip() or self.calls or self.correction)


@dataclass(frozen=True)
class ToolResult:
    """What a call gave: a text part, then any image parts."""

    call_id: str
    name: str
    content: str
    is_error: bool = False
    images: Sequence[Image] = ()


Message = UserMessage | Reply | ToolResult
"""A reply is followed by one result for each of its calls, in order. User messages may follow each other."""


class ToolSpec(Protocol):
    """What a model needs to know of a tool."""

    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...

    @property
    def schema(self) -> dict[str, Any]: ...

    @property
    def read_only(self) -> bool: ...


@dataclass(frozen=True)
class Prompt:
    """Everything that a model is given for one reply."""

    system: str
    messages: Sequence[Message]
    """The caller may append to this later, but never changes what is in it."""
    tools: Sequence[ToolSpec] = ()
    images: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """The bytes of the messages' images, by SHA."""
    stop: Sequence[str] = ()
    """Texts at which the reply may end, to save tokens. A model is free to ignore them."""
    withheld: Sequence[ToolSpec] = ()
    """Tools that are not on offer for now. A call to one is still read as a call, so that it is refused."""

    @property
    def known_tools(self) -> Sequence[ToolSpec]:
        return [*self.tools, *self.withheld]

    def base64(self, image: Image) -> str:
        return base64.b64encode(self.images[image.sha]).decode()

    def data_url(self, image: Image) -> str:
        return f"data:{image.mime};base64,{self.base64(image)}"


@dataclass(frozen=True)
class Sight:
    """What a run has learned of the images that one model takes."""

    max_images: int | None = None
    """In one request. 0 if it cannot see; None if no limit has been met."""
    refused: frozenset[str] = frozenset()
    """The SHAs of those that its server would not take."""


@dataclass(frozen=True)
class Source:
    """A page that a search of the web found."""

    url: str
    title: str = ""


@dataclass(frozen=True)
class Findings:
    """What a model found on the web."""

    text: str
    sources: Sequence[Source]
    """Those that the text cites come first."""
    usage: Usage
    failure: str = ""
    """Why a search failed, in a reply that must be paid for all the same."""
    suggestions: Sequence[Source] = ()
    """The searches that were made, where the provider wants them shown as links."""


OnDelta = Callable[[Literal["text", "thought"], str], None]


class ContextOverflow(TabloopError):
    """The prompt does not fit the model's window."""

    kind = "context_overflow"

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class ImagesRefused(TabloopError):
    """A request was refused, perhaps for its images. The loop asks again with fewer."""

    def __init__(self, message: str, reason: str = "no reason given", limit: int | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        """In the server's words."""
        self.limit = limit
        """How many images a request may hold, if it said so. 0 if the model cannot see."""


class ToolsRefused(TabloopError):
    """The server takes no tools for this model."""


class QuotaExhausted(TabloopError):
    """Waiting a few minutes will not help; another model will."""

    kind = "quota"


class Model(ABC):
    """A language model: a prompt in, a reply out."""

    name: str
    """`provider:name`."""

    context_window: int = 128_000
    """In tokens. It can change after any request, as the server reveals more."""
    is_small: bool = False
    """It has so few parameters that it does better with fewer tools and instructions."""
    drops_tools: bool = False
    """Its server leaves tools or earlier calls out of the prompt, without a word."""

    @property
    def settings(self) -> dict[str, str]:
        """The `{model, base_url, protocol, price}` that select this model again. Never the key."""
        return {"model": self.name}

    def require_key(self) -> None:  # noqa: B027 (a model without a server needs none)
        """Raise `Denied` if a request would fail for want of a key. Sends nothing."""

    @abstractmethod
    async def reply(self, prompt: Prompt, on_delta: OnDelta) -> Reply:
        """Stream one reply, which is never blank. Retries happen in here; cancelling ends the request."""

    async def ask_for_window(self) -> None:  # noqa: B027 (a model without a server has nobody to ask)
        """Set the three fields above from the server. It asks once, spends no quota, and never raises."""

    async def max_images(self) -> int:
        """How many images a prompt may hold. With 0, it holds a note in place of each."""
        return 0

    @property
    def can_search(self) -> bool:
        """Whether its provider searches the web for it."""
        return False

    async def search(self, query: str) -> Findings:
        """Search the web, in a request that holds nothing of the conversation."""
        raise TabloopError(f"{self.name} has no web search. Use another model.")

    async def cost(self, usage: Usage) -> float | None:
        """In US dollars, or None where no price is known."""
        return None

    async def is_priced(self) -> bool:
        """Whether a spending limit can count this model. Sends it no request."""
        return await self.cost(Usage(input=1, output=1)) is not None


@dataclass(frozen=True)
class Provider:
    """A service that runs models: its wire format, address and key."""

    id: str
    label: str
    implementation: str
    """`module.Class` in this package, imported on first use."""
    base_url: str
    default_model: str = ""
    """Empty where it depends on what the server has."""
    key_variable: str | None = None
    key_page: str | None = None
    url_variables: tuple[str, ...] = ()
    """Variables that name another server in place of `base_url`, to which `key_variable` may then go."""
