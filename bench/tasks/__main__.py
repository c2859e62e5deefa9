"""Run twenty small goals on a real project, and report successes, model requests and tokens."""

import argparse
import asyncio
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from bench.real_model import MODELS, real_model
from bench.tasks import held_out, tuning
from bench.tasks.goals import Goal, Tree, read_tree
from tabloop import AgentLoopGitHub, MemoryStore, TabloopError
from tabloop.fs.branch import all_read
from tabloop.models import get_model
from tabloop.models.base import Model
from tests.core.workspace import contents, workspace


@dataclass(frozen=True)
class Result:
    fault: str | None
    requests: int
    input: int
    output: int
    transcript: Sequence[str]


async def try_goal(goal: Goal, before: Tree, model: Model, steps: int) -> Result:
    """With every built-in tool, as `tabloop run` offers them. Nobody is there to approve running code."""
    fs = workspace(before)
    await fs.initialize()
    agent = AgentLoopGitHub(goal.text, fs=fs, model=model, max_iterations=steps, store=MemoryStore())
    try:
        answer = await agent.run()
    except TabloopError as error:
        answer = f"Error: {error}"
    fault = goal.fault(answer, before, all_read(await contents(fs)))
    requests = sum(
        event.type in ("model_reply", "compaction") or event.data.get("kind") == "retry"
        for event in agent.log
    )
    return Result(fault, requests, agent.totals["input"], agent.totals["output"], list(transcript(agent)))


def transcript(agent: AgentLoopGitHub) -> Iterator[str]:
    for event in agent.log:
        data = event.data
        if event.type == "model_reply":
            calls = (f"{call['name']}({call['params']})" for call in data["calls"])
            yield " ".join(filter(None, [data["thought"], data["text"], *calls]))
        elif event.type in ("tool_result", "notice"):
            yield f"-> {data.get('content') or data.get('text')}"


async def report(arguments: argparse.Namespace, settings: dict[str, str]) -> None:
    suite = tuning if arguments.tuning else held_out
    tree, results = read_tree(suite.project()), []
    name, options = settings["model"], {key: value for key, value in settings.items() if key != "model"}
    for number, goal in enumerate(suite.goals(tree), start=1):
        if arguments.only and not {str(number), goal.kind} & {*arguments.only}:
            continue
        results.append(result := await try_goal(goal, tree, get_model(name, **options), arguments.max_steps))
        verdict = f"MISSED, {result.fault}" if result.fault else "met"
        print(f"{number:2} {goal.text} ({result.requests} requests): {verdict}", flush=True)
        for line in result.transcript if arguments.verbose else ():
            print("    " + textwrap.shorten(line, 400), flush=True)
    print("", "| Met | Requests | Tokens in | Tokens out |", "|--:|--:|--:|--:|", summary(results), sep="\n")


def summary(results: Sequence[Result]) -> str:
    met = sum(result.fault is None for result in results)
    figures = zip(*((each.requests, each.input, each.output) for each in results), strict=True)
    return f"| {met} of {len(results)} | {' | '.join(f'{sum(column):,}' for column in figures)} |"


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.tasks", description=__doc__)
    parser.add_argument("--model", default="smollm2", help=f"provider:name, or one of: {', '.join(MODELS)}")
    parser.add_argument("--base-url")
    parser.add_argument("--protocol", choices=("native", "tags"))
    parser.add_argument(
        "--only", nargs="+", metavar="GOAL", help="numbers from 1 to 20, or kinds such as edit"
    )
    parser.add_argument("--tuning", action="store_true", help="the other twenty, on which prompts are tuned")
    parser.add_argument("--max-steps", type=int, default=5)
    parser.add_argument("--verbose", action="store_true", help="print each step")
    arguments = parser.parse_args(words)
    named = {"model": arguments.model, "base_url": arguments.base_url, "protocol": arguments.protocol}
    with real_model(arguments.model) if arguments.model in MODELS else nullcontext(named) as settings:
        asyncio.run(report(arguments, settings))


if __name__ == "__main__":
    main()
