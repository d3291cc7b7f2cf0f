"""Every operator in a CUDA graph and under torch.compile, on inputs that change afterwards."""

import unittest
from collections.abc import Callable
from typing import Any

import needs

DEVICE = needs.gpu()

import reference
import torch
from cases import EXPERTS, FEW, HIDDEN, MANY, TOP_K, Inputs, calls, draw_inputs, moved, outputs_of, small_layer
from reference import assert_right, assert_within, spacing

from moebench import ops


def all_calls(format: str) -> dict[str, Callable[[Inputs], Any]]:
    experts = small_layer(format).prepare(DEVICE)
    return calls(experts, (torch.randn(EXPERTS, HIDDEN) * HIDDEN**-0.5).bfloat16().to(DEVICE))


def assert_same(name: str, found: Any, eager: Any) -> None:
    """A GEMM that is split along k adds its pieces in any order, which can tip a few roundings."""
    for number, (own, expected) in enumerate(zip(outputs_of(found), outputs_of(eager), strict=True)):
        expected = expected.cpu().double()
        multiplies = name.startswith(("moe_", "grouped_gemm"))
        tolerance = 2 * spacing(own.dtype, expected.abs().max()) if multiplies else 0
        assert_within(f"output {number} of {name}", own, expected, tolerance)


class Graphs(unittest.TestCase):
    def test_a_replay_follows_its_inputs(self) -> None:
        for format, tokens in (("none", FEW), ("fp8-block", FEW), ("mxfp4", MANY)):
            with self.subTest(format=format, tokens=tokens):
                operators, inputs = all_calls(format), moved(draw_inputs(tokens), DEVICE)
                changed = moved(draw_inputs(tokens, seed=5), DEVICE)
                eager = {name: call(changed) for name, call in operators.items()}
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph):
                    replayed = {name: call(inputs) for name, call in operators.items()}
                graph.replay()
                for name, tensor in inputs.items():
                    tensor.copy_(changed[name])
                graph.replay()
                for name in operators:
                    assert_same(name, replayed[name], eager[name])


class Compile(unittest.TestCase):
    def setUp(self) -> None:
        torch.compiler.reset()

    def test_every_operator_with_any_number_of_tokens(self) -> None:
        operators = all_calls("none")

        def run(inputs: Inputs) -> dict[str, Any]:
            return {name: call(inputs) for name, call in operators.items()}

        compiled = torch.compile(run, backend="aot_eager", fullgraph=True)
        for tokens in (MANY, FEW):
            inputs = moved(draw_inputs(tokens), DEVICE)
            found, eager = compiled(inputs), run(inputs)
            for name in operators:
                assert_same(name, found[name], eager[name])

    def test_the_layer_in_inductors_own_graphs(self) -> None:
        layer, router = small_layer(), ops.Router(TOP_K)
        experts = layer.prepare(DEVICE)
        workspace = ops.layer_workspace(experts, FEW, TOP_K)

        def run(x: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            return ops.moe_layer(x, logits, router, experts, workspace)

        compiled = torch.compile(run, mode="reduce-overhead", fullgraph=True)
        for seed in range(4):  # it warms up, records, and then replays
            given = draw_inputs(FEW, seed)
            y = compiled(given["x"].to(DEVICE), given["logits"].to(DEVICE))
            assert_right(f"y of call {seed}", y, layer.output(given["x"], *reference.route(given["logits"], router)))
        self.assertEqual(torch._dynamo.utils.counters["inductor"]["cudagraph_skips"], 0)


if __name__ == "__main__":
    unittest.main()
