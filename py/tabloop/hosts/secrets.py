"""Keys that this process holds: kept out of all text, and unused once forgotten."""

from collections.abc import Iterable, Mapping

from tabloop.errors import Denied, Service

HIDDEN = "[hidden key]"
"""What stands in a text in place of a key."""

GITHUB_PREFIXES = ("ghp_", "gho_", "ghu_", "ghs_", "github_pat_")
"""How GitHub's tokens begin."""

# Shorter keys are placeholders such as "ollama"; hiding those would mangle ordinary text.
_SHORTEST_KEY = 12

_keys: list[str] = []
"""Longest first, since one key can hold another."""
_origins: dict[str, set[str]] = {}
_forgotten: dict[str, Service | None] = {}


def register_secret(key: str, origin: str | None = None) -> None:
    """Hide `key` in all text from now on. `origin` is the server that it is about to be used with."""
    if key and origin:
        _origins.setdefault(key, set()).add(origin)
    if len(key) >= _SHORTEST_KEY and key not in _keys:
        _keys[:] = sorted([*_keys, key], key=len, reverse=True)


def register_variables(variables: Mapping[str, str]) -> None:
    """Register the keys among `variables`, even unused ones: a file or a goal may quote them."""
    for name, value in variables.items():
        if name == "GITHUB_TOKEN" or name.endswith("_API_KEY"):
            register_secret(value.strip())


def destinations(variables: Mapping[str, str]) -> dict[str, list[str]]:
    """For each variable that holds a key, by name, the origins that it has been bound to."""
    return {
        name: sorted(_origins[key]) for name, value in variables.items() if (key := value.strip()) in _origins
    }


def forget_secrets(keys: Iterable[str], service: Service | None) -> None:
    """Refuse every later request with one of `keys`, whichever client still has a copy. They stay hidden."""
    _forgotten.update(dict.fromkeys(keys, service))


def restore_secret(key: str) -> None:
    """Let a forgotten key be used, because the user has entered it again."""
    _forgotten.pop(key, None)


def refuse_if_forgotten(key: str, origin: str) -> None:
    if key in _forgotten:
        raise Denied(f"The key for {origin} was forgotten. Enter one in the settings.", _forgotten[key])


def redact(text: str) -> str:
    for key in _keys:
        text = text.replace(key, HIDDEN)
    return text


def redact_piece(text: str) -> tuple[str, str]:
    """For a stream: what can be shown now, and an end that must wait because a key may begin there."""
    text = redact(text)
    for start in range(max(0, len(text) - len(_keys[0])), len(text)) if _keys else ():
        if any(key.startswith(text[start:]) for key in _keys):
            return text[:start], text[start:]
    return text, ""
