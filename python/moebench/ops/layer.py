"""The MoE layer on one GPU: sort, the first GEMM with its activation, the second GEMM, and the weighted sum."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from moebench import c_api
from moebench.ops.checks import DTYPE_NAMES, SIXTEEN_BITS, expect, expect_optional
from moebench.ops.registration import enqueue, operator
from moebench.ops.router import Router, router_fields
from moebench.ops.weights import Activation, Weights, size_fields, weights_fields
from moebench.ops.workspace import new_workspace, workspace_fields


class Experts(NamedTuple):
    first: Weights  # from hidden to intermediate
    second: Weights  # and back, in the same format
    activation: Activation = Activation()
    weights_scale_input: bool = False  # as in Llama-4; else the router's weights scale the experts' outputs


def layer_workspace(experts: Experts, tokens: int, top_k: int) -> Tensor:
    """For up to so many tokens; `top_k` counts shared experts too. Layers on one stream may share the largest."""
    sizes = {"first": size_fields(experts.first), "second": size_fields(experts.second)}
    fields = sizes | {"activation": experts.activation._asdict(), "tokens": tokens, "top_k": top_k}
    return new_workspace(c_api.size("layer_workspace_bytes", fields), experts.first.values.device)


def moe_layer(
    x: Tensor,
    logits: Tensor | None,
    router: Router,
    experts: Experts,
    workspace: Tensor,
    addend: Tensor | None = None,
) -> Tensor:
    """Routes x [tokens, hidden] by its fp32 logits, or by the router's weight, and gives y of the same shape.

    `addend`, such as the output of a shared expert, is added to y before it is rounded.
    """
    first, second, activation, weights_scale_input = experts
    return _moe_layer(x, logits, *router, *first, *second, *activation, weights_scale_input, workspace, addend)


def moe_experts(
    x: Tensor,
    ids: Tensor,
    weights: Tensor,
    experts: Experts,
    workspace: Tensor,
    addend: Tensor | None = None,
) -> Tensor:
    """The layer after its router: int32 ids and fp32 weights, [tokens, top_k].

    An id that names no expert, such as -1 for one on another rank, adds nothing.
    """
    first, second, activation, weights_scale_input = experts
    return _moe_experts(x, ids, weights, *first, *second, *activation, weights_scale_input, workspace, addend)


def _layer_fields(x: Tensor, experts: Experts, workspace: Tensor, addend: Tensor | None) -> dict[str, Any]:
    tokens = expect("x", x, SIXTEEN_BITS, ["tokens", experts.first.k]).shape[0]
    expect_optional("addend", addend, x.dtype, x.shape)
    first = weights_fields("experts.first", experts.first, x.dtype)
    return {
        "dtype": DTYPE_NAMES[x.dtype],
        "tokens": tokens,
        "first": first,
        "second": weights_fields("experts.second", experts.second, x.dtype, first["experts"]),
        "activation": experts.activation._asdict(),
        "weights_scale_input": experts.weights_scale_input,
        "x": x,
        "addend": addend,
        "y": x.new_empty(x.shape),
        "workspace": workspace_fields("workspace", workspace),
    }


@operator("router.workspace", "workspace")
def _moe_layer(
    x: Tensor, logits: Tensor | None, router: Router, experts: Experts, workspace: Tensor, addend: Tensor | None
) -> Tensor:
    fields = _layer_fields(x, experts, workspace, addend)
    if (logits is None) == (router.weight is None):
        raise ValueError("pass either logits or a router with a weight")
    expect_optional("logits", logits, torch.float32, [fields["tokens"], "experts"])
    routed = router_fields(x if logits is None else logits, router, fields["first"]["experts"] - router.shared_experts)
    enqueue("layer", fields | {"router": routed, "top_k": router.top_k + router.shared_experts})
    return fields["y"]


@operator("workspace")
def _moe_experts(
    x: Tensor, ids: Tensor, weights: Tensor, experts: Experts, workspace: Tensor, addend: Tensor | None
) -> Tensor:
    fields = _layer_fields(x, experts, workspace, addend)
    top_k = expect("ids", ids, torch.int32, [fields["tokens"], "top_k"]).shape[1]
    expect("weights", weights, torch.float32, ids.shape)
    enqueue("layer", fields | {"ids": ids, "weights": weights, "top_k": top_k})
    return fields["y"]
