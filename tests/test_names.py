"""The package's classes can be told apart by name, and those that other modules use say what they are."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent.parent / "py"


@pytest.fixture(scope="module")
def modules():
    """Each module's syntax tree, by its dotted name."""
    return {
        ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
            path.read_bytes()
        )
        for path in sorted((SOURCE / "tabloop").rglob("*.py"))
    }


def classes(modules):
    for module, tree in modules.items():
        yield from ((module, node) for node in tree.body if isinstance(node, ast.ClassDef))


def imported_names(tree):
    """The dotted names that a module uses, by `from a import B` or as an attribute of what it imports."""
    imports = {
        alias.asname or alias.name: f"{node.module}.{alias.name}"
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    attributes = {
        f"{imports[node.value.id]}.{node.attr}"
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in imports
    }
    return {*imports.values(), *attributes}


def undocumented(modules):
    used = set().union(*map(imported_names, modules.values()))
    bare = {f"{module}.{node.name}" for module, node in classes(modules) if not ast.get_docstring(node)}
    return sorted(bare & used)


def test_a_class_that_another_module_uses_has_a_docstring(modules):
    assert undocumented(modules) == []


def test_the_scan_sees_both_ways_of_using_a_class():
    sources = {
        "p.a": "class Imported: ...\nclass Reached: ...\nclass Unused: ...\nclass Told:\n    'Yes.'",
        "p.b": "from p.a import Imported, Told\nfrom p import a as other\nother.Reached()",
    }
    modules = {name: ast.parse(source) for name, source in sources.items()}

    assert undocumented(modules) == ["p.a.Imported", "p.a.Reached"]


def test_no_two_classes_share_a_name(modules):
    homes = defaultdict(list)
    for module, node in classes(modules):
        homes[node.name].append(module)

    assert {name: found for name, found in homes.items() if len(found) > 1} == {}
