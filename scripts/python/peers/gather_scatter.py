"""The five operators of gather-scatter, as one would write them in PyTorch."""

from typing import Any

import torch

from moebench.plugin import Case
from peers.operators import Tensor, eager_and_compiled

_FP8_MAX = 448.0


def plan(case: Case) -> None:
    if case.op == "scatter_add_dense" or "valid_rows" in case.params:
        case.needs.add("fixed-routing")


def prepare(case: Case, x: Tensor, indices: Tensor, expert_ids: Tensor | None = None) -> dict[str, Any]:
    """PyTorch is told on the host how many rows are valid."""
    valid = slice(case.params.get("valid_rows"))
    return {
        "x": x[valid] if case.op.startswith("scatter") else x,
        "indices": indices[valid],
        "expert_ids": None if expert_ids is None else expert_ids[valid],
        "bound": case.params.get("scale_bound"),
    }


@eager_and_compiled("gather")
def gather(x: Tensor, indices: Tensor) -> Tensor:
    return x.index_select(0, indices)


@eager_and_compiled("scatter_add, scatter_add_dense", plan=plan, prepare=prepare)
def scatter_add(x: Tensor, indices: Tensor, y: Tensor) -> None:
    y.index_add_(0, indices, x)


@eager_and_compiled("gather_scale", plan=plan, prepare=prepare)
def gather_scale(x: Tensor, indices: Tensor, expert_ids: Tensor, scores: Tensor) -> Tensor:
    return x.index_select(0, indices) * scores[indices, expert_ids, None]


@eager_and_compiled("gather_scale_quant", plan=plan, prepare=prepare)
def gather_scale_quant(
    x: Tensor, indices: Tensor, expert_ids: Tensor, scores: Tensor, bound: float | None
) -> dict[str, Tensor]:
    values = x[indices] * scores[indices, expert_ids, None].float()
    largest = values.abs().amax(1, keepdim=True).clamp(1e-12, bound)
    y = (values * (_FP8_MAX / largest)).clamp(-_FP8_MAX, _FP8_MAX).to(torch.float8_e4m3fn)
    return {"y": y, "y_scales": largest / _FP8_MAX}
