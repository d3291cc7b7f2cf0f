"""Every tensor of every operator with a wrong shape, type, stride or device."""

import unittest
from collections.abc import Callable, Iterator
from typing import Any

import needs

needs.no_gpu()
needs.packages("torch")

import torch
from cases import EXPERTS, FEW, HIDDEN, TOP_K, calls, draw_inputs, moved, small_layer
from dry_run import DryRunTest
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from moebench import ops


class Calls(TorchDispatchMode):  # type: ignore[misc]
    """Records those of our operators, with their arguments."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: list[tuple[Any, tuple[Any, ...]]] = []

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.namespace == "moebench":
            self.seen.append((function, args))
        return function(*args, **(kwargs or {}))


def spoilt_calls(spoil: Callable[[Tensor], Tensor]) -> Iterator[tuple[str, Any, list[Any]]]:
    """Valid calls but for one tensor: a pattern of how a refusal names it, the operator and the arguments."""
    gate, inputs = torch.empty(EXPERTS, HIDDEN, dtype=torch.bfloat16, device="meta"), moved(draw_inputs(FEW), "meta")
    with Calls() as recorded:
        for format, layout in (("none", None), ("fp8-block", None), ("nvfp4", "modelopt"), ("int4z-g64", "gptq")):
            for call in calls(small_layer(format, layout, bias=True).prepare("meta"), gate).values():
                call(inputs)
    for operator, given in recorded.seen:
        for at, (argument, value) in enumerate(zip(operator._schema.arguments, given, strict=False)):
            if torch.is_tensor(value):
                name = argument.name.replace("x_or_logits", "(x|logits|x_or_logits)").replace("_", "[._]")
                yield name, operator, [*given[:at], spoil(value), *given[at + 1 :]]


class EveryTensor(unittest.TestCase):
    def assert_refused(self, spoil: Callable[[Tensor], Tensor], cause: str) -> None:
        count = 0
        for name, operator, arguments in spoilt_calls(spoil):
            count += 1
            with self.subTest(operator=operator, tensor=name), self.assertRaisesRegex(ValueError, cause.format(name)):
                operator(*arguments)
        self.assertGreater(count, 200)

    def test_a_wrong_type(self) -> None:
        self.assert_refused(Tensor.double, r"^moebench\.\w+: .*({}|prepared for) is torch.float64, but must be torch")

    def test_a_further_dimension(self) -> None:
        self.assert_refused(lambda own: own.new_empty((*own.shape, 2)), r"^moebench\.\w+: {} has the shape")

    def test_gaps_between_elements(self) -> None:
        self.assert_refused(lambda own: own.new_empty((*own.shape, 2))[..., 0], r"^moebench\.\w+: {} must be contig")

    def test_on_the_cpu(self) -> None:
        self.assert_refused(lambda own: torch.empty_like(own, device="cpu"), "{} is on cpu, but must be on a CUDA")


class TensorsThatDisagree(DryRunTest):
    def setUp(self) -> None:
        super().setUp()
        self.given, self.experts = draw_inputs(FEW), small_layer().prepare("cpu")
        self.given["workspace"] = ops.layer_workspace(self.experts, FEW, TOP_K)

    def layer(self, **changes: Any) -> None:
        arguments: dict[str, Any] = {name: self.given[name] for name in ("x", "logits", "workspace")}
        ops.moe_layer(**{**arguments, "router": ops.Router(TOP_K), "experts": self.experts, **changes})

    def assert_refused(self, cause: str, call: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        self.launches.clear()
        with self.assertRaises(ValueError) as refusal:
            call(*arguments, **options)
        self.assertIn(cause, str(refusal.exception))
        self.assertEqual(self.launches, [])

    def test_in_a_layer(self) -> None:
        x, logits, first = self.given["x"], self.given["logits"], self.experts.first
        fewer = self.experts.second._replace(values=self.experts.second.values[:7])
        cases: list[tuple[str, dict[str, Any]]] = [
            ("x has the shape [3, 383], but must have [tokens, 384]", {"x": x[:, 1:].contiguous()}),
            ("x must be contiguous, but its shape [3, 384] has the strides [1, 3]", {"x": x.T.contiguous().T}),
            ("experts.first.values is torch.bfloat16, but must be torch.float16", {"x": x.half()}),
            ("logits has the shape [2, 8], but must have [3, experts]", {"logits": logits[:2]}),
            ("logits has the shape [3, 7], but must have [tokens, 8]", {"logits": logits[:, :7].contiguous()}),
            ("logits is on meta, but x is on cpu", {"logits": logits.to("meta")}),
            ("pass either logits or a router with a weight", {"logits": None}),
            ("addend has the shape [2, 384], but must have [3, 384]", {"addend": x[:2]}),
            ("experts.second.values has the shape [7,", {"experts": self.experts._replace(second=fewer)}),
            ("the second weights must be ungated", {"experts": self.experts._replace(second=first)}),
            ("moebench.moe_layer: the rule is 'best'", {"router": ops.Router(TOP_K, "best")}),
            ("but this call needs", {"x": x.repeat(99, 1), "logits": logits.repeat(99, 1)}),
            ("the workspace must be aligned to 256 bytes", {"workspace": self.given["workspace"].repeat(2)[16:]}),
        ]
        for cause, changes in cases:
            with self.subTest(cause):
                self.assert_refused(cause, self.layer, **changes)

    def test_4_bit_weights_that_were_prepared_for_another_type(self) -> None:
        experts = small_layer("mxfp4", dtype=torch.float16).prepare("cpu")
        self.assert_refused(
            "the type that experts.first was prepared for is torch.float16", self.layer, experts=experts
        )

    def test_in_the_other_operators(self) -> None:
        x, ids, weights, indices = (self.given[name] for name in ("x", "ids", "weights", "indices"))
        offsets, scores, workspace = (self.given[name] for name in ("offsets", "scores", "workspace"))
        gemm = (ops.grouped_gemm, x, self.experts.first)
        self.assert_refused("ids has the shape [2, 2]", ops.moe_experts, x, ids[:2], weights, self.experts, workspace)
        self.assert_refused("offsets has the shape [8], but must have [9]", *gemm, offsets[1:], workspace)
        self.assert_refused("swiglu and geglu need gated weights", *gemm, offsets, workspace)
        self.assert_refused("sorted_pairs has the shape [6]", *gemm, offsets, workspace, sorted_pairs=ids.flatten())
        self.assert_refused("router.workspace is missing", ops.route, x, ops.Router(1, weight=x))
        self.assert_refused("source has the shape [2, 384]", ops.scatter_add_, x, indices, x[:2])
        self.assert_refused("valid_rows has the shape [9]", ops.gather, x, indices, offsets)
        self.assert_refused("scores has the shape [2, 8]", ops.gather_scale, x, indices, indices, scores[:2])
        self.assert_refused("weights has the shape [2, 2]", ops.weighted_sum, x, ids, weights[:2])
        self.assert_refused("experts is 0, but must be from 1 to 4096", ops.sort_pairs, ids, 0)
        self.assert_refused("expert_end is 9, but must be from 0 to 8", ops.index_shuffling, scores, expert_end=9)


if __name__ == "__main__":
    unittest.main()
