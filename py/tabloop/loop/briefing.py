"""Project memory and skills as the model gets them: nothing twice, and within the room that there is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tabloop.text import paragraphs, quoted
from tabloop.tools.instructions.loading import first_lines
from tabloop.tools.instructions.markdown import blocks
from tabloop.tools.instructions.rules import MemoryFile
from tabloop.tools.instructions.source import InstructionSource
from tabloop.tools.pages import fitting

LEAST_CHARS = 400
"""The least that is shown of a file. With less room, it is only named."""
REPEAT_CHARS = 120
"""The shortest repeated passage that is left out. A shorter one may be in two files by chance."""
_WRAPPING_CHARS = 150

_ONLY_IMPORTS = re.compile(r"(?:\s*@\S+)*\s*")


@dataclass
class Briefing:
    """A text for the model, and what the user is told of it."""

    text: str = ""
    loaded: list[str] = field(default_factory=list)
    cut: list[str] = field(default_factory=list)


def brief(
    source: InstructionSource,
    files: Sequence[MemoryFile],
    known: Sequence[MemoryFile],
    room: int,
    has_skill_tool: bool,
) -> Briefing:
    """The `files`, for a model that has been given those `known`."""
    briefing, texts, earlier = Briefing(), [], list(known)
    for file in files:
        if not any(each.path == file.path for each in earlier) and file.text:
            briefing.loaded.append(source.shown(file.path))
        if text := _new_text(source, file, earlier):
            texts.append((file, text))
        earlier.append(file)
    count = len(texts)
    while (
        count > 1 and sum(min(len(text), LEAST_CHARS) + _WRAPPING_CHARS for _, text in texts[:count]) > room
    ):
        count -= 1
    share = fair_share([len(text) for _, text in texts[:count]], room - count * _WRAPPING_CHARS)
    parts = []
    for file, text in texts[:count]:
        shown = first_lines(text, max(share, LEAST_CHARS))
        if rest := text[len(shown) :]:
            briefing.cut.append(source.shown(file.path))
            offset = max(0, file.text.find(rest.lstrip().partition("\n")[0][:200]))
            shown += f"\n[Cut for room. For the rest: {_how_to_read(source, file, offset, has_skill_tool)}]"
        parts.append(quoted("rules", shown, path=source.shown(file.path) + file.scope.label(source)))
    if left_out := [file for file, _ in texts[count:]]:
        briefing.cut += [source.shown(file.path) for file in left_out]
        calls = fitting([_how_to_read(source, file, 0, has_skill_tool) for file in left_out], room // 4)
        more = f", and {len(left_out) - len(calls)} more files" if left_out[len(calls) :] else ""
        parts.append(f"[There is no room for these, which hold too: {', '.join(calls)}{more}]")
    briefing.text = paragraphs(*parts)
    return briefing


def listing(entries: Sequence[tuple[str, str]], room: int) -> Briefing:
    """A line for each name and description. Descriptions are shortened before any name is left out."""
    names = fitting([f"- {name}" for name, _ in entries], room)
    room -= sum(len(name) + 3 for name in names)
    share = fair_share([len(about) for _, about in entries], room) if len(names) == len(entries) else 0
    lines = [
        f"{name}: {about[:share]}{'…' * (len(about) > share)}"
        if about and share >= min(len(about), 20)
        else name
        for name, (_, about) in zip(names, entries, strict=False)
    ]
    return Briefing(
        "\n".join(lines), cut=[name for name, about in entries if len(about) > share or not share]
    )


def fair_share(sizes: Sequence[int], room: int) -> int:
    """The most that any one may have, if those that need less leave the rest to the others."""
    for taken, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - taken) > room:
            return max(room, 0) // (len(sizes) - taken)
        room -= size
    return max([1, *sizes])


def _how_to_read(source: InstructionSource, file: MemoryFile, offset: int, has_skill_tool: bool) -> str:
    """The `skill` tool reads from where memory does, and `fs_read` from the branch that is worked on."""
    if not has_skill_tool:
        return f"read {source.shown(file.path)}"
    imported = f", file={source.shown(file.path)!r}" if file.importer else ""
    start = f", {offset=}" if offset else ""
    return f"skill(name={source.shown(file.importer or file.path)!r}{imported}{start})"


def _new_text(source: InstructionSource, file: MemoryFile, earlier: Sequence[MemoryFile]) -> str:
    """Its text, less the passages that the model has been given for the same files."""
    if _ONLY_IMPORTS.fullmatch(file.text):
        return ""
    covering = [each for each in earlier if each.scope == file.scope or each.scope.is_whole(source)]
    given = {block for each in covering for block in each.blocks}
    if given.issuperset(file.blocks):
        return ""
    if twin := next((each for each in earlier if each.blocks == file.blocks), None):
        return f"[The same as {source.shown(twin.path)}{twin.scope.label(source)}.]"
    if given.isdisjoint(file.blocks):
        return file.text
    kept: list[str] = []
    repeated: list[str] = []
    for block, plain in zip([*blocks(file.text), ""], [*file.blocks, ""], strict=True):
        if plain in given:
            repeated.append(block)
            continue
        if sum(map(len, repeated)) >= REPEAT_CHARS:
            # What follows still needs its heading.
            headings = [each.partition("\n")[0] for each in repeated if each.startswith("#")]
            repeated = [*(headings[-1:] if block[:1] not in ("", "#") else []), "[As above.]"]
        kept += [*repeated, block]
        repeated = []
    return paragraphs(*kept)
