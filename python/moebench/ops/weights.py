"""The weights of one GEMM as the kernels read them, and the activation that follows it."""

from typing import NamedTuple

import torch
from torch import Tensor

from moebench import c_api
from moebench.formats import FORMATS
from moebench.ops.checks import expect, expect_choice, expect_optional, expect_scalar, expect_type


class Weights(NamedTuple):
    """One matrix of each expert, from k columns to n. `prepare_weights` makes these."""

    format: str
    gated: bool  # an expert then has n linear rows, and after them their n gates
    n: int
    k: int
    values: Tensor
    scales: Tensor | None = None
    bias: Tensor | None = None
    input_scale: Tensor | None = None
    power_of_two_scales: bool = False
    tactic: str = ""  # one that `moebench fused-moe --tune` found, in place of the heuristic's


class Activation(NamedTuple):
    """A gated one gives act(min(gate, limit)) x (clamp(linear, -limit, limit) + linear_offset)."""

    name: str = "swiglu"  # or "geglu"; for ungated weights "relu2", "relu" or "none"
    limit: float = 0.0  # 0 for no clamp
    alpha: float = 1.0  # swiglu's act(g) is g sigmoid(alpha g)
    linear_offset: float = 0.0


def size_fields(weights: Weights) -> c_api.Fields:
    """What the C API needs for a size."""
    sizes = {"format": weights.format, "gated": weights.gated, "n": weights.n, "k": weights.k}
    return sizes | {"experts": weights.values.shape[0]}


def packed_widths(sizes: c_api.Fields) -> tuple[int, int]:
    """Of one expert in 4 bits: the bytes of its values, and the 16-bit words of its scales."""
    return c_api.size("packed_value_bytes", sizes), c_api.size("packed_scale_bytes", sizes) // 2


def weights_fields(name: str, weights: Weights, dtype: torch.dtype, experts: int | str = "experts") -> c_api.Fields:
    """Checks them for tokens of `dtype`."""
    expect_choice(f"{name}.format", weights.format, FORMATS)
    form = FORMATS[weights.format]
    matrices = 2 if weights.gated else 1
    values, scales, rows = f"{name}.values", f"{name}.scales", matrices * weights.n
    if form.bits == 4:
        experts = expect(values, weights.values, torch.uint8, [experts, "bytes"]).shape[0]
        value_bytes, scale_words = packed_widths(size_fields(weights))
        expect(values, weights.values, torch.uint8, [experts, value_bytes])
        # Their bits depend on the tokens' type, which the tensor's own type records.
        if weights.scales is not None:
            expect_type(f"the type that {name} was prepared for", weights.scales, dtype)
        expect(scales, weights.scales, dtype, [experts, scale_words])
    else:
        stored = dtype if form.bits == 16 else torch.float8_e4m3fn
        experts = expect(values, weights.values, stored, [experts, rows, weights.k]).shape[0]
    if form.bits == 8:
        expect(scales, weights.scales, torch.float32, [experts, matrices, *form.scale_shape(weights.n, weights.k)])
    expect_optional(f"{name}.bias", weights.bias, dtype, [experts, rows])
    expect_scalar(f"{name}.input_scale", weights.input_scale, torch.float32)
    return weights._asdict() | {"experts": experts}
