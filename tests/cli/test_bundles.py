"""The Python that a site gives the tab: the checkout's code, with less to download."""

import ast
import json

import pytest

from tabloop.cli import app


def bundled():
    texts = (json.loads(data).items() for data in app.python_bundles().values())
    return {name: text for items in texts for name, text in items if isinstance(text, str)}


def code_of(source):
    """Every node with its line. Of the strings that stand alone, only a tool's docstring keeps its text."""
    nodes = list(ast.walk(ast.parse(source)))
    tools = [
        ast.get_docstring(node)
        for node in nodes
        if any(ast.unparse(each).partition("(")[0] == "tool" for each in getattr(node, "decorator_list", ()))
    ]
    for node in nodes:
        if isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str):
            node.value.value = ""
    return ast.dump(nodes[0]), [getattr(node, "lineno", None) for node in nodes], tools


def test_every_module_has_the_same_code_on_the_same_lines_and_every_tool_its_description():
    texts = bundled()
    assert texts.keys() == app.python_files().keys()
    for name, path in app.python_files().items():
        source = path.read_text(encoding="utf-8")
        if name.endswith(".py"):
            assert code_of(texts[name]) == code_of(source), name
        else:
            assert texts[name] == source, name


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('"""One.\n\nTwo."""\nx = 1  # Why\n', '"-"\n\n\nx = 1\n'),
        ('class A:\n    """All of it."""  # noqa\n', 'class A:\n\t"-"\n'),
        ("x = '#' + \"\\\"#(\"  # It's\r\n", 'x = \'#\' + "\\"#("\n'),
        ('x = """\n    # Kept\n"""\n', 'x = """\n    # Kept\n"""\n'),
        ('f(\n    """Kept"""\n)\n', 'f(\n\t"""Kept"""\n)\n'),
        ('@tool\ndef f():\n    """Kept"""\n"""Not"""\n', '@tool\ndef f():\n\t"""Kept"""\n"-"\n'),
    ],
)
def test_only_comments_and_docstrings_are_left_out(source, expected):
    assert app.without_prose(source) == expected


def test_an_edit_shows_in_the_next_bundle(tmp_path, monkeypatch):
    monkeypatch.setattr(app, "PACKAGE", tmp_path)
    for text in ("x = 1\n", "x = 2\n"):
        (tmp_path / "a.py").write_text(text)
        assert bundled() == {"tabloop/a.py": text}
