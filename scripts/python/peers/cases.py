"""From one of moebench's records back to the run that makes its case, and which peers can take it."""

import math
from typing import Any

from result_file import Record

COLLECTIVES = ("allreduce", "reduce_scatter")
OPS = (
    *("gather", "scatter_add", "scatter_add_dense", "gather_scale", "gather_scale_quant"),
    *("index_shuffling", "combine_shuffling", "split_shuffling"),
    *COLLECTIVES,
    *("ag_gemm", "layer"),
)
VARIANTS = (
    "torch-eager",
    "torch-compile",
    "torch-one-shot",
    "torch-one-shot-copy",
    "torch-two-shot",
    "torch-symm",
    "torch-gloo",
)

_SHAPE = ("hidden", "intermediate", "experts", "top_k")
_OF_OUR_KERNELS = ("tactic", "autotune", "path")
_ROUTER_KEYS = {
    "router": "kind",
    "renormalize": "renormalize",
    "groups": "groups",
    "top_groups": "top_groups",
    "router_scale": "scale",
}


def why_no_collective(record: Record) -> str | None:
    params = record["params"]
    if record["ranks"] == 1:
        return "PyTorch's collectives need several ranks"
    if params.get("bias"):
        return "PyTorch's collectives add no bias"
    size = params.get("elements", 0) * (4 if params.get("dtype") == "fp32" else 2)
    if record["device"] == "gpu" and (params.get("dtype") == "fp16" or size % (16 * record["ranks"])):
        return "PyTorch's symmetric memory is run on bf16 and fp32, in multiples of 16 bytes a rank"
    return None


def why_no_grouped_mm(record: Record) -> str | None:
    params = record["params"]
    if record["ranks"] > 1 or params.get("parallel") == "ep" or "link" in params:
        return "peers runs the experts on one rank, or one tensor-parallel share of them"
    if params.get("as_shipped"):
        return "peers runs the routed experts alone"
    width = math.ceil(params.get("columns", params.get("intermediate", 0)) / params.get("shard_of", 1))
    if params.get("dtype") != "bf16" or width % 8 or params.get("hidden", 0) % 8 or params.get("experts", 0) >= 1024:
        return "torch._grouped_mm is run on bf16, widths that 8 divides, and under 1024 experts"
    if record["op"] == "layer" and not {"activation", "router"} <= set(record.get("details", ())):
        return "the record does not give its activation and its router"
    return None


def why_unsupported(record: Record) -> str | None:
    params, op = record["params"], record["op"]
    if record.get("nodes", 1) > 1:
        return "peers runs on one node"
    if params.get("misalign") or params.get("missing") or 0 in (params.get("tokens"), params.get("valid_rows")):
        return "peers runs no case that is empty, misaligned, or has missing indices"
    if params.get("quant"):
        return "peers runs only 16-bit weights"
    if op in ("combine_shuffling", "split_shuffling") and "balanced" not in params:
        return "peers makes only the balanced and the unbalanced counts"
    if str(params.get("routing", "uniform")).partition(":")[0] not in ("uniform", "balanced", "zipf", "hot-rank"):
        return "the record does not hold the counts of its load file"
    if op in COLLECTIVES:
        return why_no_collective(record)
    return why_no_grouped_mm(record) if op in ("ag_gemm", "layer") else None


def variants_for(record: Record) -> list[str]:
    if record["op"] not in COLLECTIVES:
        return ["torch-eager", "torch-compile"]
    if record["device"] != "gpu":
        return ["torch-gloo"]
    if record["op"] == "reduce_scatter":
        return ["torch-symm"]
    copying = [] if record["params"].get("input") == "symmetric" else ["torch-one-shot-copy"]
    return ["torch-one-shot", *copying, "torch-two-shot"]


def layer_file(record: Record) -> dict[str, Any]:
    """The record's model may have been a file that is not here. Sizes that it leaves out have no effect on its case."""
    layer = {key: record["params"].get(key, 1) for key in _SHAPE}
    if record["op"] == "layer":
        details = record["details"]
        layer["activation"] = details["activation"]
        layer["router"] = {key: details[detail] for detail, key in _ROUTER_KEYS.items() if detail in details}
    return layer


def flags_of(record: Record) -> list[str]:
    """For all but the layer. Params are named as their flags are."""
    implied = {"model", *_SHAPE, *_OF_OUR_KERNELS, *(["tokens"] if record["op"] in COLLECTIVES else [])}
    words = ["--op", record["op"]]
    for key, value in record["params"].items():
        if key not in implied:
            words += [f"--{key.replace('_', '-')}", ("no", "yes")[value] if isinstance(value, bool) else str(value)]
    return words
