"""The data movers against plain indexing."""

import unittest

import needs

DEVICE = needs.gpu()

import torch
from cases import EXPERTS, TOP_K, draw_inputs, moved
from reference import assert_within, spacing

from moebench import ops

TOKENS = 50


class Movers(unittest.TestCase):
    def setUp(self) -> None:
        self.given = draw_inputs(TOKENS)
        self.on = moved(self.given, DEVICE)
        self.x = self.given["x"].double()

    def assert_rounded(self, name: str, found: torch.Tensor, exact: torch.Tensor, slack: float = 0) -> None:
        assert_within(name, found, exact, spacing(found.dtype, exact.abs() + slack) / 2 + slack)

    def scaled_rows(self) -> torch.Tensor:
        tokens = self.given["indices"]
        return self.x[tokens] * self.given["scores"][tokens, self.given["expert_ids"], None].double()

    def test_gather(self) -> None:
        for dtype in (torch.int32, torch.int64):
            indices = torch.tensor([7, -1, 7, TOKENS, 0], dtype=dtype)
            expected = self.x[[7, 0, 7, 0, 0]] * torch.tensor([1, 0, 1, 0, 1])[:, None]
            assert_within(f"rows by {dtype}", ops.gather(self.on["x"], indices.to(DEVICE)), expected, 0)

    def test_scatter_add_up_to_a_count(self) -> None:
        destination, valid = self.on["x"].clone(), torch.tensor([20], dtype=torch.int32).to(DEVICE)
        ops.scatter_add_(destination, self.on["indices"][:30], self.on["x"][:30], valid)
        self.assert_rounded("destination", destination, self.x.index_add(0, self.given["indices"][:20], self.x[:20]))

    def test_gather_scale(self) -> None:
        out = ops.gather_scale(self.on["x"], self.on["indices"], self.on["expert_ids"], self.on["scores"])
        self.assert_rounded("out", out, self.scaled_rows())

    def test_gather_scale_quant(self) -> None:
        bound = torch.tensor([1.5]).to(DEVICE)
        out, scales = ops.gather_scale_quant(
            self.on["x"], self.on["indices"], self.on["expert_ids"], self.on["scores"], bound
        )
        right_scales = self.scaled_rows().abs().amax(1).clamp(max=1.5) / 448
        assert_within("scales", scales, right_scales, right_scales * 2**-21)
        exact = (self.scaled_rows() / right_scales[:, None]).clamp(-448, 448)
        self.assert_rounded("out", out, exact, slack=448 * 2**-21)

    def test_sort_pairs(self) -> None:
        ids = self.given["ids"].clone()
        ids[0, 0] = -1
        offsets, pairs, positions = ops.sort_pairs(ids.to(DEVICE), EXPERTS, stable=True)
        order = ids.flatten().sort(stable=True).indices
        ends = ids.flatten()[1:].bincount(minlength=EXPERTS).cumsum(0)
        assert_within("offsets", offsets, torch.cat([torch.tensor([0]), ends]), 0)
        assert_within("pairs", pairs[:-1], order[1:], 0)
        assert_within("positions", positions, order.argsort().view(TOKENS, TOP_K) - 1, 0)

    def test_weighted_sum(self) -> None:
        out = ops.weighted_sum(self.on["x"], self.on["positions"], self.on["weights"])
        exact = (self.x[self.given["positions"].long()] * self.given["weights"][..., None]).sum(1)
        self.assert_rounded("out", out, exact, slack=2**-20)

    def test_index_shuffling_of_a_range(self) -> None:
        counts, experts, tokens = ops.index_shuffling(self.on["logits"], TOP_K, 2, 6, stable=True)
        ids, order = self.given["ids"].flatten().sort(stable=True)
        kept = (ids >= 2) & (ids < 6)
        total = int(kept.sum())
        expected = torch.cat([ids[kept].bincount(minlength=EXPERTS), torch.tensor([TOKENS, total])])
        assert_within("counts", counts, expected, 0)
        assert_within("experts", experts[:total], ids[kept] - 2, 0)
        assert_within("tokens", tokens[:total], order[kept] // TOP_K, 0)

    def test_combine_and_split_shuffling(self) -> None:
        counts = self.given["counts"].long()
        expert_of_row = torch.arange(EXPERTS).repeat(len(counts)).repeat_interleave(counts.flatten())
        by_expert, totals = ops.combine_shuffling(self.on["x"], self.on["counts"])
        assert_within("rows by expert", by_expert, self.x[expert_of_row.sort(stable=True).indices], 0)
        assert_within("totals", totals, torch.cat([counts.sum(0), torch.tensor([TOKENS])]), 0)
        assert_within("rows by rank", ops.split_shuffling(by_expert, self.on["counts"]), self.x, 0)


if __name__ == "__main__":
    unittest.main()
