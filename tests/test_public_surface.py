"""What the user docs show. A line may be added to the list; to change one takes a step in CHANGELOG.md."""

import argparse
import dataclasses
import enum
import inspect
import re
from importlib import import_module

from tabloop.cli import COMMANDS
from tabloop.tools.builtin import built_in_tools
from tests.support import ROOT

LIST = ROOT / "tests/samples/public-surface.txt"
PAGES = [ROOT / "README.md", *(page for page in (ROOT / "docs").glob("*.md") if page.stem != "architecture")]
CODE = " ".join(
    re.findall(r"```.*?```|`[^`]+`", "".join(page.read_text("utf-8") for page in PAGES), re.DOTALL)
)


def surface():
    for package in map(import_module, ("tabloop", "tabloop.models", "tabloop.agents")):
        for name in package.__all__:
            yield from describe(f"{package.__name__}.{name}", getattr(package, name))
    for tool in built_in_tools():
        names = (name + "?" * (name not in tool.schema["required"]) for name in tool.schema["properties"])
        yield f"tool {tool.name}({', '.join(names)})"
    for command in COMMANDS:
        import_module(f"tabloop.cli.commands.{command}").configure(
            parser := argparse.ArgumentParser(add_help=False)
        )
        yield from (
            f"tabloop {command} {' '.join(each.option_strings) or each.dest}" for each in parser._actions
        )


def describe(name, value):
    if isinstance(value, enum.EnumType):
        yield from (f"{name}.{member.name}" for member in value)
        return
    is_plain_error = inspect.isclass(value) and issubclass(value, Exception)
    yield name + ("" if is_plain_error else parameters(value))
    if inspect.isclass(value) and not dataclasses.is_dataclass(value):
        for member, each in inspect.getmembers(value):
            if is_documented(member, each) and (
                inspect.isfunction(each) or inspect.ismethod(each) or isinstance(each, property)
            ):
                yield f"{name}.{member}{parameters(each) if callable(each) else ''}"


def is_documented(name, member):
    """Whether the docs' code calls a method of that name, or reads such a property."""
    use = rf"\b{name}\(|`{name}`" if callable(member) else rf"\b(agent|fs|model|result)\.{name}\b"
    return not name.startswith("_") and re.search(use, CODE)


def parameters(function):
    def bare(parameter):
        simple = parameter.default is parameter.empty or isinstance(parameter.default, str | int | None)
        return parameter.replace(annotation=parameter.empty, default=parameter.default if simple else ...)

    listed = [bare(each) for each in inspect.signature(function).parameters.values() if each.name != "self"]
    return str(inspect.Signature(listed)).replace("Ellipsis", "…")


def test_the_public_surface_is_the_listed_one():
    assert sorted(surface()) == LIST.read_text("utf-8").splitlines()
