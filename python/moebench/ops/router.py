"""The router: from a token's logits, or from the token itself, to its experts and their weights."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from moebench import c_api
from moebench.ops.checks import DTYPE_NAMES, SIXTEEN_BITS, expect, expect_between, expect_optional
from moebench.ops.registration import enqueue, operator
from moebench.ops.workspace import new_workspace, workspace_fields

MOST_CHOICES = 32


class Router(NamedTuple):
    top_k: int
    rule: str = "softmax"  # or "sigmoid", "grouped-sigmoid", "grouped-softmax", "sqrt-softplus"
    renormalize: bool = True  # a token's weights add up to 1 before `scale`
    scale: float = 1.0
    # The last three rules choose on their score plus `choice_bias`, within the best groups.
    groups: int = 1
    top_groups: int = 1
    groups_by_best_one: bool = False  # else the sum of a group's best two scores ranks it
    choice_bias: Tensor | None = None  # fp32 [experts]
    shared_experts: int = 0  # so many experts follow the routed ones, and every token takes them with the weight 1
    # With a weight, the router computes the logits itself.
    weight: Tensor | None = None  # [experts, hidden]
    logit_bias: Tensor | None = None  # fp32 [experts]
    workspace: Tensor | None = None  # from `router_workspace`


def router_workspace(weight: Tensor, tokens: int) -> Tensor:
    """For a router with this weight and up to so many tokens. Routers on one stream may share the largest."""
    size = c_api.size("route_workspace_bytes", {"tokens": tokens, "experts": weight.shape[0]})
    return new_workspace(size, weight.device)


def route(x_or_logits: Tensor, router: Router) -> tuple[Tensor, Tensor]:
    """Gives int32 ids and fp32 weights, [tokens, top_k + shared_experts], best first.

    It takes the tokens if the router has a weight, and otherwise fp32 logits [tokens, experts].
    """
    ids, weights = _route(x_or_logits, *router)
    return ids, weights


def router_fields(source: Tensor, router: Router, experts: int | str = "experts") -> dict[str, Any]:
    """Checks the router and its input, and allocates its outputs."""
    fields = router._asdict()
    if router.weight is None:
        tokens, experts = expect("logits", source, torch.float32, ["tokens", experts]).shape
        fields |= {"logits": source, "workspace": None}
    else:
        tokens, hidden = expect("x", source, SIXTEEN_BITS, ["tokens", "hidden"]).shape
        experts = expect("router.weight", router.weight, source.dtype, [experts, hidden]).shape[0]
        workspace = workspace_fields("router.workspace", router.workspace)
        fields |= {"x": source, "dtype": DTYPE_NAMES[source.dtype], "hidden": hidden, "workspace": workspace}
    expect_optional("router.choice_bias", router.choice_bias, torch.float32, [experts])
    expect_optional("router.logit_bias", router.logit_bias, torch.float32, [experts])
    expect_between("router.top_k", router.top_k, 1, MOST_CHOICES)
    expect_between("router.shared_experts", router.shared_experts, 0, MOST_CHOICES - router.top_k)
    shape = (tokens, router.top_k + router.shared_experts)
    ids, weights = source.new_empty(shape, dtype=torch.int32), source.new_empty(shape, dtype=torch.float32)
    return fields | {"tokens": tokens, "experts": experts, "ids": ids, "weights": weights}


@operator("router.workspace")
def _route(x_or_logits: Tensor, router: Router) -> tuple[Tensor, Tensor]:
    fields = router_fields(x_or_logits, router)
    enqueue("route", fields)
    return fields["ids"], fields["weights"]
