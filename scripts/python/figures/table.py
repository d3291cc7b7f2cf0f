"""From result files to Markdown: one table per benchmark, and one row per case."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from result_file import Filter, InputError, Record, ResultFile, case_id, select, value_text

Row = dict[str, str]

_LAYER_SHAPE = ("hidden", "intermediate", "experts", "top_k", "columns")
_PEER = "Strongest peer, us"
_FIGURES = ("Variant", "us", "Rate", "Of limit", "Best baseline, us", _PEER, "Speed-up", "Ceiling, us", "PyTorch, us")
_OVERLAP = ("Overlapped, us", "Sequential, us", "Link alone, us", "Hidden", "At most")
_SUMMING = ("Summing, us", "Not summing, us", "Gain")
_NUMBERS = ("us", "Rate", "Of limit", "Speed-up", *_OVERLAP, *_SUMMING)


@dataclass
class Case:
    source: ResultFile
    records: list[Record]


def three_digits(value: float) -> str:
    decimals = 2 - math.floor(math.log10(value * 1.0005)) if value > 0 else 0
    return f"{value:.{max(decimals, 0)}f}"


def median(record: Record) -> float:
    return float(record["time_us"]["median"])


def fastest(records: Iterable[Record]) -> Record | None:
    timed = [record for record in records if record["status"] == "ok" and record.get("speed_baseline", True)]
    return min(timed, key=median, default=None)


def rate(record: Record) -> str:
    """In the unit of the limit that binds."""
    if record.get("bus_factor"):
        return f"{three_digits(record['logical_bytes'] * record['bus_factor'] / median(record) / 1e3)} GB/s busbw"
    if record.get("bound") == "tensor":
        return f"{three_digits(record['flops'] / median(record) / 1e6)} TFLOP/s"
    moved = record.get("wire_bytes" if record.get("bound") in ("link", "network") else "hbm_bytes")
    return f"{three_digits(moved / median(record) / 1e3)} GB/s" if moved else ""


def time_and_name(record: Record | None) -> str:
    return f"{three_digits(median(record))} ({record['variant']})" if record else ""


def speed_of(record: Record) -> Row:
    share = f"{100 * record['sol_us'] / median(record):.0f}%" if record.get("sol_us") else ""
    return {"us": three_digits(median(record)), "Rate": rate(record), "Of limit": share}


def is_plugin(record: Record) -> bool:
    return "plugin" in record.get("details", {})


def faults_of(records: Iterable[Record]) -> list[str]:
    """A wrong variant is shown even where another one is right."""
    return [f"{record['variant']}: {record['status']}" for record in records if record["status"] in ("wrong", "failed")]


def overlap_of(case: Case) -> Row | None:
    """Of a case that ran only to compare the overlapped variant with the sequential one."""
    timed = {record["variant"]: record for record in case.records if record["status"] == "ok"}
    sequential = timed.pop("persistent", None) or timed.pop("sequential", None)
    overlapped = timed.pop("overlapped", None)
    link = timed.pop("all-gather", None) or timed.pop("reduce-scatter", None)
    if not overlapped or not sequential or timed or faults_of(case.records):
        return None
    times = [three_digits(median(record)) if record else "" for record in (overlapped, sequential, link)]
    shares = [
        next((f"{value:.1f}%" for key, value in overlapped.get("details", {}).items() if key.endswith(ending)), "")
        for ending in ("_hidden_percent", "_hideable_percent")
    ]
    return dict(zip(_OVERLAP, times + shares, strict=True))


def summing_of(case: Case) -> Row | None:
    """Of a case that ran only the two variants that --summing adds."""
    timed = {record["variant"]: median(record) for record in case.records if record["status"] == "ok"}
    if timed.keys() != {"fused-summing", "fused-not-summing"} or faults_of(case.records):
        return None
    one, two = timed["fused-summing"], timed["fused-not-summing"]
    return dict(zip(_SUMMING, (three_digits(one), three_digits(two), f"{two / one:.2f}x"), strict=True))


def figures_of(case: Case, peers: list[Record]) -> Row:
    kernels = [record for record in case.records if record["role"] == "kernel"]
    others = [record for record in case.records if record["role"] != "kernel"]
    ours = fastest(kernels)
    if not kernels and (only := fastest(others)):
        return {"Variant": only["variant"], **speed_of(only)}
    baselines = [record for record in others if not record.get("ceiling")]
    plugins = [record for record in baselines if is_plugin(record)]
    baseline = fastest(baselines)
    row = {
        "Best baseline, us": time_and_name(fastest(record for record in baselines if not is_plugin(record))),
        _PEER: ", ".join(filter(None, [time_and_name(fastest(plugins)), *faults_of(plugins)])),
        "Ceiling, us": time_and_name(fastest(record for record in others if record.get("ceiling"))),
        "PyTorch, us": time_and_name(fastest(peers)),
    }
    faults = faults_of(kernels)
    row["Variant"] = ", ".join([ours["variant"], *faults] if ours else faults) or "skipped"
    if ours:
        row.update(speed_of(ours))
        row["Speed-up"] = f"{three_digits(median(baseline) / median(ours))}x" if baseline else ""
    return row


def labels_of(case: Case) -> Row:
    first = case.records[0]
    labels = {"op": first["op"], **first["params"], "ranks": first["ranks"], "nodes": first.get("nodes", 1)}
    return {key: value_text(value) for key, value in (labels | {"cache": first["cache"]}).items()}


def label_columns(labels: list[Row]) -> tuple[list[str], Row]:
    """The keys that tell rows apart, and the values that all rows share."""
    keys = list(dict.fromkeys(key for row in labels for key in row))
    shared = {key: labels[0][key] for key in keys if len({row.get(key) for row in labels}) == 1}
    models = {row.get("model") for row in labels}

    def follows_from_model(key: str) -> bool:
        pairs = {(row.get("model"), row.get(key)) for row in labels}
        return key in _LAYER_SHAPE and None not in models and len(pairs) == len(models)

    return [key for key in keys if key not in shared and not follows_from_model(key)], shared


def markdown_table(columns: list[str], rows: list[Row]) -> list[str]:
    def line(cells: Iterable[str]) -> str:
        texts = (" ".join(cell.split()).replace("|", "\\|").replace("<", "&lt;") for cell in cells)
        return f"| {' | '.join(texts)} |"

    rule = line("--:" if column in _NUMBERS else "---" for column in columns)
    return [line(columns), rule, *(line(row.get(column, "") for column in columns) for row in rows)]


def code(text: object) -> str:
    return "`" + " ".join(str(text).replace("`", "'").split()) + "`"


def peer_remarks(records: list[Record]) -> list[str]:
    details = [record["details"] for record in records if is_plugin(record) and record["status"] == "ok"]
    if not details:
        return []
    notes = dict.fromkeys(part for each in details for part in each.get("plugin_note", "").split(", ") if part)
    versions = f" ({', '.join(map(code, notes))})" if notes else ""
    remarks = [
        f"Peers are plug-ins in the same run{versions}, and the speed-up is over the faster of peer and baseline."
    ]
    if any("ids" in each.get("plugin_needs", "").split() for each in details):
        remarks.append("A peer's layer starts from the router's choices, while our time includes the router.")
    return remarks


class Provenance:
    """Says where the tables of one page come from: each file once, and the hardware only where it changes."""

    def __init__(self) -> None:
        self._hardware = ""
        self._said: set[str] = set()

    def _unsaid(self, texts: list[str]) -> list[str]:
        new = [text for text in texts if text not in self._said]
        self._said.update(new)
        return new

    def lines(self, cases: list[Case], peer_files: list[ResultFile]) -> list[str]:
        sources = list({case.source.path: case.source for case in cases}.values())
        machines = (f"{s.context.get('gpu') or 'the CPU'}, CUDA {s.context.get('cuda', 'unknown')}" for s in sources)
        hardware = f"Medians on {'; '.join(dict.fromkeys(machines))}."
        remarks = ["A row shows our fastest variant, where one ran; the limit is the speed of light."]
        if any(record.get("transport") == "shared-gpu" for case in cases for record in case.records):
            remarks.append("Where there are several ranks they shared one GPU, so their times say nothing of NVLink.")
        remarks += peer_remarks([record for case in cases for record in case.records])
        sentences = ([hardware] if hardware != self._hardware else []) + self._unsaid(remarks)
        self._hardware = hardware
        files = self._unsaid([command_line(source) for source in sources + peer_files])
        return ([" ".join(sentences), ""] if sentences else []) + ([*files, ""] if files else [])


def command_line(source: ResultFile) -> str:
    ranks = source.context.get("ranks", 1)
    launcher = f"mpirun -n {ranks} " if ranks != 1 and "torch" not in source.context else ""
    if re.search(r"--plugin[ =]\S+\.py\b", source.context.get("command", "")):
        launcher += "python -m "
    version = f" (PyTorch {source.context['torch']})" if "torch" in source.context else ""
    return f"- {code(source.path.name)}: {code(launcher + source.context.get('command', ''))}{version}"


def selected_cases(files: list[ResultFile], wanted: Filter) -> list[Case]:
    chosen = {id(record) for record in select([record for file in files for record in file.records], wanted)}
    cases: dict[tuple[str, str], Case] = {}
    for file in files:
        for record in file.records:
            if id(record) in chosen:
                cases.setdefault((file.path.name, case_id(record)), Case(file, [])).records.append(record)
    if not cases:
        raise InputError("the filter selects no record")
    return list(cases.values())


def render(files: list[ResultFile], peer_files: list[ResultFile], wanted: Filter, provenance: Provenance) -> list[str]:
    """The lines end with an empty one."""
    cases = selected_cases(files, wanted)
    peers: dict[tuple[str, str], list[Record]] = {}
    for record in (record for file in peer_files for record in file.records):
        peers.setdefault((case_id(record), record["cache"]), []).append(record)

    lines: list[str] = []
    shown_peers: set[int] = set()
    for benchmark in dict.fromkeys(case.records[0]["benchmark"] for case in cases):
        own = [case for case in cases if case.records[0]["benchmark"] == benchmark]
        rows = [labels_of(case) for case in own]
        columns, shared = label_columns(rows)
        for row, case in zip(rows, own, strict=True):
            beside = peers.get((case_id(case.records[0]), case.records[0]["cache"]), [])
            shown_peers.update(map(id, beside))
            row.update(overlap_of(case) or summing_of(case) or figures_of(case, beside))
        columns += [column for column in _FIGURES + _OVERLAP + _SUMMING if any(row.get(column) for row in rows)]
        facts = ", ".join(code(f"{key}={value}") for key, value in shared.items() if (key, value) != ("nodes", "1"))
        lines += [f"{code(benchmark)}{' with ' if facts else ''}{facts}:", "", *markdown_table(columns, rows), ""]
    used = [file for file in peer_files if shown_peers.intersection(map(id, file.records))]
    return lines + provenance.lines(cases, used)
