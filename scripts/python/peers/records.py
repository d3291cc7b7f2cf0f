"""The records and the file that peers writes. Nothing here needs PyTorch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from result_file import SCHEMA_VERSION, InputError, Record, case_id, read_result_file

WRONG_RESULT = 3  # the exit codes, as in moebench
FAILURE = 4
LONGEST_SECONDS = 86400  # that moebench takes in a flag

_OF_THE_CASE = ("benchmark", "op", "params", "ranks", "nodes", "device", "transport", "cache")
_COSTS = ("flops", "hbm_bytes", "wire_bytes", "logical_bytes", "bus_factor", "sol_us", "bound")
_MEASURED = (
    *("launch", "cache", "status", "reason", "max_error", "details"),
    *("time_us", "samples_us", "rank_time_us", "calls_per_sample"),
    *("launches_per_call", "launches_in_series", "launch_us"),
)


@dataclass
class Method:
    samples: int = 20
    warmup: int = 2
    budget: float = 1
    seed: int = 1
    variants: list[str] | None = None

    def flags(self) -> list[str]:
        budget = min(self.budget, LONGEST_SECONDS)
        return ["-n", str(self.samples), "-w", str(self.warmup), "--budget", str(budget), "--seed", str(self.seed)]


def peer_record(ours: Record, variant: str, reason: str | None, status: str = "skipped") -> Record:
    eager = ours["device"] == "cpu" or ours["params"].get("launch") == "eager"
    return {
        "id": f"{case_id(ours)}/{variant}",
        **{key: ours[key] for key in _OF_THE_CASE + _COSTS if key in ours},
        "variant": variant,
        "role": "baseline",
        "launch": "eager" if eager else "graph",
        "status": status,
        "reason": reason,
        "max_error": 0,
        "details": {},
    }


def measured_records(ours: Record, made: list[Record]) -> list[Record]:
    """The plug-in's records under our case's id. A dry run assumes a GPU a rank, and this host may have fewer."""
    shared = made[0]["transport"] == "shared-gpu"
    if ours["transport"] == "shared-gpu" and not shared:
        return [peer_record(ours, "torch", "moebench's ranks shared a GPU; show only one with CUDA_VISIBLE_DEVICES")]
    if shared and ours["transport"] != "shared-gpu":
        ours = ours | {"transport": "shared-gpu", "sol_us": 0, "bound": "none"}
    return [
        peer_record(ours, record["variant"], None) | {key: record[key] for key in _MEASURED if key in record}
        for record in made
    ]


def result_text(context: dict[str, Any], records: list[Record], incomplete_reason: str | None) -> str:
    head = {
        "schema_version": SCHEMA_VERSION,
        "complete": incomplete_reason is None,
        "incomplete_reason": incomplete_reason,
        "context": context,
    }
    lines = ",\n  ".join(json.dumps(record, separators=(",", ":")) for record in records)
    return json.dumps(head, indent=1).removesuffix("\n}") + f',\n "results": [\n  {lines}\n ]\n}}\n'


def may_hold_times(path: Path) -> bool:
    try:
        return any(record.get("time_us") for record in read_result_file(path).records)
    except InputError:  # damaged, or too new to read
        return path.stat().st_size > 0


class Output:
    """A result file that is replaced atomically as cases finish, so that a killed run keeps its rows."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.partial = self.path.with_name(f".{self.path.name}.partial")
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"cannot write {path}: it is not a regular file")
        try:
            self.partial.touch()
            self.partial.unlink()
            self.held_times = self.path.exists() and may_hold_times(self.path)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error

    def keeps_its_times(self, records: list[Record]) -> bool:
        return self.held_times and all(record["status"] == "skipped" for record in records)

    def write(self, context: dict[str, Any], records: list[Record], incomplete_reason: str | None) -> None:
        if not records or self.keeps_its_times(records):
            return
        self.partial.write_text(result_text(context, records, incomplete_reason), encoding="utf-8")
        self.partial.replace(self.path)
