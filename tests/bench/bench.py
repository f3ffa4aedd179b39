"""Measures priorstream beside its peers, in one run, and prints the ratios."""

import argparse
import os
import platform
import re
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import columns
import embedded
import events
import lists
import partitions
import policies
import programs
import real
import recommend
import speed
import standby
import workers
from harness import Bench

BUILD = Path(__file__).resolve().parents[2] / "build"
SECTIONS: dict[str, Callable[[Bench], None]] = {
    section.__name__: section
    for section in (
        events.events,
        recommend.recommend,
        columns.columns,
        speed.replay,
        speed.threads,
        speed.logistic,
        speed.socket,
        speed.growth,
        speed.features,
        speed.python,
        embedded.engine,
        workers.kafka,
        partitions.partitions,
        standby.standby,
        programs.latency,
        programs.capacity,
        programs.disk,
        programs.solve,
        real.refit,
        real.accuracy,
        real.clicks,
        lists.lists,
        policies.coverage,
        policies.evaluate,
    )
}
ROWS = {
    "events": events.ROWS,
    "recommend": recommend.ROWS,
    "lists": lists.ROWS,
    "columns": columns.ROWS,
}
ALL_ROWS = [row for rows in ROWS.values() for row in rows]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add(
        "sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; default: all"
    )
    add("--rows", type=int, default=5_000_000, help="of the grouped stream; other sizes follow it")
    add("--repeat", type=int, default=5, help="alternating pairs of runs behind each speed ratio")
    add(
        "--only",
        action="append",
        choices=ALL_ROWS,
        help="a row of `events`, `recommend`, `lists` or `columns` to run alone; may be repeated",
    )
    add("--data", type=Path, help="a folder with the real streams; default: rebuild them with R")
    add("--logs", type=Path, help="a folder with the logs that lists.py and columns.py name")
    add("--scratch", type=Path, default=BUILD / "bench", help="for streams and data directories")
    add("--programs", type=Path, default=BUILD / "bin", help="the folder of the build to measure")
    add("--binary", type=Path, help="another priorstream to measure; default: that of --programs")
    add("--list-needs", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    if arguments.rows < 10_000 or arguments.repeat < 1:
        parser.error("--rows must be at least 10000, and --repeat at least 1")
    named = [name for name, rows in ROWS.items() if set(rows) & set(arguments.only or ())]
    if "lists" in (arguments.sections or named) and arguments.logs is None:
        parser.error("`lists` needs --logs; tests/bench/lists.py says what its folder holds")
    arguments.sections = arguments.sections or named or list(SECTIONS)
    return arguments


def needs(sections: list[str], has_data: bool) -> list[str]:
    """What ./dev has to install or build first."""
    modules = {SECTIONS[name].__module__ for name in sections}
    wanted = {
        "programs": bool({"programs", "recommend"} & modules),
        "extension": "embedded" in modules,
        "broker": bool({"partitions", "standby", "workers"} & modules),
        "r": "refit" in sections or ("real" in modules and not has_data),
        "streams": "real" in modules and not has_data,
    }
    return [need for need, is_wanted in wanted.items() if is_wanted]


def describe(bench: Bench) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    peers = f"Vowpal Wabbit {version('vowpalwabbit')} and implicit {version('implicit')}"
    print(" ".join(bench.run("--version").split()), "beside", peers)
    print(f"{processor}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    print(f"The grouped stream: {bench.rows:,} rows of 16 features, 20 a task")
    print(f"A ratio with a range is the median of {bench.repeat} alternating pairs")


def main() -> None:
    arguments = parse_arguments()
    if arguments.list_needs:
        print(*needs(arguments.sections, arguments.data is not None))
        return
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        arguments.programs,
        (arguments.binary or arguments.programs / "priorstream").resolve(),
        arguments.scratch,
        arguments.data,
        arguments.logs,
        arguments.rows,
        arguments.repeat,
        tuple(arguments.only or ALL_ROWS),
    )
    describe(bench)
    for name in arguments.sections:
        SECTIONS[name](bench)


if __name__ == "__main__":
    main()
