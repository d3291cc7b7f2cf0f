"""The three operators of shuffling, in PyTorch and without host synchronisation."""

from typing import Any

import torch

from moebench.plugin import Case
from peers.operators import Tensor, eager_and_compiled, sort_pairs

_SMALL_POSITIVE_BITS = 0x2000  # in bf16 and fp16 alike, the 4096 bit patterns from here on are ascending numbers


def plan_indices(case: Case) -> None:
    if "valid_tokens" in case.params:
        case.needs.add("fixed-routing")


def valid_scores(case: Case, scores: Tensor) -> dict[str, Tensor]:
    """PyTorch is told on the host how many tokens are valid."""
    return {"scores": scores[slice(case.params.get("valid_tokens"))]}


def remove_ties(scores: Tensor) -> None:
    """PyTorch does not say where a tie goes, so each score becomes its place in the row."""
    places = scores.shape[1] - 1 - scores.argsort(dim=1, descending=True, stable=True).argsort(1)
    scores.copy_(
        places if scores.dtype == torch.float32 else (places + _SMALL_POSITIVE_BITS).short().view(scores.dtype)
    )


def collect_indices(returned: dict[str, Tensor], counts: Tensor, tokens: int, first_expert: int) -> dict[str, Tensor]:
    kept = int(returned["counts"].sum())
    counts.zero_()[first_expert : first_expert + len(returned["counts"])] = returned["counts"]
    counts[-2], counts[-1] = tokens, kept
    return {name: returned[name][:kept].int() for name in ("expert_ids", "token_ids")}


@eager_and_compiled(
    "index_shuffling", plan=plan_indices, prepare=valid_scores, stage=remove_ties, collect=collect_indices
)
def index_shuffling(scores: Tensor, top_k: int, first_expert: int, local_experts: int) -> dict[str, Tensor]:
    ids = (scores.argmax(1) if top_k == 1 else scores.topk(top_k, sorted=False).indices).int()
    if local_experts < scores.shape[1]:
        kept = (ids >= first_expert) & (ids < first_expert + local_experts)
        ids = torch.where(kept, ids - first_expert, scores.shape[1])
    ordered, pairs, ends = sort_pairs(ids, local_experts)
    return {"counts": ends.diff(prepend=ends.new_zeros(1)), "expert_ids": ordered, "token_ids": pairs // top_k}


def prepare_blocks(x: Tensor, counts: Tensor, padded: bool, first_expert: int, local_experts: int) -> dict[str, Any]:
    """PyTorch is told on the host how many rows move."""
    moved = int(counts[:, first_expert : first_expert + local_experts].sum())
    return {"layout": (first_expert, local_experts, moved, len(x) // len(counts) if padded else 0)}


def places(counts: Tensor, first_expert: int, local_experts: int, moved: int, padded_rows: int) -> Tensor:
    """For each row in the order by expert, its row in the order by rank."""
    kept = slice(first_expert, first_expert + local_experts)
    if padded_rows:
        starts = torch.arange(0, len(counts) * padded_rows, padded_rows, device=counts.device)
        ends_by_rank = counts.cumsum(1) + starts[:, None]
    else:
        ends_by_rank = counts.flatten().cumsum(0).view_as(counts)
    ends = counts[:, kept].T.flatten().cumsum(0)
    shifts = ends_by_rank[:, kept].T.flatten() - ends
    rows = torch.arange(moved, device=counts.device)
    return rows + shifts[torch.searchsorted(ends, rows, right=True)]


def collect_totals(returned: dict[str, Tensor]) -> dict[str, Tensor]:
    return returned | {"totals": torch.cat([returned["totals"], returned["totals"].sum()[None]]).int()}


@eager_and_compiled("combine_shuffling", needs="fixed-routing", prepare=prepare_blocks, collect=collect_totals)
def combine_shuffling(x: Tensor, counts: Tensor, layout: tuple[int, int, int, int]) -> dict[str, Tensor]:
    totals = counts[:, layout[0] : layout[0] + layout[1]].sum(0)
    return {"y": x.index_select(0, places(counts, *layout)), "totals": totals}


@eager_and_compiled("split_shuffling", needs="fixed-routing", prepare=prepare_blocks)
def split_shuffling(x: Tensor, counts: Tensor, y: Tensor, layout: tuple[int, int, int, int]) -> None:
    rows = places(counts, *layout)
    y.index_copy_(0, rows, x[: len(rows)])
