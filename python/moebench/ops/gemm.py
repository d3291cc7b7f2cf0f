"""The grouped GEMM."""

import torch
from torch import Tensor

from moebench import c_api
from moebench.ops.checks import DTYPE_NAMES, SIXTEEN_BITS, expect, expect_between, expect_optional
from moebench.ops.registration import enqueue, operator
from moebench.ops.router import MOST_CHOICES
from moebench.ops.weights import Activation, Weights, size_fields, weights_fields
from moebench.ops.workspace import new_workspace, workspace_fields

_NO_ACTIVATION = Activation("none")


def gemm_workspace(device: torch.device | str) -> Tensor:
    """For grouped GEMMs of any shape on one stream. That of a layer will do too."""
    return new_workspace(c_api.size("gemm_workspace_bytes", {}), device)


def grouped_gemm(
    a: Tensor,
    weights: Weights,
    offsets: Tensor,
    workspace: Tensor,
    activation: Activation = _NO_ACTIVATION,
    sorted_pairs: Tensor | None = None,
    top_k: int = 1,
) -> Tensor:
    """Multiplies the rows of `a` [rows, k] from offsets[e] to offsets[e + 1] by expert e, and gives [rows, n].

    With the `sorted_pairs` of `sort_pairs`, `a` holds the tokens, and the result has a row for each pair: that of
    choice j of token t is t x top_k + j. Rows without an expert stay unwritten. For fp8 weights it casts `a` first.
    """
    return _grouped_gemm(a, *weights, offsets, workspace, *activation, sorted_pairs, top_k)


@operator("workspace")
def _grouped_gemm(
    a: Tensor,
    weights: Weights,
    offsets: Tensor,
    workspace: Tensor,
    activation: Activation,
    sorted_pairs: Tensor | None,
    top_k: int,
) -> Tensor:
    rows = expect("a", a, SIXTEEN_BITS, ["rows", weights.k]).shape[0]
    matrices = weights_fields("weights", weights, a.dtype)
    expect("offsets", offsets, torch.int32, [matrices["experts"] + 1])
    expect_between("top_k", top_k, 1, MOST_CHOICES)
    expect_optional("sorted_pairs", sorted_pairs, torch.int32, [rows * top_k])
    c = a.new_empty((rows * top_k, weights.n))
    fields = {
        "dtype": DTYPE_NAMES[a.dtype],
        "rows": rows,
        "top_k": top_k,
        "weights": matrices,
        "activation": activation._asdict(),
        "a": a,
        "offsets": offsets,
        "sorted_pairs": sorted_pairs,
        "c": c,
        "cast_rows": a.new_empty((rows, c_api.size("cast_row_bytes", size_fields(weights))), dtype=torch.uint8),
        "workspace": workspace_fields("workspace", workspace),
    }
    enqueue("grouped_gemm", fields)
    return c
