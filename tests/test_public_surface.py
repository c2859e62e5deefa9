"""What users write programs against. A line may be added to the list; none may change or go."""

import argparse
import dataclasses
import enum
import inspect
from importlib import import_module

from tabloop import AgentLoopGitHub, MemoryStore
from tabloop.cli import COMMANDS
from tests.core.workspace import workspace
from tests.support import ROOT

LIST = ROOT / "tests/samples/public-surface.txt"


def surface():
    for package in map(import_module, ("tabloop", "tabloop.models", "tabloop.agents")):
        for name in package.__all__:
            yield from describe(f"{package.__name__}.{name}", getattr(package, name))
    agent = AgentLoopGitHub("Any goal", fs=workspace(), store=MemoryStore())
    for tool in agent._tools_for(agent.fs):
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
            if not member.startswith("_") and (inspect.isfunction(each) or isinstance(each, property)):
                yield f"{name}.{member}{parameters(each) if callable(each) else ''}"


def parameters(function):
    def bare(parameter):
        simple = parameter.default is parameter.empty or isinstance(parameter.default, str | int | None)
        return parameter.replace(annotation=parameter.empty, default=parameter.default if simple else ...)

    listed = [bare(each) for each in inspect.signature(function).parameters.values() if each.name != "self"]
    return str(inspect.Signature(listed)).replace("Ellipsis", "…")


def test_the_public_surface_is_the_listed_one():
    assert sorted(surface()) == LIST.read_text("utf-8").splitlines()
