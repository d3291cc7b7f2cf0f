"""allreduce and reduce-scatter on PyTorch's symmetric memory; on the CPU, on gloo."""

import functools
import math
import os
from typing import Any

import torch
import torch.distributed as dist

from moebench.plugin import Case, Declined, variant
from peers.operators import Tensor

# The largest grid of PyTorch's two-shot kernel, each of whose blocks may take a whole SM.
_TWO_SHOT_BLOCKS = 24
_TWO_SHOT_BLOCK_BYTES = 1024 * 16
_LEAST_SYMMETRIC_BYTES = 1 << 28


def join(case: Case) -> None:
    """The ranks meet through gloo, which works also where they share a GPU."""
    if not dist.is_initialized():
        dist.init_process_group("gloo", init_method=os.environ["PEERS_STORE"], rank=case.rank, world_size=case.ranks)


@variant("torch-gloo", "allreduce, reduce_scatter", roundings="partial-sums", prepare=join)
def on_gloo(case: Case, x: Tensor) -> Tensor:
    total = x.clone()
    dist.all_reduce(total)
    return total if case.op == "allreduce" else total.chunk(case.ranks)[case.rank]


@functools.cache
def symmetric_bytes(size: int) -> Tensor:
    """Kept for other variants and later cases, since a rendezvous is slow."""
    import torch.distributed._symmetric_memory as symmetric

    buffer = symmetric.empty(size, dtype=torch.uint8, device=torch.device("cuda", torch.cuda.current_device()))
    symmetric.rendezvous(buffer, dist.group.WORLD.group_name)
    return buffer


def prepare(case: Case, x: Tensor) -> dict[str, Any]:
    """Each set has a symmetric input, or else all share the buffer that a call copies its ordinary input to."""
    join(case)
    copies = case.params["input"] != "symmetric"
    needed, start = (x.nbytes, 0) if copies else (case.sets * x.nbytes, case.current_set * x.nbytes)
    buffer = symmetric_bytes(max(_LEAST_SYMMETRIC_BYTES, 1 << (needed - 1).bit_length()))
    shared = buffer[start : start + x.nbytes].view(x.dtype)
    return {"shared": shared, "copies": copies, "group": dist.group.WORLD.group_name}


def prepare_two_shot(case: Case, x: Tensor) -> dict[str, Any]:
    if case.ranks not in (2, 4, 8):
        raise Declined("PyTorch's kernel takes 2, 4 or 8 ranks")
    blocks = min(_TWO_SHOT_BLOCKS, math.ceil(x.nbytes / case.ranks / _TWO_SHOT_BLOCK_BYTES))
    sms = torch.cuda.get_device_properties(x.device).multi_processor_count
    if blocks * math.ceil(case.ranks / torch.cuda.device_count()) > sms:
        raise Declined("it can hang on a shared GPU, where the blocks of all ranks do not fit at once")
    return prepare(case, x)


def plan_two_shot(case: Case) -> None:
    """The kernel may leave partial sums in its input."""
    if case.params["input"] == "symmetric":
        case.needs.add("fresh-input")


def stage(x: Tensor, shared: Tensor, copies: bool) -> None:
    if not copies:
        shared.copy_(x)


symmetric_variant = functools.partial(variant, roundings="partial-sums", prepare=prepare, stage=stage)


@symmetric_variant("torch-one-shot", "allreduce")
def one_shot(x: Tensor, y: Tensor, shared: Tensor, copies: bool, group: str) -> None:
    torch.ops.symm_mem.one_shot_all_reduce_out(shared.copy_(x) if copies else shared, "sum", group, y)


@symmetric_variant("torch-one-shot-copy", "allreduce")
def one_shot_fused_copy(x: Tensor, y: Tensor, shared: Tensor, group: str) -> None:
    torch.ops.symm_mem.one_shot_all_reduce_copy_out(shared, x, "sum", group, y)


@symmetric_variant("torch-two-shot", "allreduce", plan=plan_two_shot, prepare=prepare_two_shot)
def two_shot(x: Tensor, y: Tensor, shared: Tensor, copies: bool, group: str) -> None:
    torch.ops.symm_mem.two_shot_all_reduce_out(shared.copy_(x) if copies else shared, "sum", group, y)


@symmetric_variant("torch-symm", "reduce_scatter", plan=plan_two_shot, prepare=prepare_two_shot)
def reduce_scatter(x: Tensor, y: Tensor, shared: Tensor, copies: bool, group: str) -> None:
    torch.ops.symm_mem.reduce_scatter_out(shared.copy_(x) if copies else shared, group, False, y)
