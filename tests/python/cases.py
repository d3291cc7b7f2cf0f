"""A small layer, and one call of each operator, for the tests that treat them all alike."""

from collections.abc import Callable
from typing import Any

import torch
from checkpoints import draw
from reference import Layer
from torch import Tensor

from moebench import ops

# The intermediate width ends inside a block of scales.
EXPERTS, HIDDEN, INTERMEDIATE, TOP_K = 8, 384, 160, 2
FEWEST, FEW, MANY = 2, 3, 300  # tokens: for the matrix-vector kernels, the streaming ones and the tiled ones

Inputs = dict[str, Tensor]


def small_layer(
    format: str = "none",
    layout: str | None = None,
    order: str = "gate-first",
    dtype: torch.dtype = torch.bfloat16,
    bias: bool = False,
) -> Layer:
    torch.manual_seed(1)
    return Layer(
        draw(format, layout, order, (EXPERTS, INTERMEDIATE, HIDDEN), dtype, bias),
        draw(format, layout, "ungated", (EXPERTS, HIDDEN, INTERMEDIATE), dtype, bias),
    )


def draw_inputs(tokens: int, seed: int = 0, dtype: torch.dtype = torch.bfloat16) -> Inputs:
    """On the CPU. With these, every operator writes all of its outputs, and in one order."""
    torch.manual_seed(seed)
    logits = torch.randn(tokens, EXPERTS)
    weights, ids = logits.softmax(1).topk(TOP_K)
    counts = torch.randint(2 * EXPERTS, (tokens,)).bincount(minlength=2 * EXPERTS).view(2, EXPERTS)
    return {
        "x": torch.randn(tokens, HIDDEN).to(dtype),
        "logits": logits,
        "scores": logits.sigmoid().to(dtype),
        "ids": ids.int(),
        "weights": weights,
        "indices": torch.randperm(tokens),
        "expert_ids": torch.randint(EXPERTS, (tokens,)),
        "positions": torch.randint(max(tokens, 1), (tokens, TOP_K)).int(),
        "offsets": torch.cat([torch.tensor([0]), counts.sum(0).cumsum(0)]).int(),
        "counts": counts.int(),
    }


def moved(inputs: Inputs, device: str) -> Inputs:
    return {name: tensor.to(device, copy=True) for name, tensor in inputs.items()}


def calls(experts: ops.Experts, gate: Tensor) -> dict[str, Callable[[Inputs], Any]]:
    """By their names in torch.ops.moebench, and then a remark. `gate` is a router's weight."""
    workspace, plain = ops.layer_workspace(experts, MANY, TOP_K), ops.Router(TOP_K)
    own_gemm = ops.Router(TOP_K, weight=gate, workspace=ops.router_workspace(gate, MANY))

    def scatter_add(given: Inputs) -> Tensor:
        destination = given["x"].clone()
        ops.scatter_add_(destination, given["indices"], given["x"])
        return destination

    return {
        "moe_layer": lambda given: ops.moe_layer(given["x"], given["logits"], plain, experts, workspace),
        "moe_layer from tokens": lambda given: ops.moe_layer(given["x"], None, own_gemm, experts, workspace),
        "moe_experts": lambda given: ops.moe_experts(given["x"], given["ids"], given["weights"], experts, workspace),
        "route": lambda given: ops.route(given["logits"], plain),
        "route from tokens": lambda given: ops.route(given["x"], own_gemm),
        "grouped_gemm": lambda given: ops.grouped_gemm(
            given["x"], experts.first, given["offsets"], workspace, experts.activation
        ),
        "sort_pairs": lambda given: ops.sort_pairs(given["ids"], EXPERTS, stable=True),
        "weighted_sum": lambda given: ops.weighted_sum(given["x"], given["positions"], given["weights"]),
        "gather": lambda given: ops.gather(given["x"], given["indices"]),
        "scatter_add_": scatter_add,
        "gather_scale": lambda given: ops.gather_scale(
            given["x"], given["indices"], given["expert_ids"], given["scores"]
        ),
        "gather_scale_quant": lambda given: ops.gather_scale_quant(
            given["x"], given["indices"], given["expert_ids"], given["scores"]
        ),
        "index_shuffling": lambda given: ops.index_shuffling(given["logits"], TOP_K, stable=True),
        "combine_shuffling": lambda given: ops.combine_shuffling(given["x"], given["counts"]),
        "split_shuffling": lambda given: ops.split_shuffling(given["x"], given["counts"]),
    }


def outputs_of(result: Any) -> list[Tensor]:
    return list(result) if isinstance(result, tuple) else [result]
