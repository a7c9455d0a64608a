import argparse
import importlib
import os
import platform
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from benchmarks.support.harness import Bench, Growth, Row

FOLDER = Path(__file__).parent
NAMES = sorted(path.stem for path in FOLDER.glob("[a-z]*.py"))


def rows_of(name: str, bench: Bench) -> Iterator[Row | Growth]:
    """One that fails counts as a missed target, so that the figures of the others are not lost."""
    try:
        yield from importlib.import_module(f"benchmarks.{name}").run(bench)
    except Exception:
        traceback.print_exc()
        yield Row(f"`{name}`", "failed", "runs to its end", is_met=False)
    else:
        bench.remove_projects()  # Together they would take tens of gigabytes.


def main() -> int:
    parser = argparse.ArgumentParser(description="Runs benchmarks, and exits with 1 if a target is missed.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; by default all")
    parser.add_argument("--workloads", type=Path, required=True, help="the folder with make.py")
    parser.add_argument("--folder", type=Path, default=Path(os.environ.get("BENCH_FOLDER", FOLDER.parent / ".bench")))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark {', '.join(unknown)}")
    if not (arguments.workloads / "make.py").is_file():
        parser.error(f"{arguments.workloads} has no make.py")
    bench = Bench(arguments.workloads.resolve(), arguments.folder.resolve(), arguments.repeats)
    print(
        f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}, medians of {bench.repeats}\n"
    )
    print("| Measure | Result | Target |\n|---|---|---|", flush=True)
    all_met, growths = True, []
    for name in arguments.names or NAMES:
        for row in rows_of(name, bench):
            if isinstance(row, Growth):
                growths.append(row)
                continue
            print(f"| {row.measure} | {row.result} | {row.target}{'' if row.is_met else ' **MISSED**'} |", flush=True)
            all_met &= row.is_met
    print("\n| Job | Size | At that size | At ten times it | Time | Memory |\n|---|---|---|---|---|---|")
    for growth in sorted(growths, key=lambda growth: -max(growth.ratios)):
        time, memory = growth.ratios
        size = f"{growth.size:,} {growth.unit}"
        print(f"| {growth.measure} | {size} | {growth.smaller} | {growth.larger} | {time:.1f}× | {memory:.1f}× |")
    return 0 if all_met else 1


sys.exit(main())
