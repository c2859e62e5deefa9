"""An export, as a new run in this store.

The file may be a stranger's. It brings a conversation and staged changes, and no rights. The events
themselves are rewritten for that, so that a fork from an earlier point cannot get any back.
"""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, cast, get_args

from tabloop.errors import TabloopError
from tabloop.forges.address import GITHUB_API, RepoRef, api_url_of, saved_tokens
from tabloop.forges.base import EXECUTABLE, FILE, SUBMODULE, SYMLINK, blob_sha
from tabloop.fs.content import Version
from tabloop.fs.paths import normalise
from tabloop.fs.staged import Records
from tabloop.hosts import current_host
from tabloop.hosts.secrets import redact
from tabloop.hosts.store import FORMAT_VERSION, Store, newer_format
from tabloop.hosts.untrusted import load_json
from tabloop.loop.config import Approval, RunConfig
from tabloop.loop.events import Event, EventOf, Notice, Place, RunStart
from tabloop.loop.log import IMPORTED, RunLog, images_in, staged_records
from tabloop.loop.migrate import from_format_1
from tabloop.loop.runner import NOT_STARTED, OUTCOME_UNKNOWN, Ending, answered, failed, log_end
from tabloop.loop.shapes import fits
from tabloop.loop.state import RunState

_DATA = {get_args(type)[0]: data for type, data in map(get_args, get_args(Event))}
"""The type of each event's data, by the event's `type`."""
_EVENT_FIELDS = {"seq": int, "time": float, "type": str}
_CALL_FIELDS = {"id": str, "name": str, "params": dict, "error": str | None}
_MAX_TIME = 1e10
_BEGINNING = re.compile(r'"v"\s*:\s*\d+\s*,\s*"run"')
_SHA = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_IMAGE_TYPE = re.compile(r"image/[\w+.-]+")


class Export(NamedTuple):
    """What a file holds, checked and in the current format."""

    name: str | None
    events: list[Event]
    content: dict[str, bytes]
    has_files: bool
    """Exports of earlier releases have none."""


async def import_run(source: str | bytes, store: Store, run_id: str, place: Place | None = None) -> None:
    """Store the run, at rest, under `run_id`; or raise and store nothing. `place` replaces the file's own."""
    with _as_damage():
        export = _read(source)
        original = RunState.after(export.events)
        assert original.start
        place = place or _known_place(original.start["place"])
        log = RunLog.of(store, run_id, _without_rights(export.events, place), export.content)
        log.keep_name(export.name)
        _close_calls(log)
        log.add("notice", {"kind": "forked", "text": "Imported from a file.", "run": IMPORTED, "rewound": []})
        if log.state.status == "waiting" or original.status in ("running", "waiting"):
            log_end(log, Ending("stopped"))
        _drop_missing_files(log, export)
        for text in _differences(original, export):
            log.add("notice", {"kind": "warning", "text": text, "for_model": text})
        json.dumps(log.state.totals.as_json(), allow_nan=False)  # Finite numbers may add up to infinity.
    await log.save()


# Reading the file.


def _read(source: str | bytes) -> Export:
    whole = _parsed(source)
    events = whole["events"]
    content = {**_decoded(whole.get("images", {})), **_decoded(whole.get("files", {}))}
    if whole["v"] == 1:
        content |= from_format_1(events, {})
    checked = [_checked(event, seq) for seq, event in enumerate(events)]
    _require(checked[0].type == "run_start", "it does not begin with a run's start")
    for image in images_in(checked):
        _require(image["sha"] in content, f"the image {image['name'][:80]!r} is missing")
        _require(_IMAGE_TYPE.fullmatch(image["mime"]), f"{image['name'][:80]!r} is not an image")
    if "files" in whole:
        for path, record in RunState.after(checked).files.get("staged", {}).items():
            sha = record and record["entry"] and record["entry"][1]
            _require(not sha or sha in content or sha in whole["left_out"], f"{path[:200]!r} is missing")
    _require(fits(whole.get("name"), str | None), "its name is not text")
    return Export(whole.get("name"), checked, content, "files" in whole)


def _parsed(source: str | bytes) -> dict[str, Any]:
    if not isinstance(source, str | bytes):
        raise TabloopError(f"An export is text or bytes, not {type(source).__name__}. Read the file first.")
    # Windows PowerShell writes redirected output as UTF-16.
    text = source if isinstance(source, str) else source.decode(json.detect_encoding(source), "replace")
    text = redact(text).lstrip("\ufeff \t\r\n")
    if text.startswith("<!-- tabloop export"):
        raise TabloopError("This is a Markdown export, which is only for reading. Export the run as JSON.")
    try:
        whole = load_json(text)
    except ValueError as error:
        _require(not _BEGINNING.search(text, 0, 500), f"it is cut short or altered: {error}")
        whole = None
    if not (isinstance(whole, dict) and whole.keys() >= {"v", "run", "events"}):
        raise TabloopError("This file is not a tabloop export. Choose one that was exported as JSON.")
    _require(fits(whole["v"], int), "its format is not a whole number")
    if whole["v"] > FORMAT_VERSION:
        raise newer_format("This export", whole["v"])
    _require(whole["events"], "it has no events")
    # Our own exports are ASCII, so this character in the text stands for bytes that could not be decoded.
    _require(isinstance(source, str) or "\ufffd" not in text, "it is not in UTF-8")
    try:
        json.dumps(whole["events"], allow_nan=False)
    except ValueError:
        raise _damaged("it holds NaN or an infinite number") from None
    return whole


