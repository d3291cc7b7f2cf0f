"""The hosts and GPUs of stored files, and their slow ranks, in export, compare and report."""

import json
import unittest

from result_samples import HOSTILE, CommandTest, document, record


def with_slow_rank_1(benchmark, host="node1"):
    """Its records do not say whether the ranks' work was equal, as those of release 0.1.0 do not."""
    records = [record(name, 150, benchmark, ranks=2, rank_time_us=[100, 150]) for name in ("a", "b")]
    sites = [{"rank": 0, "host": "node0"}, {"rank": 1, "host": host, "gpu": "H200", "uuid": "GPU-1f"}]
    return document(records, sites=sites)


class Sites(CommandTest):
    def test_only_a_benchmark_whose_work_is_always_equal_names_a_rank(self):
        for benchmark, named in (("gather-scatter", True), ("fused-moe", False), ("allreduce", False)):
            with self.subTest(benchmark):
                table = self.moebench("export", self.write("run.json", with_slow_rank_1(benchmark))).stdout
                self.assertEqual("rank 1 (node1, H200 GPU-1f) is slow throughout" in table, named, table)

    def test_export_can_leave_them_out(self):
        name = self.write("run.json", with_slow_rank_1("gather-scatter"))
        self.assertIn("GPU-1f", self.moebench("export", name, "--json", "-").stdout)
        self.assertNotRegex(self.moebench("export", name, "--anonymous", "--json", "-").stdout, r"node\d|GPU-1f")

    def test_compare_names_a_new_host_and_both_sides_slow_ranks_and_still_passes(self):
        base = self.write("base.json", with_slow_rank_1("gather-scatter"))
        new = self.write("new.json", with_slow_rank_1("gather-scatter", "node7"))
        verdict = json.loads(self.moebench("compare", base, new, "--json", "-").stdout)
        self.assertEqual(verdict["changes"], ["hosts that the base did not use: node7"])
        self.assertEqual(
            [note.split(", H200")[0] for note in verdict["notes"]],
            ["in 'new.json', rank 1 (node7", "in 'base.json', rank 1 (node1"],
        )

    def test_a_hosts_name_stays_text(self):
        name = self.write("run.json", with_slow_rank_1("gather-scatter", HOSTILE))
        page = self.moebench("report", name, "-o", "-").stdout
        self.assertEqual((page.count("&lt;script&gt;"), page.count("<script>")), (2, 0))
        self.assertNotIn("\x1b", self.moebench("export", name).stdout + self.moebench("compare", name, name).stdout)

    def test_ranks_out_of_order_are_refused(self):
        file = with_slow_rank_1("gather-scatter")
        file["context"]["sites"].reverse()
        self.assertIn("'rank' must be 0", self.moebench("export", self.write("run.json", file), code=2).stderr)


if __name__ == "__main__":
    unittest.main()
