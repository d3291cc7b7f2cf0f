"""What the C API refuses, and the sizes that it gives. A call that passes all checks then finds no GPU."""

import copy
import unittest
from typing import Any

import needs

from moebench import c_api
from moebench.formats import FORMATS

needs.no_gpu()
DATA = 4096  # an address that nothing reads
Fields = dict[str, Any]


def data(names: str) -> Fields:
    return dict.fromkeys(names.split(), DATA)


def weights(n: int, k: int, gated: bool) -> Fields:
    return {"format": "none", "experts": 8, "n": n, "k": k, "gated": gated, "values": DATA}


def valid_calls() -> dict[str, Fields]:
    workspace, activation = {"data": DATA, "bytes": 1 << 30}, {"name": "swiglu", "alpha": 1.0}
    router = {"rule": "softmax", "tokens": 5, "experts": 8, "top_k": 2, "scale": 1.0, "groups": 1, "top_groups": 1}
    router |= data("logits ids weights")
    common = {"dtype": "bf16", "top_k": 2, "activation": activation, "workspace": workspace}
    layer = common | {"tokens": 5, "first": weights(96, 64, True), "second": weights(64, 96, False), "router": router}
    rows = {"dtype": "fp16", "index_dtype": "int64", "rows": 3, "indexed_rows": 5, "hidden": 7}
    rows |= data("in indices out")
    scaled = rows | {"experts": 8} | data("scores expert_ids")
    sizes = {"tokens": 5, "top_k": 2, "experts": 8}
    blocks = {"rows": 5, "hidden": 7, "ranks": 2, "experts": 8, "expert_end": 8} | data("in counts out")
    checkpoint = {"dtype": "bf16", "format": "mxfp4", "layout": "fp4", "order": "gate-first", "experts": 8}
    return {
        "repack": checkpoint | {"rows": 64, "columns": 64} | data("values scales packed_values packed_scales"),
        "route": router,
        "layer": layer | data("x y"),
        "grouped_gemm": common | {"rows": 5, "weights": weights(96, 64, True)} | data("a offsets sorted_pairs c"),
        "sort_pairs": sizes | data("ids offsets sorted_pairs positions scratch"),
        "weighted_sum": {"dtype": "bf16", "tokens": 5, "top_k": 2, "hidden": 7} | data("rows positions out"),
        "gather": rows,
        "scatter_add": rows,
        "gather_scale": scaled,
        "gather_scale_quant": scaled | data("scales"),
        "index_shuffling": sizes | {"score_dtype": "fp32"} | data("scores counts expert_ids token_ids scratch"),
        "combine_shuffling": blocks,
        "split_shuffling": blocks,
    }


def changed(function: str, changes: Fields) -> Fields:
    """A key is a field, or a path such as "first.n"."""
    fields = copy.deepcopy(valid_calls()[function])
    for path, value in changes.items():
        struct, _, field = path.rpartition(".")
        (fields[struct] if struct else fields)[field] = value
    return fields


FP8_GEMM = {"weights.format": "fp8-block", "weights.scales": DATA}
ROUTER_GEMM = {"logits": None, "dtype": "bf16", "hidden": 64} | data("x weight")
REFUSALS: list[tuple[str, Fields, str]] = [
    ("layer", {"dtype": "fp32"}, "dtype is 'fp32', but must be one of bf16, fp16"),
    ("layer", {"tokens": -1}, "tokens is -1, but must be from 0 to"),
    ("layer", {"tokens": (1 << 32) + 5}, "tokens is 4294967301, but"),
    ("layer", {"top_k": 33}, "top_k is 33, but must be from 1 to 32"),
    ("layer", {"first.format": "int3"}, "format is 'int3', but must be one of none, fp8-block,"),
    ("layer", {"first.format": "mxfp4"}, "must have one format"),
    ("layer", {"first.format": "mxfp4", "second.format": "mxfp4"}, "the weights' scales is null"),
    ("layer", {"first.input_scale": DATA}, "fp8-tensor needs an input_scale, and no other"),
    ("layer", {"first.power_of_two_scales": 1}, "only for fp8-block and fp8-channel"),
    ("layer", {"second.k": 95}, "second.k is 95, but must be 96"),
    ("layer", {"second.n": 65}, "second.n is 65, but must be 64"),
    ("layer", {"second.experts": 7}, "second.experts is 7, but must be 8"),
    ("layer", {"second.gated": 1}, "the second weights must be ungated"),
    ("layer", {"activation.name": "relu2"}, "swiglu and geglu need gated weights"),
    ("layer", {"activation.name": "none", "first.gated": 0}, "a layer needs an activation"),
    ("layer", {"activation.alpha": 0.0}, "alpha must be above 0"),
    ("layer", {"activation.limit": float("nan")}, "limit must be at least 0"),
    ("layer", {"workspace.bytes": 100}, "the workspace has 100 bytes, but this call needs"),
    ("layer", {"workspace.data": DATA + 64}, "the workspace must be aligned to 256 bytes"),
    ("layer", {"x": DATA + 1}, "x must be aligned to 2 bytes"),
    ("layer", {"router": None}, "a layer needs a router, or ids and weights"),
    ("layer", {"ids": DATA}, "a layer with a router takes no ids"),
    ("layer", {"router.tokens": 6}, "the router's number of tokens is 6, but must be 5"),
    ("layer", {"router.experts": 9}, "the router's experts + shared_experts is 9, but must be 8"),
    ("layer", {"router.top_k": 3}, "the router's top_k + shared_experts is 3, but must be 2"),
    ("layer", {"expected_pairs": 11}, "expected_pairs is 11, but must be from 0 to 10"),
    ("route", {"rule": "argmax"}, "the rule is 'argmax'"),
    ("route", {"top_k": 9}, "top_k is 9, but must be from 1 to 8"),
    ("route", {"scale": 0.0}, "scale must be above 0"),
    ("route", {"choice_bias": DATA}, "softmax and sigmoid have 1 group and no choice_bias"),
    ("route", {"rule": "grouped-sigmoid", "groups": 3}, "groups must divide the experts"),
    ("route", {"rule": "grouped-sigmoid", "groups": 8}, "the top_groups hold fewer than top_k"),
    ("route", {"weight": DATA}, "either logits or a weight"),
    ("route", {"logit_bias": DATA}, "only a router with a weight"),
    ("route", ROUTER_GEMM, "the workspace has 0 bytes"),
    ("grouped_gemm", {"sorted_pairs": None}, "a top_k above 1 needs sorted_pairs"),
    ("grouped_gemm", FP8_GEMM, "cast_rows is null"),
    ("repack", {"format": "fp8-block"}, "only 4-bit formats are repacked"),
    ("repack", {"layout": "awq"}, "the layout fp4 is for mxfp4 and nvfp4"),
    ("repack", {"rows": 63}, "an even number of rows"),
    ("repack", {"format": "nvfp4", "matrix_scales": DATA}, "gate_matrix_scales is null"),
    ("repack", {"format": "int4z-g32", "layout": "awq", "scale_dtype": "fp16"}, "zero_points is null"),
    ("sort_pairs", {"experts": 4097}, "experts is 4097, but must be from 1 to 4096"),
    ("gather", {"index_dtype": "fp32"}, "index_dtype is 'fp32'"),
    ("gather", {"indices": DATA + 4}, "indices must be aligned to 8 bytes"),
    ("index_shuffling", {"expert_end": 9}, "expert_end is 9, but must be from 0 to 8"),
    ("combine_shuffling", {"ranks": 0}, "ranks is 0"),
]
OPTIONAL = {("sort_pairs", "offsets"), ("sort_pairs", "sorted_pairs"), ("sort_pairs", "positions")}


