"""Real suites in the tab and natively, compared test by test: `python -m bench.reach [pypi|npm] [NAME…]`."""

import argparse
import importlib
from functools import partial

from bench.reach import SuiteComparison, SuiteRun, table

REGISTRIES = ("pypi", "npm")


def measure(registry: str, names: list[str], *, again: bool) -> None:
    suites = importlib.import_module(f"bench.reach.{registry}")
    comparisons = []
    for name in names or suites.PACKAGES:
        native = SuiteRun.kept(f"{registry}-{name}-native", partial(suites.natively, name), again=False)
        tab = SuiteRun.kept(f"{registry}-{name}-tab", partial(suites.in_tab, name), again=again)
        comparison = SuiteComparison(name, native, tab)
        comparisons.append(comparison)
        print(f"{name}: {comparison.share:.1%}, in {tab.seconds:.0f} s against {native.seconds:.0f} s")
        for cause, count in comparison.causes().most_common(8):
            print(f"  {count:5} {cause}", flush=True)
    print(f"\n{table(comparisons, suites.TARGET)}\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.reach", description=__doc__)
    parser.add_argument("registry", nargs="?", choices=REGISTRIES)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--kept", action="store_true", help="reuse the tab's results, as native ones are")
    args = parser.parse_args()
    for registry in [args.registry] if args.registry else REGISTRIES:
        measure(registry, args.names, again=not args.kept)


if __name__ == "__main__":
    main()
