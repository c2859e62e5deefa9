"""Run twenty small goals on a real project, and report successes, model requests and tokens."""

import argparse
import asyncio
import shutil
import tempfile
import textwrap
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from bench.real_model import real_model
from bench.tasks import goals, held_out
from bench.tasks.agents import AGENTS, Attempt
from bench.tasks.goals import Goal, read_tree
from tabloop import MemoryStore
from tabloop.fs import open_file_system
from tabloop.models import get_model


@dataclass(frozen=True)
class Result:
    attempt: Attempt
    fault: str | None
    seconds: float


async def try_goal(agent: str, goal: Goal, source: Path, settings: dict[str, str], steps: int) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        # Under the same name each time: it is in the prompt, whose start the server keeps.
        folder = Path(shutil.copytree(source, Path(scratch, source.name)))
        before, started = read_tree(folder), time.monotonic()
        fs = open_file_system({"forge": "folder", "path": str(folder)}, store=MemoryStore())
        await fs.initialize()
        attempt = await AGENTS[agent](goal.text, fs, settings, steps)
        return Result(
            attempt, goal.fault(attempt.answer, before, read_tree(folder)), time.monotonic() - started
        )


async def compare(arguments: argparse.Namespace, settings: dict[str, str]) -> None:
    suite = held_out if arguments.held_out else goals
    source = suite.project()
    numbered = enumerate(suite.goals(read_tree(source)), start=1)
    chosen = [
        (n, goal) for n, goal in numbered if not arguments.only or {str(n), goal.kind} & {*arguments.only}
    ]
    rows = ["| Agent | Met | Requests | Tokens in | Tokens out | Seconds |", "|---|--:|--:|--:|--:|--:|"]
    for agent in arguments.agents:
        results = []
        for number, goal in chosen:
            results.append(result := await try_goal(agent, goal, source, settings, arguments.max_steps))
            verdict = f"MISSED, {result.fault}" if result.fault else "met"
            cost = f"{result.attempt.requests} requests, {result.seconds:.0f} s"
            print(f"{agent} {number:2} {goal.text} ({cost}): {verdict}", flush=True)
            for line in result.attempt.transcript if arguments.verbose else ():
                print("    " + textwrap.shorten(line, 400), flush=True)
        rows.append(summary(agent, results))
    print("", *rows, sep="\n")


def summary(agent: str, results: Sequence[Result]) -> str:
    met = sum(result.fault is None for result in results)
    figures = zip(
        *((r.attempt.requests, r.attempt.input, r.attempt.output, r.seconds) for r in results), strict=True
    )
    return (
        f"| {agent} | {met} of {len(results)} | {' | '.join(f'{sum(column):,.0f}' for column in figures)} |"
    )


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.tasks", description=__doc__)
    parser.add_argument("--model", help="provider:name; without it, the small model of bench.real_model")
    parser.add_argument("--base-url")
    parser.add_argument("--protocol", choices=("native", "tags"))
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=["tabloop", "smolagents"])
    parser.add_argument(
        "--only", nargs="+", metavar="GOAL", help="numbers from 1 to 20, or kinds such as edit"
    )
    parser.add_argument("--held-out", action="store_true", help="twelve other goals, on another project")
    parser.add_argument("--max-steps", type=int, default=5)
    parser.add_argument("--verbose", action="store_true", help="print each step")
    arguments = parser.parse_args(words)
    named = arguments.model and get_model(
        arguments.model, base_url=arguments.base_url, protocol=arguments.protocol
    )
    with nullcontext(named.settings) if named else real_model() as settings:
        asyncio.run(compare(arguments, settings))


if __name__ == "__main__":
    main()
