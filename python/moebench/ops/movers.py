"""The data movers. Rows are bf16 or fp16, and counts stay in device memory.

An index outside its matrix, such as -1, names no row: a gather gives zeros for it, and a scatter adds nothing.
`valid_rows` and `valid_tokens` hold one int32; rows from that count on are neither read nor written.
"""

from typing import Any

import torch
from torch import Tensor

from moebench.ops.checks import (
    DTYPE_NAMES,
    FLOATS,
    SIXTEEN_BITS,
    expect,
    expect_between,
    expect_optional,
    expect_scalar,
)
from moebench.ops.registration import enqueue, plain_operator, scratch
from moebench.ops.router import MOST_CHOICES

_MOST_EXPERTS = 4096


def _row_fields(names: tuple[str, str], indexed: Tensor, indices: Tensor, valid_rows: Tensor | None) -> dict[str, Any]:
    indexed_rows, hidden = expect(names[0], indexed, SIXTEEN_BITS, ["rows", "hidden"]).shape
    expect(names[1], indices, (torch.int32, torch.int64), ["rows"])
    expect_scalar("valid_rows", valid_rows, torch.int32)
    types = {"dtype": DTYPE_NAMES[indexed.dtype], "index_dtype": DTYPE_NAMES[indices.dtype]}
    sizes = {"rows": indices.shape[0], "indexed_rows": indexed_rows, "hidden": hidden}
    return {**types, **sizes, "indices": indices, "valid_rows": valid_rows}


@plain_operator()
def gather(source: Tensor, indices: Tensor, valid_rows: Tensor | None = None) -> Tensor:
    """out[i] = source[indices[i]]"""
    fields = _row_fields(("source", "indices"), source, indices, valid_rows)
    out = source.new_empty((fields["rows"], fields["hidden"]))
    enqueue("gather", fields | {"in": source, "out": out})
    return out


@plain_operator("destination")
def scatter_add_(destination: Tensor, indices: Tensor, source: Tensor, valid_rows: Tensor | None = None) -> None:
    """destination[indices[i]] += source[i]. Each addition rounds, and those onto one row happen in any order."""
    fields = _row_fields(("destination", "indices"), destination, indices, valid_rows)
    expect("source", source, destination.dtype, [fields["rows"], fields["hidden"]])
    enqueue("scatter_add", fields | {"in": source, "out": destination})


def _scale_fields(
    x: Tensor, token_ids: Tensor, expert_ids: Tensor, scores: Tensor, valid_rows: Tensor | None
) -> dict[str, Any]:
    fields = _row_fields(("x", "token_ids"), x, token_ids, valid_rows)
    expect("expert_ids", expert_ids, token_ids.dtype, token_ids.shape)
    experts = expect("scores", scores, x.dtype, [x.shape[0], "experts"]).shape[1]
    return fields | {"in": x, "experts": experts, "scores": scores, "expert_ids": expert_ids}


@plain_operator()
def gather_scale(
    x: Tensor, token_ids: Tensor, expert_ids: Tensor, scores: Tensor, valid_rows: Tensor | None = None
) -> Tensor:
    """out[i] = x[token_ids[i]] * scores[token_ids[i], expert_ids[i]]"""
    fields = _scale_fields(x, token_ids, expert_ids, scores, valid_rows)
    out = x.new_empty((fields["rows"], fields["hidden"]))
    enqueue("gather_scale", fields | {"out": out})
    return out


