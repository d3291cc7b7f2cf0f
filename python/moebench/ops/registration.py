"""Makes a torch operator of a function that checks its arguments, allocates its outputs and calls `enqueue`.

The same function is the operator's fake implementation, in which `enqueue` does nothing. So torch.compile sees the
shapes of a real call, and its refusals of tensors.
"""

import contextvars
import functools
import inspect
import typing
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from moebench import c_api

Function = TypeVar("Function", bound=Callable[..., Any])

_SCHEMA_TYPES = {
    Tensor: "Tensor",
    Tensor | None: "Tensor?",
    int: "int",
    int | None: "int?",
    float: "float",
    bool: "bool",
    str: "str",
    torch.dtype: "ScalarType",
}
_DEVICE_TYPES = ("cuda", "meta")
_device: contextvars.ContextVar[torch.device | None] = contextvars.ContextVar("device")  # None in a fake call


class _Argument(NamedTuple):
    name: str  # as the user knows it, such as "router.weight"
    kind: str
    default: Any


def _arguments(name: str, kind: Any, default: Any = inspect.Parameter.empty) -> Iterator[_Argument]:
    """A named tuple is an argument for each field, since a schema has no tuples."""
    if kind in _SCHEMA_TYPES:
        yield _Argument(name, _SCHEMA_TYPES[kind], default)
        return
    for field, own in kind.__annotations__.items():
        yield from _arguments(f"{name}.{field}", own)


def _regrouped(kind: Any, values: Iterator[Any]) -> Any:
    if kind in _SCHEMA_TYPES:
        return next(values)
    return kind(*[_regrouped(own, values) for own in kind.__annotations__.values()])


def _schema(arguments: list[_Argument], returns: Any, mutates: tuple[str, ...]) -> str:
    def declared(argument: _Argument) -> str:
        kind = argument.kind
        if argument.name in mutates:
            kind = kind.replace("Tensor", f"Tensor(a{mutates.index(argument.name)}!)")
        default = "" if argument.default is inspect.Parameter.empty else f"={argument.default}"
        return f"{kind} {argument.name.replace('.', '_')}{default}"

    outputs = "Tensor" if returns is Tensor else f"({', '.join('Tensor' for _ in typing.get_args(returns))})"
    return f"({', '.join(map(declared, arguments))}) -> {outputs}"


def _common_device(tensors: dict[str, Tensor]) -> torch.device:
    """Refuses what no kernel reads, whatever the operator."""
    first = next(iter(tensors))
    device = tensors[first].device
    for name, tensor in tensors.items():
        if tensor.device.type not in _DEVICE_TYPES:
            raise ValueError(f"{name} is on {tensor.device}, but must be on a CUDA device")
        if tensor.device != device:
            raise ValueError(f"{name} is on {tensor.device}, but {first} is on {device}")
        if not tensor.is_contiguous():
            shape, strides = list(tensor.shape), list(tensor.stride())
            raise ValueError(f"{name} must be contiguous, but its shape {shape} has the strides {strides}")
    return device


def operator(*mutates: str) -> Callable[[Function], Callable[..., Any]]:
    """Registers torch.ops.moebench.NAME. Its callers pass a named tuple's fields one by one."""

    def register(function: Function) -> Callable[..., Any]:
        name = function.__name__.removeprefix("_")
        signature = inspect.signature(function)
        parameters = signature.parameters.values()
        arguments = [own for each in parameters for own in _arguments(each.name, each.annotation, each.default)]

        def run(given: tuple[Any, ...], real: bool) -> Any:
            values = [*given, *(argument.default for argument in arguments[len(given) :])]
            tensors = {own.name: value for own, value in zip(arguments, values, strict=True) if torch.is_tensor(value)}
            try:
                device = _common_device(tensors)
                _device.set(device if real else None)
                flat = iter(values)
                return function(*[_regrouped(each.annotation, flat) for each in parameters])
            except ValueError as refusal:
                raise ValueError(f"moebench.{name}: {refusal}") from None

        made = torch.library.custom_op(
            f"moebench::{name}",
            lambda *given: run(given, real=True),
            mutates_args=[each.replace(".", "_") for each in mutates],
            schema=_schema(arguments, signature.return_annotation, mutates),
        )
        made.register_fake(lambda *given: run(given, real=False))
        return typing.cast(Callable[..., Any], made)

    return register


def plain_operator(*mutates: str) -> Callable[[Function], Function]:
    """The same for a function without named tuples, whose operator is called as the function would be."""

    def register(function: Function) -> Function:
        made = operator(*mutates)(function)

        @functools.wraps(function)  # for help()
        def call(*arguments: Any, **options: Any) -> Any:
            return made(*arguments, **options)

        return typing.cast(Function, call)

    return register


def _enqueue_on(device: torch.device, function: str, fields: c_api.Fields) -> None:
    with torch.cuda.device(device):
        c_api.enqueue(function, fields, torch.cuda.current_stream(device).cuda_stream)


def enqueue(function: str, fields: c_api.Fields) -> None:
    """On the current stream of the operator's device."""
    device = _device.get()
    if device is not None:
        _enqueue_on(device, function, fields)


def scratch(function: str, fields: c_api.Fields) -> Tensor | None:
    """Memory for one call, of the size that a function of the C API gives. A fake call needs none."""
    device = _device.get()
    return None if device is None else torch.empty(c_api.size(function, fields), dtype=torch.uint8, device=device)
