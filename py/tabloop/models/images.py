"""Which of a conversation's images a request holds, and going on without those that a model refuses."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from tabloop.images import SVG, dimensions, is_sendable
from tabloop.models.base import (
    IMAGE_TOKENS,
    ContextOverflow,
    Image,
    ImagesRefused,
    Message,
    Model,
    OnDelta,
    Prompt,
    Reply,
    Sight,
    ToolResult,
    UserMessage,
)

MAX_REQUEST_BYTES = 12_000_000
"""Of images. In base64 they leave room for the text within Gemini's 20 MB."""
WINDOW_SHARE = 0.25
MAX_TRIED_SINGLY = 4

# Leaving an image out changes the prompt from there on, which providers' caches then miss. So once there is
# no room, many go at once, until these shares of it are in use. The user's are kept longest.
_TOOLS_KEPT, _USERS_KEPT = 0.5, 0.75


class _Placed(NamedTuple):
    """An image, and where it is in the conversation."""

    message: int
    position: int
    image: Image
    is_users: bool


async def reply_with_images(
    model: Model,
    prompt: Prompt,
    on_delta: OnDelta,
    known: Sight,
    on_learned: Callable[[Sight, str], None],
    *,
    overflowed: bool = False,
) -> Reply:
    """Ask with the images that the model takes, and a note in place of each other one.

    After a refusal it asks again with fewer. Only a reply proves that they were the cause, so only then does
    `on_learned` get what is now `known`, with a notice for the user. `overflowed` says that compaction has
    done what it can, so that a prompt which is still too long must lose images.
    """
    limit = await model.max_images()
    sight = known if known.max_images is not None or limit else replace(known, max_images=0)
    reason, suspects = "", None
    while True:
        most = limit if sight.max_images is None else min(limit, sight.max_images)
        room = min(most, max(1, int(model.context_window * WINDOW_SHARE) // IMAGE_TOKENS))
        shown = _chosen(prompt, room, sight.refused)
        try:
            reply = await model.reply(_showing(prompt, shown, room, sight.refused), on_delta)
        except (ImagesRefused, ContextOverflow) as error:
            is_overflow = isinstance(error, ContextOverflow)
            if not shown or (is_overflow and not overflowed):
                raise
            if isinstance(error, ImagesRefused) and error.limit is not None and error.limit < len(shown):
                sight = replace(sight, max_images=error.limit)
                continue
            reason = reason or (
                error.reason if isinstance(error, ImagesRefused) else "the request was too large"
            )
            suspects = suspects or _suspects(prompt, shown, is_overflow)
            if (left_out := next(suspects, None)) is None:
                raise
            sight = replace(sight, refused=known.refused | left_out)
        else:
            if sight != known and any(image.mime != SVG for image in _images(prompt.messages)):
                on_learned(sight, _notice(model.name, prompt, known, sight, reason))
            return reply


def _chosen(prompt: Prompt, room: int, refused: frozenset[str]) -> list[_Placed]:
    """Those to send. Each turn is decided by what came before it alone, so later requests agree."""

    def fits(images: Sequence[_Placed], share: float = 1) -> bool:
        size = sum(len(prompt.images[each.image.sha]) for each in images)
        return len(images) <= room * share and size <= MAX_REQUEST_BYTES * share

    shown: list[_Placed] = []
    for turn in _turns(prompt):
        new = [each for each in turn if each.image.sha not in refused]
        if not fits(shown + new):
            new.sort(key=lambda each: not each.is_users)
            while not fits(new):
                new.pop()
            shown.sort(key=lambda each: (each.is_users, each.message))
            while shown and not fits(shown + new, _USERS_KEPT if shown[0].is_users else _TOOLS_KEPT):
                del shown[0]
        shown += new
    return shown


def _turns(prompt: Prompt) -> Iterator[list[_Placed]]:
    """The images that can be sent, grouped by the reply that they come before."""
    for _, turn in groupby(enumerate(prompt.messages), lambda each: isinstance(each[1], Reply)):
        yield [
            _Placed(index, position, image, isinstance(message, UserMessage))
            for index, message in turn
            for position, image in enumerate(_images([message]))
            if is_sendable(prompt.images.get(image.sha, b""))
        ]


def _suspects(prompt: Prompt, shown: Sequence[_Placed], is_overflow: bool) -> Iterator[frozenset[str]]:
    """The SHAs to try without, in turn. Servers do not say which image they refuse."""
    replied = max((n for n, message in enumerate(prompt.messages) if isinstance(message, Reply)), default=-1)
    new = [each.image.sha for each in shown if each.message > replied]
    sent = frozenset(each.image.sha for each in shown)
    if is_overflow:
        tries = [sent.difference(new), sent.difference(new[:1])]
    else:
        tries = [*(frozenset([sha]) for sha in new if len(new) <= MAX_TRIED_SINGLY), frozenset(new)]
    every = frozenset(image.sha for image in _images(prompt.messages))
    return filter(None, dict.fromkeys([*tries, sent, every]))


def _showing(prompt: Prompt, shown: Sequence[_Placed], room: int, refused: frozenset[str]) -> Prompt:
    places = {(each.message, each.position) for each in shown}
    messages = list(prompt.messages)
    for index, message in enumerate(messages):
        if isinstance(message, Reply) or not message.images:
            continue
        kept, notes = [], []
        for position, image in enumerate(message.images):
            if (index, position) in places:
                kept.append(image)
            elif image.mime != SVG:  # That is text, and was kept only for the screen.
                notes.append(_note(image, prompt.images, room, refused))
        if isinstance(message, ToolResult):
            messages[index] = replace(message, content="\n".join([message.content, *notes]), images=kept)
        else:
            messages[index] = replace(
                message, text="\n".join([message.text, *notes]).lstrip("\n"), images=kept
            )
    return replace(prompt, messages=messages)


def _note(image: Image, content: Mapping[str, bytes], room: int, refused: frozenset[str]) -> str:
    data = content.get(image.sha, b"")
    if not room:
        cause = "you cannot see images. Do not guess what it shows; if that matters, tell the user"
    elif image.sha in refused:
        cause = "your server refused it"
    elif not is_sendable(data):
        cause = "it was not kept in a form that can be sent"
    else:
        cause = "a request has no room for more images. If you need it, get it again"
    size = " ({}×{} pixels)".format(*sides) if (sides := dimensions(data)) else ""
    return f"[The image {image.name}{size} is not shown, because {cause}.]"


def _notice(model: str, prompt: Prompt, known: Sight, sight: Sight, reason: str) -> str:
    if sight.max_images == 0:
        return f"{model} cannot see images, so it is told only their names. Choose a model that can."
    if refused := sight.refused - known.refused:
        names = dict.fromkeys(image.name for image in _images(prompt.messages) if image.sha in refused)
        return f"{model} goes on without {', '.join(names)}, which its server refused ({reason})."
    return f"{model} takes images {sight.max_images} at a time, so it is told only the names of the others."


def _images(messages: Sequence[Message]) -> Iterator[Image]:
    return (image for message in messages if not isinstance(message, Reply) for image in message.images)
