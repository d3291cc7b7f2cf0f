"""The layer, the grouped GEMM and the router against the reference."""

import unittest

import needs

DEVICE = needs.gpu()

import reference
import torch
from cases import EXPERTS, FEW, FEWEST, HIDDEN, MANY, TOP_K, draw_inputs, moved, small_layer
from checkpoints import FORMATS_AND_LAYOUTS
from reference import Layer, Noisy, assert_right, assert_within

from moebench import ops


class TheLayer(unittest.TestCase):
    def check(self, layer: Layer, router: ops.Router | None = None, tactics: tuple[str, str] = ("", "")) -> None:
        """Many tokens come first, so that the few find a workspace that has been used."""
        router = router or ops.Router(TOP_K)
        experts = layer.prepare(DEVICE)
        first, second = experts.first._replace(tactic=tactics[0]), experts.second._replace(tactic=tactics[1])
        experts = experts._replace(first=first, second=second)
        workspace = ops.layer_workspace(experts, MANY, router.top_k + router.shared_experts)
        for tokens in (MANY, FEW, FEWEST):
            given = draw_inputs(tokens, dtype=layer.first.options["dtype"])
            x, logits = given["x"], given["logits"][:, : EXPERTS - router.shared_experts].contiguous()
            y = ops.moe_layer(x.to(DEVICE), logits.to(DEVICE), router, experts, workspace)
            assert_right(f"y of {tokens} tokens", y, layer.output(x, *reference.route(logits, router)))

    def test_every_format_with_gate_rows_first(self) -> None:
        for format, layout in FORMATS_AND_LAYOUTS:
            with self.subTest(format=format, layout=layout):
                self.check(small_layer(format, layout))

    def test_fp16_with_linear_rows_first(self) -> None:
        for format, layout in (("none", None), ("fp8-block", None), ("nvfp4", "modelopt"), ("int4z-g128", "awq")):
            with self.subTest(format=format):
                self.check(small_layer(format, layout, "linear-first", torch.float16))

    def test_interleaved_rows_with_biases_and_clamps(self) -> None:
        activation = ops.Activation("swiglu", limit=1.5, alpha=1.702, linear_offset=1.0)
        for format in ("none", "fp8-channel", "mxfp4"):
            with self.subTest(format=format):
                self.check(small_layer(format, order="interleaved", bias=True)._replace(activation=activation))

    def test_other_activations(self) -> None:
        for name, order in (("geglu", "gate-first"), ("relu2", "ungated"), ("relu", "ungated")):
            with self.subTest(activation=name):
                self.check(small_layer(order=order)._replace(activation=ops.Activation(name)))

    def test_scales_that_are_powers_of_two(self) -> None:
        layer = small_layer("fp8-block")
        for weights in (layer.first, layer.second):
            weights.options["power_of_two_scales"] = True
        self.check(layer)

    def test_weights_that_scale_the_input(self) -> None:
        self.check(small_layer()._replace(weights_scale_input=True), ops.Router(1, "sigmoid", renormalize=False))

    def test_a_shared_expert_among_the_routed(self) -> None:
        self.check(small_layer(), ops.Router(TOP_K, shared_experts=1))

    def test_given_tactics(self) -> None:
        self.check(small_layer(), tactics=("mma-128x128", "stream-64x16x128-s3"))
        with self.assertRaisesRegex(ValueError, "there is no tactic 'fastest'"):
            self.check(small_layer(), tactics=("fastest", ""))

    def test_given_ids_with_some_of_other_ranks_and_an_addend(self) -> None:
        layer = small_layer()
        experts = layer.prepare(DEVICE)
        workspace = ops.layer_workspace(experts, MANY, TOP_K)
        for tokens in (MANY, FEW, FEWEST):
            given = draw_inputs(tokens)
            given["ids"][0], given["ids"][1, 0] = -1, EXPERTS
            given["addend"] = given["x"].flip(0)
            on = moved(given, DEVICE)
            y = ops.moe_experts(on["x"], on["ids"], on["weights"], experts, workspace, on["addend"])
            exact = layer.output(given["x"], given["ids"], given["weights"])
            assert_right(f"y of {tokens} tokens", y, Noisy(exact.value + given["addend"], exact.variance))

    def test_the_routers_own_gemm(self) -> None:
        layer = small_layer("fp8-block")
        experts, gate = layer.prepare(DEVICE), (torch.randn(EXPERTS, HIDDEN) * HIDDEN**-0.5).bfloat16()
        router = ops.Router(TOP_K, weight=gate.to(DEVICE), workspace=ops.router_workspace(gate.to(DEVICE), MANY))
        workspace = ops.layer_workspace(experts, MANY, TOP_K)
        for tokens in (MANY, FEW):
            x = draw_inputs(tokens)["x"]
            y = ops.moe_layer(x.to(DEVICE), None, router, experts, workspace)
            routed = reference.route(x.double() @ gate.double().T, router)
            assert_right(f"y of {tokens} tokens", y, layer.output(x, *routed))

    def test_no_tokens_and_too_many(self) -> None:
        experts = small_layer().prepare(DEVICE)
        workspace, on = ops.layer_workspace(experts, FEW, TOP_K), moved(draw_inputs(MANY), DEVICE)
        y = ops.moe_layer(on["x"][:0], on["logits"][:0], ops.Router(TOP_K), experts, workspace)
        self.assertEqual(y.shape, (0, HIDDEN))
        with self.assertRaisesRegex(ValueError, r"the workspace has \d+ bytes, but this call needs"):
            ops.moe_layer(on["x"], on["logits"], ops.Router(TOP_K), experts, workspace)


