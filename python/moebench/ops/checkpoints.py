"""From weights as checkpoints and servers store them to `Weights`. This runs once, when a model is loaded."""

import torch
from torch import Tensor

from moebench.formats import FORMATS
from moebench.ops.checks import DTYPE_NAMES, FLOATS, SIXTEEN_BITS, Shape, expect, expect_choice
from moebench.ops.registration import enqueue, plain_operator
from moebench.ops.weights import Weights, packed_widths

ORDERS = ("gate-first", "linear-first", "interleaved", "ungated")
_INT4_LAYOUTS = ("compressed-tensors", "gptq", "gptq-v2", "awq")
_NVFP4_LAYOUTS = ("modelopt", "compressed-tensors")


def prepare_weights(
    values: Tensor,
    order: str,
    format: str = "none",
    *,
    scales: Tensor | None = None,
    zero_points: Tensor | None = None,
    matrix_scales: Tensor | None = None,
    input_scale: Tensor | None = None,
    power_of_two_scales: bool = False,
    layout: str | None = None,
    dtype: torch.dtype | None = None,
    bias: Tensor | None = None,
) -> Weights:
    """Takes one matrix of each expert, stacked, with any strides. docs/library.md has each format's tensors.

    `order` is that of the rows in all of them: "gate-first", "linear-first", "interleaved" (a gate, then its linear
    row) or "ungated". `dtype` is that of the tokens, which only 4-bit formats need. No argument is changed.
    """
    expect_choice("order", order, ORDERS)
    expect_choice("format", format, FORMATS)
    form = FORMATS[format]
    for name, value, needed in (
        ("scales", scales, form.bits < 16),
        ("zero_points", zero_points, form.zero_points),
        ("matrix_scales", matrix_scales, format == "nvfp4"),
        ("input_scale", input_scale, format == "fp8-tensor"),
        ("layout", layout, form.bits == 4 and format != "mxfp4"),
    ):
        if needed != (value is not None):
            raise ValueError(f"the format {format} {'needs' if needed else 'has no'} {name}")

    with torch.no_grad():
        if form.bits == 4:
            weights = _repacked(values, order, format, scales, zero_points, matrix_scales, layout, dtype)
        else:
            weights = _reordered(values.detach(), order, format, scales)
        if bias is not None:
            expect("bias", bias, SIXTEEN_BITS, [len(values), weights.n * (2 if weights.gated else 1)])
            bias = _linear_first(bias.detach(), order)
    if input_scale is not None:
        if input_scale.numel() != 1:
            raise ValueError("input_scale must be one number for all experts, such as the largest of theirs")
        input_scale = expect("input_scale", input_scale.detach().reshape(1), torch.float32, [1])
    return weights._replace(bias=bias, input_scale=input_scale, power_of_two_scales=power_of_two_scales)


def _columns_out(rows: int, order: str) -> int:
    if order != "ungated" and rows % 2 != 0:
        raise ValueError(f"gated weights need an even number of rows, but these have {rows}")
    return rows if order == "ungated" else rows // 2


def _linear_first(rows: Tensor, order: str) -> Tensor:
    """Along dimension 1."""
    if order in ("linear-first", "ungated"):
        return rows.contiguous()
    gates, linear = rows.chunk(2, 1) if order == "gate-first" else (rows[:, 0::2], rows[:, 1::2])
    return torch.cat([linear, gates], 1).contiguous()


def _for_each_matrix(name: str, scales: Tensor | None, experts: int, order: str) -> Tensor:
    """[experts, matrices], linear first, from one scale for each matrix or for each expert."""
    matrices = 1 if order == "ungated" else 2
    if scales is not None and scales.dim() == 1:
        scales = scales[:, None].expand(-1, matrices)
    return _linear_first(expect(name, scales, FLOATS, [experts, matrices]).detach().float(), order)


def _reordered(values: Tensor, order: str, format: str, scales: Tensor | None) -> Weights:
    form, gated = FORMATS[format], order != "ungated"
    stored = SIXTEEN_BITS if form.bits == 16 else torch.float8_e4m3fn
    experts, rows, k = expect("values", values, stored, ["experts", "rows", "k"]).shape
    n = _columns_out(rows, order)
    if scales is None:
        return Weights(format, gated, n, k, _linear_first(values, order))

    matrices, (row_blocks, column_blocks) = 2 if gated else 1, form.scale_shape(n, k)
    if format == "fp8-tensor":
        scales = _for_each_matrix("scales", scales, experts, order)
    else:
        if format == "fp8-block" and order == "interleaved":
            raise ValueError("fp8-block weights cannot be interleaved, since a block would hold rows of both matrices")
        if format == "fp8-channel" and scales.dim() == 2:
            scales = scales[..., None]
        expect("scales", scales, FLOATS, [experts, matrices * row_blocks, column_blocks])
        scales = _linear_first(scales.detach().float(), order)
    values = _linear_first(values.view(torch.uint8), order).view(torch.float8_e4m3fn)
    return Weights(format, gated, n, k, values, scales.view(experts, matrices, row_blocks, column_blocks))


