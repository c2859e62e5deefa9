"""What one agent has heard and said, rebuilt from events."""

import json
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from tabloop.fs.staged import Records
from tabloop.loop.events import Compaction, Event, ImagePart, ModelReply, ToolOutcome, UserText
from tabloop.models.base import (
    IMAGE_TOKENS,
    Image,
    Message,
    Reply,
    Sight,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
)
from tabloop.text import paragraphs, quoted
from tabloop.tools.base import Seen

CHARS_PER_TOKEN = 3  # Code runs denser than prose, and guessing high only compacts a little early.
CARRIED_IMAGES = 4
"""How many of the user's images outlast a compaction. No summary can stand for them."""

_WORD = re.compile(r"""[^\s"'`;&|<>=:,]+""")
_as_json = json.JSONEncoder(ensure_ascii=False).encode


class Conversation:
    """A model's history. It only grows at its end, so that providers' caches hit, until it is compacted."""

    def __init__(self) -> None:
        self.history: list[Message] = []
        """Whole turns only: a reply enters together with the results of all its calls."""
        self.answer: str | None = None
        self.open_calls: dict[str, ToolCall] = {}
        self.started: set[str] = set()
        self.tokens = 0
        """The size of the next prompt: the provider's last count, plus a guess at what came since."""
        self.recent_turns: deque[int] = deque(maxlen=24)
        """A hash of the actions and results of each turn since the user last spoke."""
        self.warned = False
        """Whether it has been told, since the user last spoke, that it repeats itself."""
        self.requests: list[str] = []
        """All that the user has said."""
        self.todos: list[dict[str, Any]] = []
        self.skills: list[str] = []
        """The names of those that were loaded."""
        self.touched: dict[tuple[str, bool], None] = {}
        """The paths that it has read or changed, in order. With False, a word that may be such a path."""
        self.memory: dict[str, UserMessage] = {}
        """The message that gave each rule or told of each skill, newest last, while the history has it."""
        self.sight: dict[str, Sight] = {}
        """What has been learned of each model's images, by its name."""
        self._attached: deque[Image] = deque(maxlen=CARRIED_IMAGES)
        self._seen: dict[str, dict[str, Seen]] = {}
        """The parts of files that the history shows, by the file's SHA and then by call."""
        self._reply = Reply()
        self._results: dict[str, ToolResult] = {}
        self._unheard: list[tuple[int, UserMessage]] = []
        self._user_spoke_at = -1

    @property
    def messages(self) -> Sequence[Message]:
        unheard = [message for _, message in self._unheard]
        return self.history + unheard if unheard else self.history  # Most steps copy nothing.

    def has_read(self, sha: str) -> bool:
        """Whether the history shows every line of the file with that SHA."""
        # The model has not seen what this turn's reads gave: it wrote all the turn's calls before that.
        known = self._seen.get(sha, {}).items()
        parts, reached = [part for id, part in known if part["how"] != "read" or id not in self._results], 0
        for part in sorted(parts, key=lambda part: part["start"]):
            if part["start"] <= reached:
                reached = max(reached, part["end"])
        return bool(parts) and reached >= min(part["lines"] for part in parts)

    def apply(self, event: Event) -> None:
        match event.type:
            case "model_reply":
                if not event.data.get("stopped"):
                    self._take_reply(event.seq, event.data)
            case "tool_start":
                self.started.add(event.data["id"])
            case "tool_result":
                self._take_paths(event.data, event.files)
                self._take_result(event.data)
            case "user_message":
                self._take_message(event.seq, event.data)
            case "notice":
                if event.data["kind"] == "images":
                    refused = frozenset(event.data["refused_images"])
                    self.sight[event.data["model"]] = Sight(event.data["max_images"], refused)
                if text := event.data.get("for_model"):
                    self._tell(event.seq, str(text))
                    self.warned |= event.data["kind"] == "warning"
                    if event.data["kind"] == "memory":
                        for key in event.data.get("keys", ()):
                            self.memory.pop(key, None)
                            self.memory[key] = self._unheard[-1][1]
            case "commit":
                if text := event.data.get("for_model"):
                    self._tell(event.seq, text)
            case "compaction":
                self._take_compaction(event.data)
            case "run_end":
                if event.data["reason"] == "repetition":
                    self.recent_turns.clear()

    def _tell(self, seq: int, text: str, images: Sequence[ImagePart] = ()) -> None:
        self._unheard.append((seq, UserMessage(text, _images(images))))
        self.tokens += len(text) // CHARS_PER_TOKEN + len(images) * IMAGE_TOKENS

    def _take_message(self, seq: int, data: UserText) -> None:
        if (text := data.get("for_model", data["text"])) == "":
            return
        attached = [quoted("attachment", each["text"], name=each["name"]) for each in data.get("texts", ())]
        self._tell(seq, paragraphs(text, *attached), data.get("images", ()))
        self.requests.append(text)
        if "@" in data["text"]:
            from tabloop.tools.mention_syntax import readings, typed_mentions

            mentions = (each for typed in typed_mentions(data["text"]) for each in readings(typed))
            self.touched |= {(mention.path, False): None for mention in mentions}
        if images := _images(data.get("images", ())):
            self._attached += images
            again = {image.sha for image in images}  # One that was refused gets another try.
            self.sight = {name: replace(s, refused=s.refused - again) for name, s in self.sight.items()}
        self._user_spoke_at, self.answer, self.warned = seq, None, False
        self.recent_turns.clear()

    def _take_reply(self, seq: int, data: ModelReply) -> None:
        # What was typed while the model wrote this reply belongs after it.
        while self._unheard and self._unheard[0][0] < data["heard"]:
            self.history.append(self._unheard.pop(0)[1])
        calls, usage = [ToolCall(**call) for call in data["calls"]], Usage(**data["usage"])
        self._reply = reply = Reply(
            data["text"], data["thought"], calls, usage, data["correction"], data["raw"]
        )
        self.tokens = usage.input + usage.output if usage.input else self.tokens + tokens_in(reply)
        self.open_calls = {call.id: call for call in calls}
        if reply.correction:
            self._tell(seq, reply.correction)
        if not calls:
            self.history.append(reply)
            if not reply.correction and self._user_spoke_at < data["heard"]:
                self.answer = reply.text

    def _take_paths(self, data: ToolOutcome, files: Records | None) -> None:
        if isinstance(path := data["details"].get("path"), str):
            self.touched[path, True] = None
        if files:
            self.touched |= {(path, True): None for path in files.get("staged", ())}
        if data["name"] == "shell" and (call := self.open_calls.get(data["id"])):
            words = _WORD.findall(str(call.params.get("command")))
            folder = f"{words[1]}/" if words[:1] == ["cd"] and words[1:] else ""
            self.touched |= {(folder + word, False): None for word in words}

    def _take_result(self, data: ToolOutcome) -> None:
        id = data["id"]
        result = ToolResult(
            id, data["name"], data["content"], data["is_error"], _images(data.get("images", ()))
        )
        if details := data["details"]:
            self.todos = details.get("todos", self.todos)
            if "skill" in details and details["skill"] not in self.skills:
                self.skills.append(details["skill"])
        if seen := data.get("seen"):
            self._seen.setdefault(seen["sha"], {})[id] = seen
        self.open_calls.pop(id, None)
        self.started.discard(id)
        self._results[id] = result
        self.tokens += tokens_in(result)
        if not self.open_calls:
            turn = [(call, self._results[call.id]) for call in self._reply.calls]
            self.history += [self._reply, *(result for _, result in turn)]
            outcomes = ((c.name, repr(c.params), r.content, *r.images) for c, r in turn)
            self.recent_turns.append(hash(tuple(outcomes)))
            self._results.clear()

    def _take_compaction(self, data: Compaction) -> None:
        older, newer = self.history[: data["replaces"]], self.history[data["replaces"] :]
        carried = [image for image in self._attached if any(image in _images_in(each) for each in older)]
        if not newer:  # The model has yet to see the last results' images.
            unseen = [*takewhile(lambda message: isinstance(message, ToolResult), reversed(older))]
            carried += [image for result in reversed(unseen) for image in _images_in(result)]
        self.history = [UserMessage(data["summary"], tuple(dict.fromkeys(carried))), *newer]
        self.tokens = sum(map(tokens_in, self.messages))
        shown = set(map(id, self.messages))
        self.memory = {key: message for key, message in self.memory.items() if id(message) in shown}
        kept = {message.call_id for message in self.history if isinstance(message, ToolResult)}
        # A summary of a file is not the file. An edit's result stands for reads that are now gone.
        self._seen = {
            sha: {call: part for call, part in parts.items() if call in kept and part["how"] != "edited"}
            for sha, parts in self._seen.items()
        }


def as_text(message: Message) -> str:
    if isinstance(message, Reply):
        calls = [f"{call.name}({_as_json(call.params)})" for call in message.calls]
        return "Agent: " + "\n".join(filter(None, [message.text, *calls]))
    if isinstance(message, UserMessage):
        text = f"User: {message.text}"
    else:
        text = f"Result of {message.name}: {message.content}"
    for image in message.images:
        text += f"\n[Image: {image.name}]"
    return text


def tokens_in(message: Message) -> int:
    return len(as_text(message)) // CHARS_PER_TOKEN + len(_images_in(message)) * IMAGE_TOKENS


def _images_in(message: Message) -> Sequence[Image]:
    return () if isinstance(message, Reply) else message.images


def _images(parts: Sequence[ImagePart]) -> tuple[Image, ...]:
    return tuple(Image(**part) for part in parts) if parts else ()
