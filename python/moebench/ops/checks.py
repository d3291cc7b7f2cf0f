"""Refusals of a tensor's type or shape. They hold for fake tensors and symbolic sizes too."""

from collections.abc import Collection, Sequence
from typing import TypeAlias

import torch
from torch import Tensor

DTYPE_NAMES = {
    torch.bfloat16: "bf16",
    torch.float16: "fp16",
    torch.float32: "fp32",
    torch.int32: "int32",
    torch.int64: "int64",
}
SIXTEEN_BITS = (torch.bfloat16, torch.float16)
FLOATS = (*SIXTEEN_BITS, torch.float32)

Types: TypeAlias = torch.dtype | tuple[torch.dtype, ...]
Shape = Sequence[int | str]  # a word stands for any size


def expect_type(name: str, tensor: Tensor, types: Types) -> None:
    allowed = types if isinstance(types, tuple) else (types,)
    if tensor.dtype not in allowed:
        raise ValueError(f"{name} is {tensor.dtype}, but must be {' or '.join(map(str, allowed))}")


def expect(name: str, tensor: Tensor | None, types: Types, shape: Shape) -> Tensor:
    if tensor is None:
        raise ValueError(f"{name} is missing")
    expect_type(name, tensor, types)
    if tensor.dim() != len(shape) or any(
        not isinstance(wanted, str) and size != wanted for size, wanted in zip(tensor.shape, shape, strict=True)
    ):
        raise ValueError(f"{name} has the shape {list(tensor.shape)}, but must have [{', '.join(map(str, shape))}]")
    return tensor


def expect_optional(name: str, tensor: Tensor | None, types: Types, shape: Shape) -> None:
    if tensor is not None:
        expect(name, tensor, types, shape)


def expect_scalar(name: str, tensor: Tensor | None, dtype: torch.dtype) -> None:
    """Optional, and of any shape with one element."""
    if tensor is not None:
        expect(name, tensor, dtype, [1] * tensor.dim())


def expect_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}")


def expect_between(name: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise ValueError(f"{name} is {value}, but must be from {least} to {most}")