def _decoded(content: Mapping[str, str]) -> dict[str, bytes]:
    decoded = {sha: base64.b64decode(text) for sha, text in content.items()}
    for sha, data in decoded.items():
        _require(blob_sha(data) == sha, f"the content {sha[:7]!r} does not match its hash")
    return decoded


def _checked(event: dict[str, Any], seq: int) -> Event:
    """The event, without the fields that we do not know."""
    _require(event.get("seq") == seq, f"event {seq} is missing")
    _require(
        all(fits(event.get(name), shape) for name, shape in _EVENT_FIELDS.items())
        and 0 <= event["time"] < _MAX_TIME
        and event["type"] in _DATA.keys() - {"delta", "tool_output"}
        and fits(event.get("data"), _DATA[event["type"]])
        and fits(event.get("parent", ""), str)
        and fits(event.get("files", {}), Records),
        f"event {seq} is not as tabloop writes it",
    )
    for call in event["data"]["calls"] if event["type"] == "model_reply" else ():
        is_sound = all(fits(call.get(name), shape) for name, shape in _CALL_FIELDS.items())
        _require(is_sound, f"a call in event {seq} is not as tabloop writes it")
    _check_files(event.get("files", {}))
    known = {
        name: event[name] for name in (*_EVENT_FIELDS, "data", "parent", "files", "migrated") if name in event
    }
    return cast(Event, EventOf({"v": FORMAT_VERSION} | known))


def _check_files(files: Records) -> None:
    _require(files.keys() <= Records.__annotations__.keys(), "it records files in an unknown way")
    versions = [*files.get("merge_bases", {}).items(), *files.get("conflict_sides", {}).items()]
    for path, record in staged_records(files):
        _require(not record["entry"] or record["entry"][0] != SUBMODULE, f"{path[:200]!r} is a submodule")
        versions += [(path, record["base"] or ()), (path, [None, record["entry"]])]
        versions += [(record["moved_from"], None)] if record["moved_from"] else []
    for path, stored in versions:
        commit, entry = Version(None, None) if stored is None else Version.parse(list(stored))
        is_sound = (commit is None or _SHA.fullmatch(commit)) and (
            entry is None
            or (
                entry.mode in (FILE, EXECUTABLE, SYMLINK, SUBMODULE)
                and _SHA.fullmatch(entry.sha)
                and fits(entry.size, int)
            )
        )
        _require(is_sound, f"a version of {path[:200]!r} is not as tabloop writes it")
    for path in {path for path, _ in versions}:
        with suppress(TabloopError):
            if normalise(path) == path:
                continue
        raise _damaged(f"no file of a repository can be called {path[:200]!r}")


def _require(condition: object, flaw: str) -> None:
    if not condition:
        raise _damaged(flaw)


def _damaged(flaw: str) -> TabloopError:
    return TabloopError(f"This export is damaged ({flaw}), so nothing was imported. Export the run again.")


