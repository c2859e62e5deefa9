"""Run twenty small goals on a real project, and report successes, model requests and tokens."""

import argparse
import asyncio
import textwrap
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from bench.real_model import real_model
from bench.tasks import held_out, tuning
from bench.tasks.agents import AGENTS, Attempt
from bench.tasks.goals import Goal, Tree, read_tree
from tabloop.fs.branch import all_read
from tabloop.models import get_model
from tests.core.workspace import contents, workspace


@dataclass(frozen=True)
class Result:
    attempt: Attempt
    fault: str | None
    seconds: float


async def try_goal(agent: str, goal: Goal, before: Tree, settings: dict[str, str], steps: int) -> Result:
    fs, started = workspace(before), time.monotonic()
    await fs.initialize()
    attempt = await AGENTS[agent](goal.text, fs, settings, steps)
    after = all_read(await contents(fs))
    return Result(attempt, goal.fault(attempt.answer, before, after), time.monotonic() - started)


async def compare(arguments: argparse.Namespace, settings: dict[str, str]) -> None:
    suite = tuning if arguments.tuning else held_out
    tree = read_tree(suite.project())
    numbered = enumerate(suite.goals(tree), start=1)
    chosen = [
        (n, goal) for n, goal in numbered if not arguments.only or {str(n), goal.kind} & {*arguments.only}
    ]
    rows = ["| Agent | Met | Requests | Tokens in | Tokens out | Seconds |", "|---|--:|--:|--:|--:|--:|"]
    for agent in arguments.agents:
        results = []
        for number, goal in chosen:
            results.append(result := await try_goal(agent, goal, tree, settings, arguments.max_steps))
            verdict = f"MISSED, {result.fault}" if result.fault else "met"
            used = result.attempt
            cost = f"{used.requests} requests, {used.input}+{used.output} tokens, {result.seconds:.0f} s"
            print(f"{agent} {number:2} {goal.text} ({cost}): {verdict}", flush=True)
            for line in used.transcript if arguments.verbose else ():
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
    parser.add_argument("--tuning", action="store_true", help="the other twenty, on which prompts are tuned")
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
