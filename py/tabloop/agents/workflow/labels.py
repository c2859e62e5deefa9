"""What an issue's labels ask of the agent."""

from collections.abc import Iterable

from tabloop.loop.feedback import DATA
from tabloop.text import paragraphs

_INSTRUCTIONS = {
    "question": "This is a question. Do not plan or change anything: answer it, and cite the files.",
    "documentation": "Change documentation only: documentation files, and comments and docstrings in Python. "
    "A file with any other change will be left out.",
    "bug": "This is a bug. Make the smallest fix, and add a regression test that fails without it.",
    "enhancement": "This is an enhancement. Follow the existing patterns of the code and of its tests.",
}


def has_label(labels: Iterable[str], name: str) -> bool:
    return name in (label.strip().lower() for label in labels)


def instructions_for(labels: Iterable[str]) -> str:
    """The prompt's instructions for these labels. `question` and `documentation` override the others."""
    names = [name for name in _INSTRUCTIONS if has_label(labels, name)]
    if names and names[0] in ("question", "documentation"):
        del names[1:]
    return paragraphs(*(_INSTRUCTIONS[name] for name in names), DATA)
