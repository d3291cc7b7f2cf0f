"""The transformers example, whose model must give the same logits with our kernels."""

import sys
import unittest

import needs

needs.packages("transformers")
DEVICE = needs.gpu()
sys.path.append(str(needs.ROOT / "examples/torch"))

import swap_experts
import torch

TOLERANCE = 0.03  # the example's own


class Example(unittest.TestCase):
    def test_the_logits_stay_the_same(self) -> None:
        for tokens in (5, 64):
            with self.subTest(tokens=tokens):
                model = swap_experts.small_model().to(DEVICE).eval()
                self.assertLess(swap_experts.compare(model, tokens), TOLERANCE)
                self.assertIsInstance(model.model.layers[1].mlp.experts, swap_experts.FusedExperts)

    def test_the_comparison_would_notice_exchanged_gates(self) -> None:
        model, prompt = swap_experts.small_model().to(DEVICE).eval(), torch.arange(64)[None].to(DEVICE)
        with torch.no_grad():
            expected = model(prompt).logits
            weights = model.model.layers[0].mlp.experts.gate_up_proj
            weights.copy_(weights.roll(weights.shape[1] // 2, 1))
            swap_experts.swap_experts(model, 64)
            self.assertGreater(swap_experts.distance(model(prompt).logits, expected), 3 * TOLERANCE)


if __name__ == "__main__":
    unittest.main()
