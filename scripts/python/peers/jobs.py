"""Runs cases as suites of `python -m moebench` with PyTorch's plug-in. A hang or a crash ends no more than one case."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from peers.cases import COLLECTIVES, flags_of, layer_file, variants_for, why_unsupported
from peers.records import LONGEST_SECONDS, WRONG_RESULT, Method, measured_records, peer_record
from result_file import Record, case_id, read_result_file

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("MOEBENCH_BUILD") or ROOT / "build").absolute()

_POLL_SECONDS = 0.5
_MOST_RUNS = 10_000  # of a suite
_DEFAULT_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",  # as moebench's CPU variants
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool of compilers would start up during the timing
    "TORCH_SYMM_MEM_ALLOW_OVERLAPPING_DEVICES": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
}
_MPIRUN = ("bash", "-c", '. "$0" && allow_local_ranks && exec mpirun "$@"', str(ROOT / "scripts/lib/launch.sh"))


@dataclass
class Finished:
    case: Record  # one of moebench's records of it
    records: list[Record]
    facts: dict[str, Any]  # for the file's context


def chosen_variants(case: Record, method: Method) -> list[str]:
    return [name for name in variants_for(case) if method.variants is None or name in method.variants]


def write_suite(cases: list[Record], method: Method, folder: Path) -> None:
    """One run for each case. Its layer has a name of its own, so that moebench takes no two for the same."""
    runs = []
    for number, case in enumerate(cases):
        runs.append([case["benchmark"], *flags_of(case), *method.flags()])
        runs[-1] += ["--variant", ",".join(chosen_variants(case, method))]
        if case["op"] not in COLLECTIVES:
            (folder / f"{number}.json").write_text(json.dumps(layer_file(case)))
            runs[-1] += ["--model", f"{number}.json"]
    (folder / "suite.json").write_text(json.dumps(runs))


def start(case: Record, timeout: float, folder: Path) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "moebench", "suite", "suite.json", "--json", "out.json"]
    command += ["--plugin", str(Path(__file__).with_name("plugin.py")), "--device", case["device"]]
    command += ["--timeout", str(min(timeout, LONGEST_SECONDS))]
    if case["ranks"] > 1:
        command = [*_MPIRUN, "-n", str(case["ranks"]), *command]
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    paths = [ROOT / "python", ROOT / "scripts/python", *(Path(path).absolute() for path in inherited if path)]
    own = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "MOEBENCH_BUILD": str(BUILD)}
    environment = _DEFAULT_ENVIRONMENT | os.environ | own | {"PEERS_STORE": (folder / "store").as_uri()}
    with (folder / "errors").open("wb") as errors:
        return subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors
        )


def read_finished(cases: list[Record], path: Path) -> list[Finished]:
    if not path.exists():
        return []
    file = read_result_file(path)
    facts: Record = {key: file.context[key] for key in ("method_version", "gpu", "cuda") if key in file.context}
    for note in {record["details"].get("plugin_note") for record in file.records} - {None}:
        facts["torch"] = note.removeprefix("PyTorch ")  # with the CUDA that it was built for
    made = (list(records) for _, records in itertools.groupby(file.records, case_id))
    return [Finished(case, measured_records(case, records), facts) for case, records in zip(cases, made, strict=False)]


def run_job(cases: list[Record], method: Method, timeout: float) -> Iterator[Finished]:
    """Yields the first so many cases. All have the same ranks and device."""
    with tempfile.TemporaryDirectory() as name:
        folder, done = Path(name), 0
        write_suite(cases, method, folder)
        process = start(cases[0], timeout, folder)
        try:
            while process.returncode is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
                for finished in read_finished(cases, folder / "out.json")[done:]:
                    done += 1
                    yield finished
        finally:
            process.terminate()
            process.wait()
        errors = (folder / "errors").read_text(errors="replace")
        if process.returncode not in (0, WRONG_RESULT) and (done < len(cases) or "Traceback" in errors):
            print(errors, end="", file=sys.stderr)


def next_job(cases: list[Record]) -> list[Record]:
    """Collectives of several models can be the same run, which moebench would make only once."""
    runs = set()
    for number, case in enumerate(cases[:_MOST_RUNS]):
        run = (case["op"], *flags_of(case))
        if case["op"] in COLLECTIVES and run in runs:
            return cases[:number]
        runs.add(run)
    return cases[:_MOST_RUNS]


def run_group(left: list[Record], method: Method, timeout: float) -> Iterator[Finished]:
    """A job that crashes may not have written its last cases, so only a case that crashes alone is at fault."""
    alone = False
    while left:
        job = left[:1] if alone else next_job(left)
        done = 0
        for finished in run_job(job, method, timeout):
            done += 1
            yield finished
        if done == 0 and len(job) == 1:
            yield Finished(job[0], [peer_record(job[0], "torch", "a rank ended with an error", "failed")], {})
            done = 1
        left, alone = left[done:], done == 0


def run_cases(cases: list[Record], method: Method, timeout: float) -> Iterator[Finished]:
    groups: dict[tuple[int, str], list[Record]] = {}
    for case in cases:
        if reason := why_unsupported(case):
            yield Finished(case, [peer_record(case, "torch", reason)], {})
        elif not chosen_variants(case, method):
            yield Finished(case, [], {})
        else:
            groups.setdefault((case["ranks"], case["device"]), []).append(case)
    for group in groups.values():
        yield from run_group(group, method, timeout)
