"""Skills: instructions kept in the repository, listed in the prompt and loaded on demand."""

import re
from collections.abc import Iterable, Mapping
from posixpath import dirname

from tabloop.errors import Denied, NotFound
from tabloop.fs import Worktree
from tabloop.fs.paths import is_secret
from tabloop.text import decode
from tabloop.tools.arguments import name_hint
from tabloop.tools.base import Output, ToolContext, tool

MAX_DESCRIPTION_CHARS = 1024

_SKILL_PATH = re.compile(r"\.(?:agents|claude)/skills/([^/]+)/SKILL\.md")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[^\n]*\n?", re.DOTALL | re.MULTILINE)
# A key, with its value: plain, quoted, in a block or a list. This is not a YAML parser, since what people
# write here is often not YAML, as `argument-hint: [from] [to]` or a colon in a description.
_FIELD = re.compile(
    r"""^["']?([\w-]+)["']?[ \t]*:[ \t]*(?:[>|][+-]?[ \t]*$)?(.*(?:\n(?:[ \t-].*)?$)*)""", re.MULTILINE
)
_QUOTED = re.compile(r"""(?:"((?:[^"\\]|\\.)*)"|'((?:[^']|'')*)')(?: #.*)?""")


def skill_paths(paths: Iterable[str]) -> dict[str, str]:
    """Each skill's file by name. `.agents` wins over `.claude`."""
    matches = (_SKILL_PATH.fullmatch(path) for path in paths if path.endswith("/SKILL.md"))
    return {match[1]: match[0] for match in sorted(filter(None, matches), key=lambda m: m[0], reverse=True)}


async def read_instructions(memory: Worktree, path: str) -> str:
    """The text of a file that goes to the model unasked. A link to a file of secrets is refused."""

    async def read() -> str:
        if is_secret(real := await memory.follow(path)):
            raise Denied(f"{path} is a link to {real}, which may hold secrets. It is not followed.")
        memory.require_file(real)
        return decode(await memory.content(real))

    return await memory.up_to_date(read)


def split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """The fields between the `---` lines at the top, each as one line of text, and what follows them."""
    text = re.sub(r"\r\n?", "\n", text)
    if not (front := _FRONT_MATTER.match(text)):
        return {}, text.strip()
    fields = {name.lower(): _unquoted(" ".join(value.split())) for name, value in _FIELD.findall(front[1])}
    return fields, text[front.end() :].strip()


def flag(fields: Mapping[str, str], name: str, *, default: bool) -> bool:
    word = re.match(r"(?i)(true|yes|on)\b|(?:false|no|off)\b", fields.get(name, ""))
    return bool(word[1]) if word else default


async def read_skill(memory: Worktree, path: str) -> tuple[str, str]:
    """Its description and its instructions, for the model. One that only a person may start is refused."""
    fields, instructions = split_front_matter(await read_instructions(memory, path))
    if flag(fields, "disable-model-invocation", default=False):
        raise Denied(f"{path} is only for the user to start. They can type its name after a slash.")
    return fields.get("description", "")[:MAX_DESCRIPTION_CHARS], instructions


def _unquoted(value: str) -> str:
    if not (quoted := _QUOTED.fullmatch(value)):
        return value
    return quoted[2].replace("''", "'") if quoted[1] is None else re.sub(r'\\(["\\])', r"\1", quoted[1])


@tool(read_only=True)
async def skill(context: ToolContext, name: str) -> Output:
    """Load a listed skill's instructions."""
    memory = context.memory or context.worktree
    await memory.branch.open()
    skills = skill_paths(memory.files())
    if name not in skills:
        choices = name_hint(name, skills) or f" The skills are: {', '.join(skills) or 'none'}."
        raise NotFound(f"There is no skill {name}.{choices}")
    _, instructions = await read_skill(memory, skills[name])
    return Output(
        f"{instructions}\n\nThis skill's other files are in {dirname(skills[name])}/.", {"skill": name}
    )
