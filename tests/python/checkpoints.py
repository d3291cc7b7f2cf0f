"""Random weights in each checkpoint's layout, beside the numbers that they stand for."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from moebench import ops

FP8 = torch.float8_e4m3fn
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], dtype=torch.float64)

# Every format, and every layout.
FORMATS_AND_LAYOUTS: list[tuple[str, str | None]] = [
    ("none", None),
    ("fp8-block", None),
    ("fp8-channel", None),
    ("fp8-tensor", None),
    ("mxfp4", None),
    ("nvfp4", "modelopt"),
    ("nvfp4", "compressed-tensors"),
    ("int4-g32", "compressed-tensors"),
    ("int4-g64", "gptq"),
    ("int4-g128", "awq"),
    ("int4z-g32", "gptq"),
    ("int4z-g64", "compressed-tensors"),
    ("int4z-g64", "gptq-v2"),
    ("int4z-g128", "awq"),
]


@dataclass
class Checkpoint:
    format: str
    order: str
    tensors: dict[str, Tensor]  # as prepare_weights names them
    options: dict[str, Any]
    exact: Tensor  # float64 [experts, rows, k], linear rows first
    exact_bias: Tensor | None

    def prepare(self, device: str) -> ops.Weights:
        moved: dict[str, Any] = {name: tensor.to(device) for name, tensor in self.tensors.items()}
        return ops.prepare_weights(order=self.order, format=self.format, **moved, **self.options)


def spread(scales: Tensor, block: tuple[int, int], n: int, k: int) -> Tensor:
    return scales.double().repeat_interleave(block[0], 1).repeat_interleave(block[1], 2)[:, :n, :k]


def _matrix(format: str, experts: int, n: int, k: int, dtype: torch.dtype) -> dict[str, Tensor]:
    """Unpacked, with the rows along dimension 1. It keeps the size of a row that it multiplies."""
    size = k**-0.5
    if format == "none":
        values = (torch.randn(experts, n, k) * size).to(dtype)
        return {"values": values, "exact": values.double()}
    if format.startswith("fp8"):
        block = {"fp8-block": (128, 128), "fp8-channel": (1, k), "fp8-tensor": (n, k)}[format]
        values = (torch.randn(experts, n, k) * 64).clamp(-448, 448).to(FP8).float()
        scales = (0.5 + torch.rand(experts, -(-n // block[0]), -(-k // block[1]))) * size / 64
        return {"values": values, "scales": scales, "exact": values.double() * spread(scales, block, n, k)}

    group = {"mxfp4": 32, "nvfp4": 16}.get(format) or int(format.partition("-g")[2])
    codes, shape = torch.randint(16, (experts, n, k)), (experts, n, -(-k // group))
    if format == "mxfp4":
        exponents = torch.randint(-1, 2, shape) + torch.tensor(size / 4).log2().round().long()
        exact = E2M1[codes] * spread(2.0**exponents, (1, group), n, k)
        return {"values": codes, "scales": exponents + 127, "exact": exact}
    if format == "nvfp4":
        scales = (16 + 48 * torch.rand(shape)).to(FP8).float()
        factors = (0.5 + torch.rand(experts, 1)) * size / 120
        exact = E2M1[codes] * spread(scales, (1, group), n, k) * factors[..., None]
        return {"values": codes, "scales": scales, "matrix_scales": factors, "exact": exact}
    scales = ((0.5 + torch.rand(shape)) * size / 6).to(dtype)
    zeros = torch.randint(16, shape) if format.startswith("int4z") else torch.full(shape, 8)
    exact = (codes - spread(zeros, (1, group), n, k)) * spread(scales, (1, group), n, k)
    return {"values": codes, "scales": scales, "exact": exact} | ({"zero_points": zeros} if "z" in format else {})


def _joined(matrices: list[Tensor], order: str) -> Tensor:
    """From the linear matrix and the gates."""
    if order == "interleaved":
        return torch.stack(matrices[::-1], 2).flatten(1, 2)
    return torch.cat(matrices[::-1] if order == "gate-first" else matrices, 1)


def _bytes(codes: Tensor) -> Tensor:
    return (codes[..., 0::2] + 16 * codes[..., 1::2]).to(torch.uint8).contiguous()


def _words(codes: Tensor, awq: bool = False) -> Tensor:
    """Eight codes along the last dimension in each int32."""
    eights = codes.unflatten(-1, (-1, 8))
    return _bytes((eights[..., [0, 2, 4, 6, 1, 3, 5, 7]] if awq else eights).flatten(-2)).view(torch.int32)


def _packed(plain: dict[str, Tensor], format: str, layout: str | None) -> dict[str, Tensor]:
    if format == "none":
        return plain
    values, scales = plain["values"], plain["scales"]
    if format.startswith("fp8"):
        return {"values": values.to(FP8), "scales": scales if format == "fp8-block" else scales[..., 0]}
    if format == "mxfp4":
        return {"values": _bytes(values), "scales": scales.to(torch.uint8)}
    if format == "nvfp4":
        factors = plain["matrix_scales"] if layout == "modelopt" else 1 / plain["matrix_scales"]
        return {"values": _bytes(values), "scales": scales.to(FP8), "matrix_scales": factors}
    by_rows, awq = layout == "compressed-tensors", layout == "awq"
    packed = {
        "values": _words(values.mT, awq) if awq else _words(values) if by_rows else _words(values).mT,
        "scales": scales if by_rows else scales.mT,
    }
    if "zero_points" in plain:
        words = _words((plain["zero_points"].mT - int(layout == "gptq")) % 16, awq)
        packed["zero_points"] = words.mT if by_rows else words
    return packed


def draw(
    format: str,
    layout: str | None,
    order: str,
    shape: tuple[int, int, int],
    dtype: torch.dtype = torch.bfloat16,
    bias: bool = False,
) -> Checkpoint:
    """`shape` is (experts, n, k)."""
    matrices = [_matrix(format, *shape, dtype) for _ in range(1 if order == "ungated" else 2)]
    exact = torch.cat([matrix.pop("exact") for matrix in matrices], 1)
    plain = {name: _joined([matrix[name] for matrix in matrices], order) for name in matrices[0]}
    made = Checkpoint(format, order, _packed(plain, format, layout), {"layout": layout, "dtype": dtype}, exact, None)
    if format == "fp8-tensor":
        made.tensors["input_scale"] = torch.tensor(3 / 448 if order != "ungated" else 10 / 448)
    if bias:
        biases = [torch.randn(shape[:2]).to(dtype) for _ in matrices]
        made.tensors["bias"], made.exact_bias = _joined(biases, order), torch.cat(biases, 1).double()
    return made
