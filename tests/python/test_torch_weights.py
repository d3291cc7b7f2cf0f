"""prepare_weights, whose results must stand for the same numbers as the checkpoint."""

import unittest
from typing import Any

import needs

needs.no_gpu()
needs.packages("torch")

import torch
from checkpoints import FORMATS_AND_LAYOUTS, draw, spread
from dry_run import DryRunTest

from moebench import ops
from moebench.formats import FORMATS
from moebench.ops.checkpoints import ORDERS

SHAPE = EXPERTS, N, K = 3, 160, 288  # both end inside a block of scales


def numbers(weights: ops.Weights) -> torch.Tensor:
    """As kernels/gemm/shape.hpp lays out 16-bit and fp8 weights."""
    if weights.scales is None:
        return weights.values.double()
    form = FORMATS[weights.format]
    block = (form.block_rows or N, form.block_columns or K)
    return weights.values.double() * torch.cat([spread(own, block, N, K) for own in weights.scales.unbind(1)], 1)


class Reordered(unittest.TestCase):
    def test_every_order_gives_the_linear_rows_first(self) -> None:
        for format in ("none", "fp8-block", "fp8-channel", "fp8-tensor"):
            for order in (order for order in ORDERS if (format, order) != ("fp8-block", "interleaved")):
                with self.subTest(format=format, order=order):
                    checkpoint = draw(format, None, order, SHAPE, bias=True)
                    weights = checkpoint.prepare("cpu")
                    self.assertEqual((weights.gated, weights.n, weights.k), (order != "ungated", N, K))
                    self.assertTrue(torch.equal(numbers(weights), checkpoint.exact))
                    self.assertTrue(weights.bias is not None and weights.bias.double().equal(checkpoint.exact_bias))

    def test_transposed_parameters_stay_as_they_were(self) -> None:
        checkpoint = draw("none", None, "gate-first", SHAPE)
        stored = torch.nn.Parameter(checkpoint.tensors["values"].mT.contiguous())
        weights = ops.prepare_weights(stored.mT, "gate-first")
        self.assertTrue(torch.equal(numbers(weights), checkpoint.exact))
        self.assertEqual((weights.values.is_contiguous(), weights.values.requires_grad), (True, False))
        self.assertTrue(torch.equal(stored.mT, checkpoint.tensors["values"]))

    def test_rows_in_the_kernels_order_are_not_copied(self) -> None:
        for format in ("none", "fp8-block"):
            checkpoint = draw(format, None, "linear-first", SHAPE)
            self.assertEqual(checkpoint.prepare("cpu").values.data_ptr(), checkpoint.tensors["values"].data_ptr())

    def test_one_scale_of_an_expert_serves_both_matrices(self) -> None:
        checkpoint = draw("fp8-tensor", None, "gate-first", SHAPE)
        checkpoint.tensors["scales"] = torch.tensor([1.0, 2.0, 3.0])
        scales = checkpoint.prepare("cpu").scales
        assert scales is not None
        self.assertEqual(scales.flatten(1).tolist(), [[1, 1], [2, 2], [3, 3]])