@unittest.skipUnless(torch.cuda.get_device_capability(DEVICE) == (9, 0), "needs Hopper")
class AThinShardWithManyTokens(unittest.TestCase):
    def setUp(self) -> None:
        tokens = 16384
        self.layer, self.router = small_layer("fp8-block", bias=True), ops.Router(6)
        self.experts, self.given = self.layer.prepare(DEVICE), draw_inputs(tokens)
        self.workspace = ops.layer_workspace(self.experts, tokens, self.router.top_k)
        self.on = moved(self.given, DEVICE)
        torch.cuda.synchronize()

    def run_layer(self) -> torch.Tensor:
        return ops.moe_layer(self.on["x"], self.on["logits"], self.router, self.experts, self.workspace)

    def check(self, y: torch.Tensor) -> None:
        some = slice(None, None, 16)
        routed = reference.route(self.given["logits"][some], self.router)
        assert_right("y", y[some], self.layer.output(self.given["x"][some], *routed))

    def test_sums_in_its_second_gemm_and_in_a_graph(self) -> None:
        self.on["x"].neg_()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            self.run_layer()
            torch.cuda.synchronize()
        self.assertIn("summing_kernel", " ".join(event.key for event in profile.key_averages()))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = self.run_layer()
        self.on["x"].neg_()
        graph.replay()
        self.check(y)

    @unittest.skipUnless(hasattr(torch.cuda, "GreenContext"), "needs green contexts")
    def test_runs_in_a_green_context(self) -> None:
        context = torch.cuda.GreenContext.create(64)
        context.set_context()
        try:
            y = self.run_layer().cpu()
        finally:
            context.pop_context()
        self.check(y)


class TheGroupedGemm(unittest.TestCase):
    def test_sorted_rows_and_gathered_ones(self) -> None:
        workspace, none, swiglu = ops.gemm_workspace(DEVICE), ops.Activation("none"), ops.Activation()
        for format, layout in (("none", None), ("fp8-block", None), ("mxfp4", None), ("int4z-g32", "gptq")):
            gated, plain = small_layer(format, layout).first, small_layer(format, layout, "ungated").first
            for tokens in (MANY, FEW):
                given = draw_inputs(tokens)
                on = moved(given, DEVICE)
                with self.subTest(format=format, tokens=tokens, rows="sorted"):
                    c = ops.grouped_gemm(on["x"], plain.prepare(DEVICE), on["offsets"], workspace)
                    ids = torch.arange(EXPERTS).repeat_interleave(given["offsets"].diff().long())
                    assert_right("c", c, reference.gemm(given["x"], ids, plain, none))
                with self.subTest(format=format, tokens=tokens, rows="gathered"):
                    offsets, pairs, _ = ops.sort_pairs(on["ids"], EXPERTS)
                    c = ops.grouped_gemm(on["x"], gated.prepare(DEVICE), offsets, workspace, swiglu, pairs, TOP_K)
                    rows = given["x"].repeat_interleave(TOP_K, 0)
                    assert_right("c", c, reference.gemm(rows, given["ids"].flatten().long(), gated, swiglu))


class TheRouter(unittest.TestCase):
    def test_every_rule(self) -> None:
        torch.manual_seed(2)
        bias = (torch.randn(64) * 0.05).to(DEVICE)
        for router in (
            ops.Router(6),
            ops.Router(6, renormalize=False, shared_experts=2),
            ops.Router(1, "sigmoid", renormalize=False),
            ops.Router(6, "grouped-sigmoid", scale=2.5, groups=8, top_groups=3, choice_bias=bias),
            ops.Router(6, "grouped-softmax", groups=8, top_groups=3, groups_by_best_one=True),
            ops.Router(6, "sqrt-softplus", choice_bias=bias),
        ):
            with self.subTest(router=router._replace(choice_bias=None)):
                logits = torch.randn(50, 64)
                ids, weights = ops.route(logits.to(DEVICE), router)
                right_ids, right_weights = reference.route(logits, router)
                assert_within("ids", ids, right_ids, 0)
                assert_within("weights", weights, right_weights, 2**-16)

    def test_routers_of_different_sizes_share_a_workspace(self) -> None:
        torch.manual_seed(3)
        gates = {experts: (torch.randn(experts, HIDDEN) * HIDDEN**-0.5).bfloat16() for experts in (8, 64)}
        workspace = ops.router_workspace(gates[64].to(DEVICE), 50)
        for experts, tokens in ((8, 50), (64, FEW), (64, 50), (8, FEW)):
            x, bias = torch.randn(tokens, HIDDEN).bfloat16(), torch.randn(experts)
            router = ops.Router(2, weight=gates[experts].to(DEVICE), logit_bias=bias.to(DEVICE), workspace=workspace)
            ids, weights = ops.route(x.to(DEVICE), router)
            right_ids, right_weights = reference.route(x.double() @ gates[experts].double().T + bias, router)
            assert_within(f"ids of {tokens} tokens and {experts} experts", ids, right_ids, 0)
            assert_within(f"weights of {tokens} tokens and {experts} experts", weights, right_weights, 2**-16)


if __name__ == "__main__":
    unittest.main()