class Calls(unittest.TestCase):
    def assert_passes(self, function: str, changes: Fields) -> None:
        with self.assertRaisesRegex(RuntimeError, f"moebench's {function}: the kernels cannot run on this device"):
            c_api.enqueue(function, changed(function, changes), 0)

    def test_valid_calls_get_as_far_as_the_gpu(self) -> None:
        self.assertCountEqual(valid_calls(), [name for name in c_api.FUNCTIONS if not name.endswith("_bytes")])
        for function in valid_calls():
            self.assert_passes(function, {})
        self.assert_passes("layer", {"router": None} | data("ids weights"))
        self.assert_passes("route", ROUTER_GEMM | {"workspace": {"data": DATA, "bytes": 1 << 30}})
        self.assert_passes("grouped_gemm", FP8_GEMM | data("cast_rows"))

    def test_a_refusal_names_its_cause(self) -> None:
        for function, changes, cause in REFUSALS:
            with self.subTest(function=function, changes=changes):
                with self.assertRaises(ValueError) as refusal:
                    c_api.enqueue(function, changed(function, changes), 0)
                self.assertIn(cause, str(refusal.exception))

    def test_no_needed_pointer_may_be_null(self) -> None:
        for function, fields in valid_calls().items():
            for name in (name for name, value in fields.items() if value == DATA and (function, name) not in OPTIONAL):
                with self.subTest(function=function, null=name), self.assertRaisesRegex(ValueError, name):
                    c_api.enqueue(function, fields | {name: None}, 0)

    def test_a_struct_of_zeros_is_refused(self) -> None:
        for function in valid_calls():
            with self.subTest(function=function), self.assertRaises(ValueError):
                c_api.enqueue(function, {}, 0)


class Sizes(unittest.TestCase):
    def test_every_format_has_the_bits_that_python_assumes(self) -> None:
        for name, form in FORMATS.items():
            with self.subTest(format=name):
                sizes = weights(64, 256, True) | {"format": name}
                self.assertEqual(c_api.size("cast_row_bytes", sizes), 256 + 16 if form.bits == 8 else 0)
                if form.bits == 4:
                    self.assertEqual(c_api.size("packed_value_bytes", sizes), 128 * 256 // 2)
                    bits = 8 if "fp4" in name else 20 if form.zero_points else 16
                    scale_bytes = 128 * 256 // form.block_columns * bits // 8
                    self.assertEqual(c_api.size("packed_scale_bytes", sizes), 32 + scale_bytes)

    def test_the_workspace_that_is_asked_for_is_just_enough(self) -> None:
        for function, changes in (("layer", {}), ("route", ROUTER_GEMM), ("grouped_gemm", {})):
            with self.subTest(function=function):
                fields = changed(function, changes)
                size = c_api.size(f"{function.removeprefix('grouped_')}_workspace_bytes", fields)
                with self.assertRaisesRegex(RuntimeError, "cannot run on this device"):
                    c_api.enqueue(function, fields | {"workspace": {"data": DATA, "bytes": size}}, 0)
                with self.assertRaisesRegex(ValueError, f"this call needs {size}"):
                    c_api.enqueue(function, fields | {"workspace": {"data": DATA, "bytes": size - 1}}, 0)

    def test_a_routers_workspace_serves_smaller_ones(self) -> None:
        sizes = [
            c_api.size("route_workspace_bytes", {"tokens": tokens, "experts": experts})
            for tokens, experts in ((1, 8), (1, 256), (33, 256), (8192, 256), (8192, 4096))
        ]
        self.assertEqual(sizes, sorted(set(sizes)))


if __name__ == "__main__":
    unittest.main()