class Repacked(DryRunTest):
    def test_every_layout_reaches_the_kernel_with_its_sizes(self) -> None:
        for format, layout in (each for each in FORMATS_AND_LAYOUTS if FORMATS[each[0]].bits == 4):
            for order in ORDERS:
                with self.subTest(format=format, layout=layout, order=order):
                    checkpoint = draw(format, layout, order, SHAPE, torch.float16)
                    weights = checkpoint.prepare("cpu")
                    function, fields = self.launches.pop()
                    self.assertEqual((function, weights.n, weights.k), ("repack", N, K))
                    self.assertEqual(
                        [fields[name] for name in ("experts", "rows", "columns")], [*checkpoint.exact.shape]
                    )
                    self.assertEqual((fields["order"], fields["dtype"]), (order, "fp16"))
                    self.assertEqual(fields["layout"], "fp4" if "fp4" in format else layout)
                    for name in {"values", "scales", "zero_points"} & set(checkpoint.tensors):
                        stored = checkpoint.tensors[name].contiguous().view(torch.uint8)
                        self.assertTrue(torch.equal(fields[name].view(torch.uint8), stored), name)

    def test_nvfp4_has_a_factor_for_each_matrix(self) -> None:
        for layout, stored in (("modelopt", [[2.0, 4.0]]), ("compressed-tensors", [[0.5, 0.25]])):
            for order, gate, linear in (("gate-first", 2, 4), ("interleaved", 2, 4), ("linear-first", 4, 2)):
                with self.subTest(layout=layout, order=order):
                    checkpoint = draw("nvfp4", layout, order, (1, 16, 32))
                    checkpoint.tensors["matrix_scales"] = torch.tensor(stored)
                    checkpoint.prepare("cpu")
                    fields = self.launches.pop()[1]
                    self.assertEqual(
                        (fields["gate_matrix_scales"].item(), fields["matrix_scales"].item()), (gate, linear)
                    )

    def test_mxfp4_as_gpt_oss_stores_it(self) -> None:
        checkpoint = draw("mxfp4", None, "interleaved", SHAPE)
        values, scales = checkpoint.tensors["values"], checkpoint.tensors["scales"]
        checkpoint.tensors = {"values": values.unflatten(2, (-1, 16)), "scales": scales.view(torch.float8_e8m0fnu)}
        checkpoint.prepare("cpu")
        fields = self.launches.pop()[1]
        self.assertTrue(torch.equal(fields["values"], values) and torch.equal(fields["scales"], scales))


class Refused(DryRunTest):
    def test_a_refusal_names_its_cause(self) -> None:
        plain, blocks = draw("none", None, "gate-first", SHAPE), draw("fp8-block", None, "gate-first", SHAPE)
        by_tensor, awq = draw("fp8-tensor", None, "gate-first", SHAPE), draw("int4z-g32", "awq", "gate-first", SHAPE)
        cases: list[tuple[Any, dict[str, Any], str]] = [
            (plain, {"order": "up-first"}, "order is 'up-first', but must be one of 'gate-first',"),
            (plain, {"format": "fp8"}, "format is 'fp8', but must be one of 'none',"),
            (plain, {"values": plain.tensors["values"].float()}, "values is torch.float32, but must be"),
            (plain, {"values": plain.tensors["values"][0]}, "values has the shape [320, 288]"),
            (plain, {"values": plain.tensors["values"][:, 1:]}, "an even number of rows, but these have 319"),
            (plain, {"scales": torch.ones(EXPERTS)}, "the format none has no scales"),
            (plain, {"bias": torch.ones(EXPERTS, N).bfloat16()}, "bias has the shape [3, 160], but must have [3, 320]"),
            (blocks, {"scales": None}, "the format fp8-block needs scales"),
            (blocks, {"scales": torch.ones(EXPERTS, 3, 3)}, "scales has the shape [3, 3, 3], but must have [3, 4, 3]"),
            (blocks, {"order": "interleaved"}, "fp8-block weights cannot be interleaved"),
            (by_tensor, {"input_scale": torch.ones(EXPERTS)}, "input_scale must be one number for all experts"),
            (awq, {"dtype": None}, "dtype is None, but must be one of torch.bfloat16, torch.float16"),
            (awq, {"layout": None}, "the format int4z-g32 needs layout"),
            (awq, {"layout": "gptq"}, "scales has the shape [3, 9, 320], but must have [3, 72, 40]"),
            (awq, {"format": "int4z-g128"}, "scales has the shape [3, 9, 320], but must have [3, 3, 320]"),
            (awq, {"format": "int4-g32"}, "the format int4-g32 has no zero_points"),
        ]
        for checkpoint, changes, cause in cases:
            with self.subTest(cause):
                valid = (
                    {"order": checkpoint.order, "format": checkpoint.format} | checkpoint.tensors | checkpoint.options
                )
                with self.assertRaises(ValueError) as refusal:
                    ops.prepare_weights(**(valid | changes))
                self.assertIn(cause, str(refusal.exception))
        self.assertEqual(self.launches, [])


if __name__ == "__main__":
    unittest.main()
