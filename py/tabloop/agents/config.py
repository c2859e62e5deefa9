"""The settings of `tabloop config`, kept in one JSON file. A tab has no such file, and gets the defaults."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from tabloop.errors import TabloopError, did_you_mean
from tabloop.hosts import IN_BROWSER, current_host
from tabloop.hosts.store import FORMAT_VERSION, newer_format

Value = str | bool | int | float

DEFAULT_TIMEOUT_SECONDS = 1800.0


class Setting(NamedTuple):
    """One entry of `tabloop config`: its default and its description."""

    default: Value
    """Also gives the type."""
    meaning: str


_FIXED = {
    "agent.default": Setting("tabloop", "the agent to use without --agent"),
    "agent.tabloop.clone": Setting(False, "work in a clone, where there is a shell tool"),
    "agent.tabloop.max_steps": Setting(50, "model requests for one plan, change or fix"),
    "agent.mock.fail_plan": Setting(False, "fail to plan"),
    "agent.mock.fail_implement": Setting(False, "fail halfway through the change"),
    "agent.mock.plan_delay": Setting(0.0, "seconds that planning takes"),
    "agent.mock.implement_delay": Setting(0.0, "seconds that the change takes"),
    "ci.fixes": Setting(3, "tries at fixing a pull request's failing checks"),
    "ci.start_timeout": Setting(10.0, "seconds to wait for a first check where there is no sign of CI"),
    "ci.timeout": Setting(1800.0, "seconds to wait for checks to end; 0 does not wait for CI"),
}
_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def known_settings(agents: Iterable[str]) -> dict[str, Setting]:
    settings = dict(_FIXED)
    for agent in agents:
        section = section_of(agent)
        settings[f"{section}.timeout"] = Setting(
            DEFAULT_TIMEOUT_SECONDS, "seconds for one plan, change or fix"
        )
        if agent != "mock":
            settings[f"{section}.model"] = Setting("", "the model, in place of the agent's own choice")
        if agent not in ("mock", "tabloop"):
            settings[f"{section}_path"] = Setting("", "the program, if it is not on PATH")
    return dict(sorted(settings.items()))


def find_key(typed: str, settings: dict[str, Setting]) -> str:
    """The setting that `typed` names. Hyphens, `cursor-agent` and `.path` for `_path` are accepted."""
    key = typed.strip().lower().replace("-", "_").replace("cursor_agent", "cursor").replace(".path", "_path")
    if key in settings:
        return key
    hint = did_you_mean(key, settings, cutoff=0.5)
    raise TabloopError(f"There is no setting {typed!r}.{hint} `tabloop config` lists them all.")


def parse(key: str, given: object, setting: Setting) -> Value:
    """`given` as the setting's type, whether it was typed as text or read from the file."""
    kind, text = type(setting.default), str(given).strip()
    if kind is str:
        return text
    if kind is bool:
        if text.lower() not in _FLAGS:
            raise TabloopError(f"{key} must be true or false, not {text!r}.")
        return _FLAGS[text.lower()]
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf or (kind is int and not number.is_integer()):
        wanted = "a whole number" if kind is int else "a number"
        raise TabloopError(f"{key} must be {wanted}, 0 or more, not {text!r}.")
    return int(number) if number.is_integer() else number


def value(key: str) -> Value:
    return parse(key, load().get(key, _FIXED[key].default), _FIXED[key])


def for_agent(agent: str) -> dict[str, Value]:
    """One agent's saved settings, without the `agent.NAME` prefix: path, model, timeout and so on."""
    saved, section = load(), section_of(agent)
    if current_host().environment.get("TABLOOP_MODEL", "").strip():  # TABLOOP_MODEL overrides the file.
        saved.pop("agent.tabloop.model", None)
    return {
        key[len(section) + 1 :]: parse(key, saved[key], setting)
        for key, setting in known_settings([agent]).items()
        if key in saved and (key.startswith(f"{section}.") or key == f"{section}_path")
    }


def load() -> dict[str, Any]:
    if IN_BROWSER or not (path := file()).exists():
        return {}
    try:
        content = json.loads(path.read_bytes())
        version, settings = int(content["version"]), content.get("settings")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise _damaged(f"{type(error).__name__}: {error}") from None
    if version > FORMAT_VERSION:
        raise newer_format(str(path), version)
    if not isinstance(settings, dict):
        raise _damaged('it has no "settings" object')
    return {key: saved for key, saved in settings.items() if saved not in (None, "")}


def save(key: str, new: Value | None) -> None:
    """Write one setting to the file. None removes it, so that the default applies."""
    from filelock import FileLock

    path = file()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        settings = {name: kept for name, kept in (load() | {key: new}).items() if kept is not None}
        draft = path.with_suffix(".saving")
        draft.write_text(json.dumps({"version": FORMAT_VERSION, "settings": settings}, indent=2) + "\n")
        draft.replace(path)


def file() -> Path:
    from tabloop.hosts.cpython import config_folder

    return config_folder() / "config.json"


def section_of(agent: str) -> str:
    return "agent." + agent.lower().replace("-", "_").replace("cursor_agent", "cursor")


def _damaged(cause: str) -> TabloopError:
    return TabloopError(f"{file()} is damaged ({cause}). Repair it, or delete it to start afresh.")
