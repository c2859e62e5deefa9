"""Which of a repository's files an agent's program takes as instructions or settings, unasked."""

import re
from dataclasses import dataclass, field
from posixpath import dirname, join, normpath

from tabloop.forges.base import SUBMODULE, SYMLINK, Tree, parents
from tabloop.forges.clone import BareClone
from tabloop.text import decode
from tabloop.tools.instructions.catalog import FOLDERS
from tabloop.tools.instructions.markdown import imports
from tabloop.tools.instructions.rules import PLACES

# Beside the places that tabloop reads itself.
_OTHERS = (
    *(f"{name}.{kind}.md" for name in ("AGENTS", "CLAUDE", "GEMINI") for kind in ("local", "override")),
    *(".mcp.json", ".vscode/mcp.json", "opencode.json", "opencode.jsonc", ".roomodes", ".roorules"),
    *(f".github/{name}" for name in ("agents", "chatmodes", "copilot", "hooks", "mcp.json", "prompts")),
)
_SHARED = (".github", ".vscode")
"""In these folders, only some files are for agents. Any other that holds a place is an agent's own."""
_NAMES = {
    place.rstrip("/") if place.startswith(_SHARED) else place.partition("/")[0]
    for place in (*PLACES, *FOLDERS, *_OTHERS)
}
# In any folder. A shared folder's own name is a path only if it is a link, which could lead anywhere.
_USUAL = re.compile(
    rf"(.*/)?(({'|'.join(map(re.escape, _NAMES))})(/.*)?|{'|'.join(map(re.escape, _SHARED))})",
    re.IGNORECASE | re.DOTALL,
)
_MARKDOWN = (".md", ".mdc", ".mdx", ".markdown")


@dataclass
class InstructionFiles:
    """The paths in the usual places, what those link to, and the Markdown that they import."""

    _linked: set[str] = field(default_factory=set)
    _imported: set[str] = field(default_factory=set)

    @classmethod
    async def of(cls, clone: BareClone, tree: Tree) -> "InstructionFiles":
        found, unread = cls(), {path: entry for path, entry in tree.items() if entry.mode != SUBMODULE}
        while batch := {path: unread.pop(path) for path in list(unread) if path in found}:
            contents = await clone.read_blobs({entry.sha for entry in batch.values()})
            for path, entry in batch.items():
                text, folder = decode(contents.get(entry.sha, b"")), dirname(path)
                if entry.mode == SYMLINK:
                    found._linked.add(normpath(join(folder, text)))
                    continue
                # Imported code is left out, since the agent must build and test the branch's own.
                named = (each for ways in imports(text) for each in ways if each.lower().endswith(_MARKDOWN))
                found._imported |= {normpath(join(start, each)) for each in named for start in (folder, "")}
        return found

    def __contains__(self, path: str) -> bool:
        is_linked = bool(self._linked) and not self._linked.isdisjoint((path, *parents(path)))
        return is_linked or path in self._imported or bool(_USUAL.fullmatch(path))
