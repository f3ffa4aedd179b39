"""The sections that run this folder's C++ programs."""

import json
import tempfile
from typing import Any

from harness import Bench, compare, heading, line, output_of, verdict


def latency(bench: Bench) -> None:
    seconds = max(bench.rows // 500_000, 1)
    with tempfile.TemporaryDirectory(dir=bench.scratch) as directory:
        result = json.loads(output_of(bench.programs / "server_latency", directory, seconds))
    heading("Rank of 100 x 32, beside durable writes", against="a bare echo")
    rates = [f"{result[f'{kind}_observes_per_second']:,.0f}" for kind in ("paced", "peak")]
    line(f"writes a second: {rates[0]}, of a peak of {rates[1]}")
    compare("p50", result["rank_p50_us"], result["echo_p50_us"], "{:,.0f} us")
    compare("p99", result["rank_p99_us"], result["echo_p99_us"], "{:,.0f} us", at_most=10)
    slowest = result["slowest_observe_ms"]
    target = verdict("< 100 ms", slowest < 100)
    line("the slowest Observe after 1,000 tasks", f"{slowest:.1f} ms", target=target)


def solve(bench: Bench) -> None:
    output = output_of(bench.programs / "solve_bench", "--benchmark_format=json")
    runs: list[dict[str, Any]] = json.loads(output)["benchmarks"]
    (peak,) = (run["flops"] for run in runs if run["name"] == "Peak")
    heading("the task solve", against="the core's peak")
    for run in runs:
        work = f"{run['name']}: {run['cpu_time']:,.2f} {run['time_unit']}"
        if "flops" in run and run["name"] != "Peak":
            compare(work, run["flops"] / 1e9, peak / 1e9, "{:.1f} GFLOP/s")
        elif run["name"] != "Peak":
            line(work)