@plain_operator()
def gather_scale_quant(
    x: Tensor,
    token_ids: Tensor,
    expert_ids: Tensor,
    scores: Tensor,
    bound: Tensor | None = None,
    valid_rows: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The same rows in e4m3, and for each an fp32 scale: its largest magnitude, but at most `bound`, over 448."""
    fields = _scale_fields(x, token_ids, expert_ids, scores, valid_rows)
    expect_scalar("bound", bound, torch.float32)
    out = x.new_empty((fields["rows"], fields["hidden"]), dtype=torch.float8_e4m3fn)
    scales = x.new_empty((fields["rows"],), dtype=torch.float32)
    enqueue("gather_scale_quant", fields | {"out": out, "scales": scales, "bound": bound})
    return out, scales


@plain_operator()
def sort_pairs(ids: Tensor, experts: int, stable: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    """Groups the pairs of int32 ids [tokens, top_k] by expert. Pair t x top_k + j is choice j of token t.

    It gives each expert's first position and then the end; the pair in each position; and each pair's position, or -1
    where its id names no expert. Only with `stable` do pairs ascend inside an expert.
    """
    tokens, top_k = expect("ids", ids, torch.int32, ["tokens", "top_k"]).shape
    expect_between("experts", experts, 1, _MOST_EXPERTS)
    offsets, pairs, positions = (ids.new_empty(shape) for shape in ([experts + 1], [tokens * top_k], ids.shape))
    sizes = {"tokens": tokens, "top_k": top_k, "experts": experts, "stable": stable}
    data = {"ids": ids, "offsets": offsets, "sorted_pairs": pairs, "positions": positions}
    enqueue("sort_pairs", {**sizes, **data, "scratch": scratch("sort_scratch_bytes", sizes)})
    return offsets, pairs, positions


@plain_operator()
def weighted_sum(rows: Tensor, positions: Tensor, weights: Tensor | None = None) -> Tensor:
    """out[t] = the sum over j of weights[t, j] * rows[positions[t, j]], in fp32. A negative position adds nothing."""
    hidden = expect("rows", rows, SIXTEEN_BITS, ["rows", "hidden"]).shape[1]
    tokens, top_k = expect("positions", positions, torch.int32, ["tokens", "top_k"]).shape
    expect_optional("weights", weights, torch.float32, positions.shape)
    out = rows.new_empty((tokens, hidden))
    sizes = {"dtype": DTYPE_NAMES[rows.dtype], "tokens": tokens, "top_k": top_k, "hidden": hidden}
    enqueue("weighted_sum", {**sizes, "rows": rows, "positions": positions, "weights": weights, "out": out})
    return out


def _expert_range(experts: int, start: int, end: int | None) -> dict[str, int]:
    end = experts if end is None else end
    expect_between("expert_start", start, 0, experts)
    expect_between("expert_end", end, start, experts)
    return {"experts": experts, "expert_start": start, "expert_end": end}


@plain_operator()
def index_shuffling(
    scores: Tensor,
    top_k: int = 1,
    expert_start: int = 0,
    expert_end: int | None = None,
    stable: bool = False,
    valid_tokens: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Takes each token's top-k of scores [tokens, experts], and sorts the pairs of the range's experts by expert.

    It gives the counts (each expert's, the tokens, the pairs kept), and each kept pair's expert and token. Experts
    count from `expert_start` there.
    """
    tokens, experts = expect("scores", scores, FLOATS, ["tokens", "experts"]).shape
    expect_between("top_k", top_k, 1, MOST_CHOICES)
    expect_scalar("valid_tokens", valid_tokens, torch.int32)
    sizes = _expert_range(experts, expert_start, expert_end) | {"tokens": tokens, "top_k": top_k}
    counts = scores.new_empty((experts + 2,), dtype=torch.int32)
    expert_ids, token_ids = (counts.new_empty((tokens * top_k,)) for _ in range(2))
    fields = {
        "score_dtype": DTYPE_NAMES[scores.dtype],
        "stable": stable,
        "scores": scores,
        "valid_tokens": valid_tokens,
        "counts": counts,
        "expert_ids": expert_ids,
        "token_ids": token_ids,
        "scratch": scratch("index_shuffling_scratch_bytes", sizes),
    }
    enqueue("index_shuffling", sizes | fields)
    return counts, expert_ids, token_ids


def _block_fields(rows: Tensor, counts: Tensor, start: int, end: int | None, padded: bool) -> dict[str, Any]:
    count, hidden = expect("rows", rows, SIXTEEN_BITS, ["rows", "hidden"]).shape
    ranks, experts = expect("counts", counts, torch.int32, ["ranks", "experts"]).shape
    sizes = _expert_range(experts, start, end) | {"rows": count, "hidden": hidden, "ranks": ranks, "padded": padded}
    return {**sizes, "in": rows, "counts": counts, "out": rows.new_empty(rows.shape)}


@plain_operator()
def combine_shuffling(
    rows: Tensor, counts: Tensor, expert_start: int = 0, expert_end: int | None = None, padded: bool = False
) -> tuple[Tensor, Tensor]:
    """From blocks of counts[rank, expert] rows in (rank, expert) order to the range's in (expert, rank) order.

    It also gives the rows of each expert of the range, and then their sum. If `padded`, the ranks' blocks start at
    equal distances. Rows past the moved blocks stay unwritten.
    """
    fields = _block_fields(rows, counts, expert_start, expert_end, padded)
    totals = counts.new_empty((fields["expert_end"] - expert_start + 1,))
    enqueue("combine_shuffling", fields | {"totals": totals})
    return fields["out"], totals


@plain_operator()
def split_shuffling(
    rows: Tensor, counts: Tensor, expert_start: int = 0, expert_end: int | None = None, padded: bool = False
) -> Tensor:
    """The way back from `combine_shuffling`."""
    fields = _block_fields(rows, counts, expert_start, expert_end, padded)
    enqueue("split_shuffling", fields)
    return fields["out"]
