"""Two variants in plain PyTorch: python -m moebench fused-moe --op layer --plugin examples/plugin/pytorch.py"""

import torch
from torch import Tensor

from moebench.plugin import Case, Declined, variant


def plan_gather(case: Case) -> None:
    if case.params.get("missing"):
        raise Declined("index_select takes no index of -1")


@variant("torch-gather", "gather", plan=plan_gather)
def gather(x: Tensor, indices: Tensor) -> Tensor:
    return x.index_select(0, indices)


def plan_layer(case: Case) -> None:
    if {"quant", "as_shipped", "parallel"} & set(case.params):
        raise Declined("runs the routed experts alone, whole, and with 16-bit weights")
    if case.params["activation"] != "swiglu" or case.params["weights_on_input"] or case.params["dtype"] != "bf16":
        raise Declined("needs bf16, SwiGLU, and weights on the experts' results")
    if int(case.params["hidden"]) % 8 or int(case.params["intermediate"]) % 8:
        raise Declined("needs widths that are multiples of 8")


def prepare_layer(w1: Tensor, w2: Tensor) -> dict[str, Tensor]:
    """Untimed, once for each set of tensors. This is where weights would be repacked."""
    return {"gate_up": w1.mT, "down": w2.mT, "expert_numbers": torch.arange(len(w1), device=w1.device).int()}


@variant("torch-layer", "layer", needs="ids", plan=plan_layer, prepare=prepare_layer)
def layer(
    x: Tensor, topk_ids: Tensor, topk_weights: Tensor, gate_up: Tensor, down: Tensor, expert_numbers: Tensor, top_k: int
) -> Tensor:
    ids, pairs = topk_ids.flatten().sort()
    ends = torch.searchsorted(ids, expert_numbers, right=True, out_int32=True)
    gate, linear = torch._grouped_mm(x[pairs // top_k], gate_up, ends).float().chunk(2, dim=1)
    rows = torch._grouped_mm((torch.nn.functional.silu(gate) * linear).to(x.dtype), down, ends)
    by_token = torch.empty_like(rows).index_copy_(0, pairs, rows).unflatten(0, (len(x), top_k))
    return (by_token * topk_weights[..., None]).sum(1).to(x.dtype)
