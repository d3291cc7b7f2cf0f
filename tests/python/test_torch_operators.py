"""The operators without a GPU: their outputs' shapes, what reaches the C API, and torch.compile."""

import re
import unittest
from typing import Any

import needs

needs.no_gpu()
needs.packages("torch")

import torch
from cases import (
    EXPERTS,
    FEW,
    HIDDEN,
    INTERMEDIATE,
    MANY,
    TOP_K,
    Inputs,
    calls,
    draw_inputs,
    moved,
    outputs_of,
    small_layer,
)
from checkpoints import FORMATS_AND_LAYOUTS
from dry_run import DryRunTest
from torch import bfloat16, float8_e4m3fn, float32, int32

from moebench import ops


def expected_outputs(tokens: int) -> dict[str, list[tuple[torch.dtype, list[int]]]]:
    rows, pairs, choices = (bfloat16, [tokens, HIDDEN]), (int32, [tokens * TOP_K]), (int32, [tokens, TOP_K])
    same_as_x = "moe_layer moe_experts weighted_sum gather scatter_add_ gather_scale split_shuffling"
    return {name: [rows] for name in same_as_x.split()} | {
        "route": [choices, (float32, [tokens, TOP_K])],
        "grouped_gemm": [(bfloat16, [tokens, INTERMEDIATE])],
        "sort_pairs": [(int32, [EXPERTS + 1]), pairs, choices],
        "gather_scale_quant": [(float8_e4m3fn, [tokens, HIDDEN]), (float32, [tokens])],
        "index_shuffling": [(int32, [EXPERTS + 2]), pairs, pairs],
        "combine_shuffling": [rows, (int32, [EXPERTS + 1])],
    }


def all_calls(device: str, format: str = "none", layout: str | None = None) -> Any:
    """One function that calls every operator."""
    experts = small_layer(format, layout).prepare(device)
    operators = calls(experts, torch.zeros(EXPERTS, HIDDEN, dtype=bfloat16, device=device))

    def run(inputs: Inputs) -> dict[str, Any]:
        return {name: call(inputs) for name, call in operators.items()}

    return run


class OperatorTest(DryRunTest):
    def assert_outputs(self, results: dict[str, Any], tokens: int) -> None:
        for name, result in results.items():
            found = [(output.dtype, list(output.shape)) for output in outputs_of(result)]
            self.assertEqual(found, expected_outputs(tokens)[name.split()[0]], name)


class Eager(OperatorTest):
    def test_the_cases_cover_every_operator(self) -> None:
        covered = {name.split()[0] for name in all_calls("meta")(moved(draw_inputs(FEW), "meta"))}
        self.assertCountEqual([*covered, "repack"], torch.ops.moebench)

    def test_every_operator_passes_the_c_apis_checks_in_every_format(self) -> None:
        for format, layout in FORMATS_AND_LAYOUTS:
            with self.subTest(format=format, layout=layout):
                run = all_calls("cpu", format, layout)
                self.launches.clear()
                results = run(draw_inputs(FEW))
                self.assert_outputs(results, FEW)
                self.assertEqual(len(self.launches), len(results))

    def test_meta_tensors_launch_nothing(self) -> None:
        self.assert_outputs(all_calls("meta", "mxfp4")(moved(draw_inputs(MANY), "meta")), MANY)
        self.assertEqual(self.launches, [])

    def test_no_tokens(self) -> None:
        self.assert_outputs(all_calls("cpu")(draw_inputs(0)), 0)

    def test_the_manuals_layer(self) -> None:
        (program,) = re.findall(r"```python\n(.*?)```", (needs.ROOT / "docs/library.md").read_text(), re.DOTALL)
        exec(program.replace('"cuda"', '"cpu"'), {})
        self.assertEqual([(function, fields["tokens"]) for function, fields in self.launches], [("layer", 128)])

    def test_a_layers_options_reach_their_fields(self) -> None:
        activation = ops.Activation("swiglu", limit=7.0, alpha=1.702, linear_offset=1.0)
        experts = small_layer("fp8-tensor", bias=True)._replace(activation=activation).prepare("cpu")
        bias, x = torch.zeros(EXPERTS - 2), draw_inputs(FEW)["x"]
        router = ops.Router(
            3, "grouped-sigmoid", False, 2.5, groups=3, top_groups=2, choice_bias=bias, shared_experts=2
        )
        addend, logits = x.clone(), torch.zeros(FEW, EXPERTS - 2)
        y = ops.moe_layer(x, logits, router, experts, ops.layer_workspace(experts, FEW, 5), addend)
        ((function, fields),) = self.launches
        self.assertEqual((function, fields["top_k"], fields["activation"]), ("layer", 5, activation._asdict()))
        options = ("top_k", "rule", "renormalize", "scale", "groups", "top_groups", "shared_experts", "experts")
        self.assertEqual([fields["router"][name] for name in options], [3, "grouped-sigmoid", False, 2.5, 3, 2, 2, 6])
        tensors = [(fields["x"], x), (fields["y"], y), (fields["addend"], addend)]
        tensors += [(fields["router"]["logits"], logits), (fields["router"]["choice_bias"], bias)]
        for gemm in ("first", "second"):
            given = getattr(experts, gemm)._asdict()
            tensors += [(fields[gemm][name], given[name]) for name in ("values", "scales", "bias", "input_scale")]
        self.assertEqual([found.data_ptr() for found, _ in tensors], [given.data_ptr() for _, given in tensors])


class Compiled(OperatorTest):
    def setUp(self) -> None:
        super().setUp()
        torch.compiler.reset()

    def test_one_graph_serves_every_operator_at_any_number_of_tokens(self) -> None:
        run = all_calls("cpu", "int4z-g128", "awq")
        compiled = torch.compile(run, backend="aot_eager", fullgraph=True)
        for tokens in (MANY, 17):
            inputs = draw_inputs(tokens)
            for name, tensor in inputs.items():
                if name not in ("offsets", "counts"):
                    torch._dynamo.mark_dynamic(tensor, 0)
            self.launches.clear()
            with torch.compiler.set_stance("default" if tokens == MANY else "fail_on_recompile"):
                results = compiled(inputs)
            self.assert_outputs(results, tokens)
            self.assertEqual(len(self.launches), len(results))

    def test_inductor_does_not_copy_a_workspace_that_layers_share(self) -> None:
        experts, gate = small_layer().prepare("cpu"), torch.zeros(EXPERTS, HIDDEN, dtype=bfloat16)
        workspace, routers = ops.layer_workspace(experts, FEW, TOP_K), ops.router_workspace(gate, FEW)
        router = ops.Router(TOP_K, weight=gate, workspace=routers)

        def two_layers(x: torch.Tensor) -> torch.Tensor:
            return ops.moe_layer(ops.moe_layer(x, None, router, experts, workspace), None, router, experts, workspace)

        torch.compile(two_layers, fullgraph=True)(draw_inputs(FEW)["x"])
        used = [own["workspace"]["data"].data_ptr() for _, layer in self.launches for own in (layer, layer["router"])]
        self.assertEqual(used, [workspace.data_ptr(), routers.data_ptr()] * 2)

    def test_a_refusal_comes_when_it_compiles(self) -> None:
        compiled = torch.compile(lambda x: ops.gather(x, x), backend="aot_eager", fullgraph=True)
        with self.assertRaisesRegex(Exception, "moebench.gather: indices is torch.bfloat16, but must be torch.int32"):
            compiled(draw_inputs(FEW)["x"])


if __name__ == "__main__":
    unittest.main()
