"""Times PyTorch on the cases of moebench result files, as a plug-in of moebench, and writes the same format.

Give it what moebench measured (or listed with --dry-run); it starts the ranks of each case itself, on this host.

    build/moebench gather-scatter --tokens 128,8K --json ours.json
    scripts/peers ours.json --json peers.json
    build/moebench report ours.json peers.json -o report.html
"""

import argparse
import datetime
import importlib.metadata
import importlib.util
import shlex
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from peers.cases import OPS, VARIANTS
from peers.jobs import BUILD, run_cases
from peers.records import FAILURE, WRONG_RESULT, Method, Output, result_text
from result_file import BAD_INPUT, InputError, Record, case_id, parse_filter, read_result_file, select


def bounded(kind: Callable[[str], float], least: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= 1e6:
            raise argparse.ArgumentTypeError(f"{text} is not between {least:g} and 1000000")
        return kind(text)

    return number


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="RESULTS.json")
    add("--only", nargs="+", action="extend", default=[], metavar="KEY=LIST", help="such as op=gather tokens=128,2048")
    add("--variant", type=lambda text: text.split(","), metavar="LIST", help=", ".join(VARIANTS))
    add("--json", metavar="FILE", help="- is standard output, and the table then goes to standard error")
    add("-n", "--iters", type=bounded(int, 1), default=Method.samples, metavar="N", help="the most samples a variant")
    add("-w", "--warmup", type=bounded(int, 0), default=Method.warmup, metavar="N", help="samples to discard first")
    add("--budget", type=bounded(float, 0.001), default=Method.budget, metavar="SECONDS", help="of sampling a case")
    add("--seed", type=bounded(int, 0), default=Method.seed, metavar="N")
    add("--timeout", type=bounded(float, 0.1), default=300, metavar="SECONDS", help="for a step, such as compiling")
    options = parser.parse_args()
    for name in set(options.variant or ()) - set(VARIANTS):
        parser.error(f"there is no variant '{name}'; the variants are {', '.join(VARIANTS)}")
    if options.json and Path(options.json).resolve() in [path.resolve() for path in options.files]:
        parser.error(f"--json would overwrite the input {options.json}")
    return options


def best_per_case(records: list[Record]) -> list[Record]:
    """One record of each case: that of the fastest kernel, where one was timed."""

    def order(record: Record) -> tuple[bool, float]:
        return record["role"] != "kernel", record["time_us"]["median"] if record["status"] == "ok" else float("inf")

    cases: dict[str, list[Record]] = {}
    for record in records:
        cases.setdefault(case_id(record), []).append(record)
    return [min(variants, key=order) for variants in cases.values()]


def print_case(ours: Record, records: list[Record], progress: str, table: TextIO) -> None:
    print(f"{progress} {case_id(ours)}", file=table)
    for record in records:
        text = f"{record['status']}: {record['reason']}"
        if record["status"] == "ok":
            text = f"{record['time_us']['median']:10.2f} us"
            if ours["status"] == "ok":
                ratio = record["time_us"]["median"] / ours["time_us"]["median"]
                text += f"  {ratio:6.2f} times the time of moebench's {ours['variant']}"
        print(f"  {record['variant']:<20}{text}", file=table, flush=True)


def exit_code(records: list[Record]) -> int:
    statuses = {record["status"] for record in records}
    if "wrong" in statuses:
        return WRONG_RESULT
    return 0 if "ok" in statuses and "failed" not in statuses else FAILURE


def make_context(theirs: dict[str, Any], seed: int) -> dict[str, Any]:
    return {key: theirs[key] for key in ("moebench", "commit", "ceilings", "method_version") if key in theirs} | {
        "date": datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "command": shlex.join(["scripts/peers", *sys.argv[1:]]),
        "seed": seed,
        "torch": importlib.metadata.version("torch"),
    }


def run(options: argparse.Namespace) -> int:
    files = [read_result_file(path) for path in options.files]
    chosen = select([record for file in files for record in file.records], parse_filter(options.only))
    output = Output(Path(options.json)) if options.json not in (None, "-") else None
    if not importlib.util.find_spec("torch"):
        print(f"peers: {sys.executable} has no PyTorch; version 2.8 or later is needed", file=sys.stderr)
        return FAILURE
    cases = [record for record in best_per_case(chosen) if record["op"] in OPS]
    if not cases:
        raise InputError(f"no case is selected whose operator has a peer: {', '.join(OPS)}")
    if not (BUILD / "libmoebench_program.so").is_file():
        print(f"peers: {BUILD} has no libmoebench_program.so; build moebench, or set MOEBENCH_BUILD", file=sys.stderr)
        return FAILURE
    method = Method(options.iters, options.warmup, options.budget, options.seed, options.variant)
    context = make_context(files[0].context, options.seed)
    table = sys.stderr if options.json == "-" else sys.stdout
    records: list[Record] = []
    incomplete: str | None = None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for number, finished in enumerate(run_cases(cases, method, options.timeout), 1):
            context |= finished.facts
            records += finished.records
            print_case(finished.case, finished.records, f"[{number}/{len(cases)}]", table)
            if output:
                output.write(context, records, "the run did not end")
    except KeyboardInterrupt:
        incomplete = "interrupted"
    if any(record["status"] == "failed" for record in records):
        incomplete = incomplete or "a case failed"
    if output and output.keeps_its_times(records):
        print(f"peers: nothing was written to {options.json}, which may hold an earlier run's times", file=sys.stderr)
    elif output:
        output.write(context, records, incomplete)
    elif options.json == "-":
        print(result_text(context, records, incomplete), end="")
    return exit_code(records) or (FAILURE if incomplete else 0)


def main() -> int:
    try:
        return run(parse_options())
    except InputError as error:
        print(f"peers: {error}", file=sys.stderr)
        return BAD_INPUT
