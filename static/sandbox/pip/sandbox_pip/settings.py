"""Reading a project's settings files. A missing or broken one counts as empty: it is the model's to mend."""

import configparser
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any


def read_text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text("utf-8-sig", "replace")
    return ""


def read_toml(path: Path) -> dict[str, Any]:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(read_text(path))
    return {}


def read_ini(path: Path) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    with suppress(configparser.Error):
        parser.read_string(read_text(path))
    return {section: dict(parser[section]) for section in parser.sections()}


def dig(value: Any, *keys: str) -> Any:
    """What lies under these keys in nested tables, or else an empty table."""
    for key in keys:
        value = value.get(key, {}) if isinstance(value, dict) else {}
    return value


def lines(value: Any) -> list[str]:
    """The entries of a setting that is a list of strings, or a text with one on each line."""
    items = value.splitlines() if isinstance(value, str) else value if isinstance(value, list | tuple) else []
    entries = (item.partition(" #")[0].strip() for item in items if isinstance(item, str))
    return [entry for entry in entries if entry and not entry.startswith("#")]
