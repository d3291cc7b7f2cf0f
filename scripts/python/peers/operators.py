"""What the operators on one GPU share."""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import torch

from moebench.plugin import Case, variant

Tensor: TypeAlias = torch.Tensor
Operator = Callable[..., Any]


def eager_and_compiled(ops: str, **arguments: Any) -> Callable[[Operator], Operator]:
    """Declares an operator as `torch-eager` and as `torch-compile`, with the further arguments of `variant`."""

    def declare(operator: Operator) -> Operator:
        compiled: list[tuple[Case, Operator]] = []

        def compile_for(case: Case) -> Operator:
            if not compiled or compiled[0][0] is not case:
                torch.compiler.reset()  # past a few shapes of one function, PyTorch would stop compiling it
                compiled[:] = [(case, torch.compile(operator, dynamic=False, fullgraph=True))]
            return compiled[0][1]

        def call(case: Case, **values: Any) -> Any:
            return compile_for(case)(**values)

        signature = inspect.signature(operator)
        case = inspect.Parameter("case", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        vars(call)["__signature__"] = signature.replace(parameters=[case, *signature.parameters.values()])
        variant("torch-eager", ops, **arguments)(operator)
        variant("torch-compile", ops, **arguments)(call)
        return operator

    return declare


def sort_pairs(ids: Tensor, experts: int) -> tuple[Tensor, Tensor, Tensor]:
    """The ids in order, the (token, choice) pair of each, and where each expert's run ends."""
    ordered, pairs = ids.flatten().sort()
    numbers = torch.arange(experts, dtype=ids.dtype, device=ids.device)
    return ordered, pairs, torch.searchsorted(ordered, numbers, right=True, out_int32=True)