def _repacked(
    values: Tensor,
    order: str,
    format: str,
    scales: Tensor | None,
    zero_points: Tensor | None,
    matrix_scales: Tensor | None,
    layout: str | None,
    dtype: torch.dtype | None,
) -> Weights:
    assert scales is not None
    expect_choice("dtype", dtype, SIXTEEN_BITS)
    linear_factors = gate_factors = None
    if format == "nvfp4":
        expect_choice("layout", layout, _NVFP4_LAYOUTS)
        factors = _for_each_matrix("matrix_scales", matrix_scales, len(values), order)
        factors = factors.reciprocal() if layout == "compressed-tensors" else factors
        linear_factors, gate_factors = factors[:, 0].contiguous(), factors[:, -1].contiguous()
    if format in ("mxfp4", "nvfp4"):
        layout = "fp4"
        values = values.flatten(2) if values.dim() == 4 else values  # gpt-oss has a dimension for the blocks
        if str(scales.dtype) == ("torch.float8_e4m3fn" if format == "nvfp4" else "torch.float8_e8m0fnu"):
            scales = scales.view(torch.uint8)
    else:
        expect_choice("layout", layout, _INT4_LAYOUTS)
    assert layout is not None
    rows, k = _matrix_size(values, layout)
    tensors = [None if each is None else each.contiguous() for each in (values, scales, zero_points)]
    packed = repack(tensors[0], tensors[1], tensors[2], linear_factors, gate_factors, format, layout, order, dtype)
    return Weights(format, order != "ungated", _columns_out(rows, order), k, *packed)


def _matrix_size(values: Tensor, layout: str) -> tuple[int, int]:
    """The rows and columns of a 4-bit matrix; kernels/quantize/repack.hpp has the layouts."""
    stored = torch.uint8 if layout == "fp4" else torch.int32
    _, outer, inner = expect("values", values, stored, ["experts", "any", "any"]).shape
    sizes = {"fp4": (outer, 2 * inner), "compressed-tensors": (outer, 8 * inner), "awq": (8 * inner, outer)}
    return sizes.get(layout, (inner, 8 * outer))


@plain_operator()
def repack(
    values: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    matrix_scales: Tensor | None,
    gate_matrix_scales: Tensor | None,
    format: str,
    layout: str,
    order: str,
    dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    """The values and the scales of 4-bit `Weights`."""
    expect_choice("format", format, [name for name, form in FORMATS.items() if form.bits == 4])
    expect_choice("dtype", dtype, SIXTEEN_BITS)
    rows, k = _matrix_size(values, layout)
    experts, groups, words = values.shape[0], FORMATS[format].scale_shape(rows, k)[1], (rows + 7) // 8

    def shape(along_rows: int) -> Shape:
        along_k = layout in ("fp4", "compressed-tensors")
        return [experts, along_rows, groups] if along_k else [experts, groups, along_rows]

    expect("scales", scales, torch.uint8 if layout == "fp4" else FLOATS, shape(rows))
    if FORMATS[format].zero_points:
        expect("zero_points", zero_points, torch.int32, shape(words))
    if format == "nvfp4":
        expect("matrix_scales", matrix_scales, torch.float32, [experts])
        expect("gate_matrix_scales", gate_matrix_scales, torch.float32, [experts])

    sizes = {"format": format, "experts": experts}
    n = _columns_out(rows, order)
    value_bytes, scale_words = packed_widths(sizes | {"n": n, "k": k, "gated": order != "ungated"})
    packed_values = values.new_empty((experts, value_bytes), dtype=torch.uint8)
    packed_scales = values.new_zeros((experts, scale_words), dtype=dtype)
    fields = {
        "dtype": DTYPE_NAMES[dtype],
        "layout": layout,
        "order": order,
        "rows": rows,
        "columns": k,
        "values": values,
        "scales": scales,
        "scale_dtype": DTYPE_NAMES.get(scales.dtype),
        "zero_points": zero_points,
        "matrix_scales": matrix_scales,
        "gate_matrix_scales": gate_matrix_scales,
        "packed_values": packed_values,
        "packed_scales": packed_scales,
    }
    enqueue("repack", sizes | fields)
    return packed_values, packed_scales
