"""moebench's kernels as torch operators, for inference. docs/library.md describes them."""

from moebench.ops.checkpoints import prepare_weights
from moebench.ops.gemm import gemm_workspace, grouped_gemm
from moebench.ops.layer import Experts, layer_workspace, moe_experts, moe_layer
from moebench.ops.movers import (
    combine_shuffling,
    gather,
    gather_scale,
    gather_scale_quant,
    index_shuffling,
    scatter_add_,
    sort_pairs,
    split_shuffling,
    weighted_sum,
)
from moebench.ops.router import Router, route, router_workspace
from moebench.ops.weights import Activation, Weights

__all__ = [
    "Activation",
    "Experts",
    "Router",
    "Weights",
    "combine_shuffling",
    "gather",
    "gather_scale",
    "gather_scale_quant",
    "gemm_workspace",
    "grouped_gemm",
    "index_shuffling",
    "layer_workspace",
    "moe_experts",
    "moe_layer",
    "prepare_weights",
    "route",
    "router_workspace",
    "scatter_add_",
    "sort_pairs",
    "split_shuffling",
    "weighted_sum",
]
