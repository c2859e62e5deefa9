"""Print every figure beside its baseline from the same run, and draw a chart. Use an idle machine."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from bench import boot, follow_up, main_thread, overhead, review, sandbox, tab, tracker, traffic
from bench.chart import chart
from bench.report import table
from tests.support import CACHE

GROUPS = {
    group.__name__: group
    for group in (
        *(boot.return_visit, boot.first_visit, boot.first_visit_on_a_slow_line, boot.peers, boot.download),
        *(overhead.loop_on_cpython, overhead.loop_in_the_tab, overhead.prompt_tokens),
        *(sandbox.warm_commands, sandbox.vitest_again, sandbox.sandbox_memory),
        *(traffic.request_counts, traffic.reading_every_file, follow_up.sending_a_follow_up),
        *(
            tab.search_and_memory,
            tab.search_and_memory_tenfold,
            main_thread.longest_tasks,
            main_thread.longest_tasks_tenfold,
            review.changes_panel,
            tracker.tracker_changes,
        ),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=GROUPS, default=GROUPS, metavar="GROUP", help="%(choices)s"
    )
    parser.add_argument("--chart", type=Path, default=CACHE / "bench.svg", help="default: .cache/bench.svg")
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_CONFIG_HOME=home, XDG_DATA_HOME=home, PYDANTIC_AI_NO_BANNER="1")
        for name in arguments.only:
            print(f"Measuring {name} ...", file=sys.stderr, flush=True)
            rows += (measured := GROUPS[name]())
            print(table(measured), file=sys.stderr, flush=True)
    arguments.chart.write_text(chart(rows), "utf-8")
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n\n{table(rows)}"
    )


if __name__ == "__main__":
    main()
