"""Draws when the kernels and the copies of one call of ag-gemm or gemm-rs ran, as PyTorch's profiler saw them.

    scripts/timeline picture.svg gemm-rs --model td-dummy --shard-of 2 --link host

It runs the case's variants with and without the overlap, on one rank. It needs a GPU, PyTorch, matplotlib, and the
moebench package as Python plug-ins do.
"""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

VARIANTS = {"ag-gemm": ("persistent", "overlapped"), "gemm-rs": ("sequential", "overlapped")}
# The first lane whose text is in an event's name gets it. Kernels that only wait for a flag are left out.
LANES = {
    "_gemm": "GEMM",
    "weighted_sum": "sums",
    "Memcpy HtoD": "copies from the host",
    "Memcpy DtoH": "copies to the host",
}


@dataclass(frozen=True)
class Span:
    lane: str
    start_us: float
    length_us: float


def last_call(events: list[dict[str, Any]]) -> list[Span]:
    """Of the last graph that holds a GEMM. The events of one graph share the number of its launch."""
    launches: dict[int, list[Span]] = defaultdict(list)
    for event in events:
        lane = next((lane for text, lane in LANES.items() if text in event.get("name", "")), None)
        if lane is not None and event.get("cat") in ("kernel", "gpu_memcpy"):
            launches[event["args"]["correlation"]].append(Span(lane, event["ts"], event["dur"]))
    calls = [spans for _, spans in sorted(launches.items()) if len({span.lane for span in spans} - {"sums"}) > 1]
    if not calls:
        sys.exit("timeline: no graph ran both a GEMM and copies; give --shard-of and --link host")
    origin = min(span.start_us for span in calls[-1])
    return [Span(span.lane, span.start_us - origin, span.length_us) for span in calls[-1]]


def trace(words: list[str]) -> list[dict[str, Any]]:
    import torch

    from moebench.__main__ import run

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        status = run(words)
    if status != 0:
        sys.exit(status)
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        profiler.export_chrome_trace(file.name)
        events: list[dict[str, Any]] = json.loads(Path(file.name).read_bytes())["traceEvents"]
    return events


def draw(calls: dict[str, list[Span]], picture: Path) -> None:
    import matplotlib.pyplot as plt

    lanes = [lane for lane in LANES.values() if any(span.lane == lane for spans in calls.values() for span in spans)]
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(len(calls), sharex=True, figsize=(9, 2 + 0.5 * len(lanes)), layout="constrained")
    for plot, (variant, spans) in zip(axes, calls.items(), strict=True):
        for row, lane in enumerate(lanes):
            bars = [(span.start_us, span.length_us) for span in spans if span.lane == lane]
            plot.broken_barh(bars, (row - 0.4, 0.8), color=f"C{row}", edgecolor="white", linewidth=0.5)
        plot.set(yticks=range(len(lanes)), yticklabels=lanes, ylim=(len(lanes) - 0.4, -0.6))
        plot.set_title(variant, loc="left")
    axes[-1].set(xlabel="microseconds", xlim=(0, None))
    figure.savefig(picture, metadata={"Date": None, "Creator": None} if picture.suffix == ".svg" else None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("picture", type=Path, help="the file to write, in a format that matplotlib knows")
    parser.add_argument("benchmark", choices=VARIANTS)
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="the benchmark's own, for one case")
    args = parser.parse_args()
    words = [args.benchmark, *args.flags, "--iters", "3", "--variant"]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # a process can start MPI only once
        calls = {name: last_call(pool.submit(trace, [*words, name]).result()) for name in VARIANTS[args.benchmark]}
    draw(calls, args.picture)
    return 0
