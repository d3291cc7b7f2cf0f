"""The grouped GEMM of ag-gemm and the layer of fused-moe, on torch._grouped_mm. One rank, or one rank's share."""

import math
from typing import Any, NamedTuple

import torch
from torch.nn import functional

from moebench.plugin import Case
from peers.operators import Tensor, eager_and_compiled, sort_pairs


class Router(NamedTuple):
    """The params of these names."""

    router: str
    top_k: int
    renormalize: bool
    groups: int
    top_groups: int
    group_scores: int
    router_scale: float


def unsorted(rows: Tensor, order: Tensor) -> Tensor:
    return torch.empty_like(rows).index_copy_(0, order, rows)


@eager_and_compiled("ag_gemm")
def ag_gemm(x: Tensor, topk_ids: Tensor, w: Tensor, top_k: int, weights: str) -> Tensor:
    _, order, ends = sort_pairs(topk_ids, len(w))
    return unsorted(torch._grouped_mm(x.index_select(0, order // top_k), w.mT if weights == "nk" else w, ends), order)


def route(logits: Tensor, bias: Tensor | None, rule: Router) -> tuple[Tensor, Tensor]:
    """The weights and the ids."""
    if rule.router == "sqrt_softplus":
        scores = functional.softplus(logits).sqrt()
    else:
        scores = logits.softmax(-1) if rule.router == "softmax" else logits.sigmoid()
    if bias is None and rule.groups == 1:
        weights, ids = scores.topk(rule.top_k)
    else:
        ranked = scores if bias is None else scores + bias
        if rule.groups > 1:
            grouped = ranked.view(len(scores), rule.groups, -1)
            best = grouped.topk(rule.group_scores).values.sum(-1).topk(rule.top_groups).indices
            dropped = torch.full_like(grouped[..., 0], -math.inf).scatter(1, best, 0.0)
            ranked = (grouped + dropped[..., None]).flatten(1)
        ids = ranked.topk(rule.top_k).indices
        weights = scores.gather(1, ids)
    if rule.renormalize:
        weights = weights / weights.sum(-1, keepdim=True)
    return (weights if rule.router_scale == 1 else weights * rule.router_scale), ids


def activate(kind: str, first: Tensor) -> Tensor:
    if kind in ("relu", "relu2"):
        return first.relu() if kind == "relu" else first.relu().square()
    gate, linear = first.chunk(2, -1)
    return linear * (functional.silu(gate) if kind == "swiglu" else functional.gelu(gate, approximate="tanh"))


def prepare_layer(case: Case) -> dict[str, Any]:
    params: dict[str, Any] = case.params
    return {"rule": Router(*(params[name] for name in Router._fields))}


@eager_and_compiled("layer", roundings="partial-sums", prepare=prepare_layer)
def layer(
    x: Tensor,
    logits: Tensor,
    w1: Tensor,
    w2: Tensor,
    rule: Router,
    activation: str,
    weights_on_input: bool,
    choice_bias: Tensor | None = None,
) -> Tensor:
    weights, ids = route(logits, choice_bias, rule)
    _, order, ends = sort_pairs(ids.int(), len(w1))
    rows, weights = x.index_select(0, order // rule.top_k), weights.to(x.dtype)
    if weights_on_input:
        rows = rows * weights.flatten()[order, None]
    rows = torch._grouped_mm(activate(activation, torch._grouped_mm(rows, w1.mT, ends)), w2.mT, ends)
    rows = unsorted(rows, order).view(len(x), rule.top_k, -1)
    return (rows if weights_on_input else rows * weights[..., None]).sum(1)