@contextmanager
def _as_damage() -> Iterator[None]:
    """For events that are each well formed, and together make no sense."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise _damaged("its events do not fit together") from error


# Taking its rights away.


def _known_place(place: Place | None) -> Place | None:
    """Only a place that the user has set up is opened: a file must not send us to a server or a folder."""
    if place is None:
        return None
    if place.get("forge") == "workspace":
        return {"forge": "workspace", "branch": "main"}
    if place.get("forge") == "folder":
        raise TabloopError(
            "This run worked in a folder on a computer. Import it in a terminal, and say which folder: "
            "tabloop runs --import FILE --dir FOLDER"
        )
    ref, servers = RepoRef.of(place), [GITHUB_API, *map(api_url_of, saved_tokens())]
    with suppress(TabloopError):  # The current repository may have no token, or name no server.
        servers.append(api_url_of(current_host().saved_repository()))
    if ref.api_url in servers:
        return ref.location
    raise TabloopError(
        f"This run works on {ref.name} at {ref.api_url[:200]}, a server that is not set up here. "
        "If you trust it, connect to that repository first, then import the run again."
    )


def _without_rights(events: list[Event], place: Place | None) -> Iterator[Event]:
    events[0]["imported"] = True
    has_branches = place is not None and "repo" in place
    for event in events:
        if place is None:
            event.pop("files", None)
        if event.type == "run_start":
            event["data"] = _plain_start(event.data, place)
        elif event.type == "approval" and event.data["decision"] == "always":
            event.data["decision"] = "once"
        elif event.type == "model_reply":
            event.data["raw"] = None  # It would go to the provider unread, and may be tied to another's key.
        elif event.type == "notice":
            event["data"] = _harmless(event.data, has_branches)
        elif event.type == "commit" and place and has_branches:
            event.data["repository"] = _repository_name(event.data["repository"], place)
        yield event


def _harmless(notice: Notice, has_branches: bool) -> Notice:
    if notice["kind"] == "intent" and (proposal := notice["proposal"]):
        # With its wording, merely opening the run would open the pull request.
        notice["proposal"] = {**proposal, "wording": None} if has_branches else None
    elif notice["kind"] == "on_branch" and has_branches:
        notice["repository"] = RepoRef.of({"repo": notice["repository"]}).name
    elif notice["kind"] in ("on_branch", "branch", "merging", "merged"):  # Each licenses a later write.
        return {"kind": "info", "text": notice["text"]}
    return notice


def _repository_name(name: str, place: Place) -> str:
    """`name` if it is a repository's. A run that began elsewhere has a folder's or the workspace's there."""
    with suppress(TabloopError):
        return RepoRef.of({"repo": name}).name
    return RepoRef.of(place).name


def _plain_start(start: RunStart, place: Place | None) -> RunStart:
    """With the model, the prompt and the permissions of a run that was begun here."""
    known = cast(RunStart, {name: value for name, value in start.items() if name in RunStart.__annotations__})
    _require(start["goal"].strip(), "its goal is empty")
    plain: RunStart = {
        **known,
        "kind": "github" if place else "plain",  # A plain run commits by itself.
        "place": place,
        "commit": "review",
        "allow": [],
        "max_iterations": max(1, min(start["max_iterations"], RunConfig.max_iterations)),
        "model": "",
        "model_settings": {},
        "keys_sent": {},
        "memory": None,
        "instructions": "",
        "system": None,
    }
    if place is None:  # Without a list of tools, a tab would give it the workspace and commit there.
        plain["own_tools"] = start["own_tools"] or []
    if "target" in plain and place and "repo" in place:
        plain["target"] = {**plain["target"], "issue": None}  # With the issue, it would post there.
    else:
        plain.pop("target", None)
    return plain


def _close_calls(log: RunLog) -> None:
    """The calls that were still open are the file's, and not the model's, so none of them ever runs."""
    for parent, conversation in reversed(log.state.conversations.items()):
        for call in list(conversation.open_calls.values()):
            for question in list(log.state.approvals.values()):
                if question["call"] == call.id and question["decision"] is None:
                    log.add(
                        "approval",
                        answered(question, Approval(False, reason="The run was imported.")),
                        parent,
                    )
            if not (started := call.id in conversation.started):
                log.add("tool_start", {"id": call.id, "name": call.name, "params": call.params}, parent)
            log.add("tool_result", failed(call, OUTCOME_UNKNOWN if started else NOT_STARTED), parent)
    _require(log.state.question is None, "it asks about a call that was never made")


# Saying what did not come along.


def _drop_missing_files(log: RunLog, export: Export) -> None:
    """Unstage the changes whose content is not in the file. A move goes whole, or it would be a deletion."""
    records = dict(staged_records(log.state.files))
    lost = {
        path
        for path, record in records.items()
        if not export.has_files or (record["entry"] and record["entry"][1] not in export.content)
    }
    moves = [{path, source} for path, record in records.items() if (source := record["moved_from"])]
    while more := {path for move in moves if move & lost for path in move} - lost:
        lost |= more
    if not lost:
        return
    gone = dict.fromkeys(sorted(lost))
    why = "since they hold keys" if export.has_files else "as all files were by earlier releases"
    text = f"These uncommitted changes were left out of the export, {why}: {', '.join(gone)}."
    log.add(
        "notice",
        {"kind": "warning", "text": text, "for_model": text},
        files={"staged": gone, "set_aside": gone, "merge_bases": gone, "conflict_sides": gone},
    )


def _differences(original: RunState, export: Export) -> Iterator[str]:
    start = original.start
    assert start
    place = start["place"] or {}
    if place and any(event.get("migrated") for event in export.events) and not export.has_files:
        yield "This export is from a release that left files out, so its uncommitted changes are not here."
    if place.get("forge") == "workspace" and original.commits:
        yield "The commits above did not come along: they are in the workspace where they were made."
    if original.intent:
        yield "It was exported during a commit. If that one landed, committing again changes nothing."
    if (target := start.get("target")) and target["issue"]:
        yield f"This copy does not report to issue #{target['issue']}, or close it."
    if start["instructions"] or start["memory"]:
        yield "The run's extra instructions and its memory repository were not imported."
