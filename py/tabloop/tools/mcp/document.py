"""A configuration's text, as each client saves it, and where in it the servers are."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tabloop.errors import TabloopError
from tabloop.hosts import load_wheels
from tabloop.hosts.untrusted import TooDeep, load_json

JsonObject = dict[str, Any]

ADDRESS_FIELDS = ("url", "serverUrl", "httpUrl")

_LISTS = ("mcp.servers", "servers", "mcpServers")
_SECTIONS = ("mcp", "settings", "customizations", "vscode")
"""VS Code nests its list in these: in settings.json, a workspace file and devcontainer.json."""


async def load_parser(*texts: str) -> None:
    """A tab must await this before it reads `texts`. It fetches a parser only if one is not plain JSON."""
    try:
        for text in filter(str.strip, texts):
            load_json(text.removeprefix("\ufeff"))
    except ValueError:
        await load_wheels("json5")


def read_document(text: str, source: str = "the MCP settings") -> JsonObject:
    """Comments and trailing commas are allowed."""
    try:
        document = _parse(text) if text.strip("\ufeff \t\r\n") else {}
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("<string>:", "line ")
        raise TabloopError(f"Cannot read {source}: {cause}. Mend its JSON.") from None
    if not (isinstance(document, dict) and (not document or "projects" in document or _lists(document))):
        raise TabloopError(f'Cannot read {source}: write it as {{"mcpServers": {{"NAME": {{"url": "…"}}}}}}.')
    return document


def _parse(text: str) -> Any:
    text = text.removeprefix("\ufeff")
    try:
        return load_json(text)
    except TooDeep:
        raise
    except ValueError:
        import json5

        return json5.loads(text)


def document_text(document: JsonObject, edited: str) -> str:
    """`edited` if it says the same as `document`, since it has the user's comments and layout."""
    with suppress(ValueError):
        if _parse(edited) == document:
            return edited
    return json.dumps(document, indent=2, ensure_ascii=False)


def with_trust(text: str, server: str, trust: bool) -> str:
    document = read_document(text)
    entry, value = entries_for(document, None)[server], json.dumps(trust)
    start = re.escape(json.dumps(server, ensure_ascii=False)) + r"\s*:\s*\{"
    if "trust" in entry:
        edited = re.sub(rf'(?s)({start}.*?"trust"\s*:\s*)\w+', rf"\g<1>{value}", text, count=1)
    else:
        edited = re.sub(rf"({start})(\s*)", rf'\1\2"trust": {value},\2', text, count=1)
    entry["trust"] = trust
    return document_text(document, edited)


def entries_for(document: JsonObject, folder: Path | None) -> JsonObject:
    """The entries by name, with those that `~/.claude.json` adds or turns off for `folder`."""
    projects = _projects(document)
    around = (folder, *folder.parents) if folder else ()
    scopes = [document, next((projects[key] for path in around if (key := path.as_posix()) in projects), {})]
    off = [
        name
        for scope in scopes
        for key in ("disabledMcpServers", "disabledMcpjsonServers")
        if isinstance(scope.get(key), list)
        for name in scope[key]
    ]
    return {name: entry for scope in scopes for name, entry in _entries(scope) if name not in off}


def every_entry(document: JsonObject) -> list[tuple[str, JsonObject]]:
    """Also those of every folder, and those that are turned off."""
    scopes = [document, *_projects(document).values()]
    return [(name, entry) for scope in scopes for name, entry in _entries(scope) if isinstance(entry, dict)]


def only_for_folders(document: JsonObject) -> list[str]:
    """The servers that `~/.claude.json` has under `projects` alone."""
    names = dict.fromkeys(name for scope in _projects(document).values() for name, _ in _entries(scope))
    return [name for name in names if name not in dict(_entries(document))]


def inputs_of(document: JsonObject) -> dict[str, JsonObject]:
    """VS Code's `inputs`, by id."""
    lists = (section.get(key) for section in _sections(document) for key in ("inputs", "mcp.inputs"))
    found = (each for listed in lists if isinstance(listed, list) for each in listed)
    return {str(each.get("id")): each for each in found if isinstance(each, dict)}


def address_in(entry: JsonObject) -> Any:
    return next(filter(None, map(fields_of(entry).get, ADDRESS_FIELDS)), None)


def fields_of(entry: Any) -> JsonObject:
    """With those that some clients put in a `transport` object."""
    return as_object(as_object(entry).get("transport")) | as_object(entry)


def as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _entries(scope: JsonObject) -> Iterator[tuple[str, Any]]:
    for listed in _lists(scope):
        if isinstance(listed, dict):
            # Plain JSON has no comments, so people write them as fields: "//", "_comment", "$schema".
            yield from (
                (name, entry)
                for name, entry in listed.items()
                if _is_entry(entry) or not name.startswith(("//", "_", "$", "#"))
            )
        else:
            for number, entry in enumerate(listed, 1):
                yield str(as_object(entry).get("name") or f"server-{number}"), entry


def _lists(scope: JsonObject) -> list[JsonObject | list[Any]]:
    found = (section.get(key) for section in _sections(scope) for key in _LISTS)
    lists = [listed for listed in found if isinstance(listed, dict | list) and not _is_entry(listed)]
    if lists or not any(map(_is_entry, scope.values())):
        return lists
    return [{name: entry for name, entry in scope.items() if isinstance(entry, dict)}]  # A plugin's file.


def _sections(scope: JsonObject) -> Iterator[JsonObject]:
    for key in _SECTIONS:
        if isinstance(scope.get(key), dict):
            yield from _sections(scope[key])
    yield scope


def _projects(document: JsonObject) -> dict[str, JsonObject]:
    projects = document.get("projects")
    return (
        {} if _is_entry(projects) else {path: as_object(each) for path, each in as_object(projects).items()}
    )


def _is_entry(value: Any) -> bool:
    return any(isinstance(fields_of(value).get(key), str) for key in ("command", *ADDRESS_FIELDS))
