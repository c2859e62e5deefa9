"""Keys that this process holds, so that they can be kept out of whatever is stored, shown or prompted."""

# Shorter keys are placeholders such as "ollama"; hiding those would mangle ordinary text.
_SHORTEST_KEY = 12

_keys: set[str] = set()


def guard(key: str) -> None:
    if len(key) >= _SHORTEST_KEY:
        _keys.add(key)


def redact(text: str) -> str:
    for key in _keys:
        text = text.replace(key, "[hidden key]")
    return text
