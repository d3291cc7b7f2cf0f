"""Suites, dry runs and `info`. The quick suite walks the list of benchmarks, so each new variant is verified here."""

import json
import re
import unittest

from jobs import JobTest


class Suites(JobTest):
    def benchmarks(self):
        names = re.findall(r"^  ([a-z-]+)  ", self.job(1, "--help").stdout, re.MULTILINE)
        return set(names[: names.index("suite")])

    def test_the_quick_suite_verifies_every_benchmark(self):
        secret = {"MY_TOKEN": "hush-hush", "NCCL_DEBUG": "WARN", "CUDA_MPS_LOG_DIRECTORY": "hush-hush"}
        done = self.job(2, "suite", "quick", "--device", "cpu", "-n", "1", "--json", "-", environment=secret)
        file = json.loads(done.stdout)
        rows = file["results"]
        self.assertTrue(file["complete"])
        self.assertEqual({row["benchmark"] for row in rows if row["status"] == "ok"}, self.benchmarks())
        self.assertEqual(len({row["id"] for row in rows}), len(rows))
        self.assertIn("\n[1 ", done.stderr)
        self.assertIn("NCCL_DEBUG", done.stdout)
        self.assertNotIn("hush-hush", done.stdout)

    def test_a_dry_run_of_the_full_suite_lists_every_benchmark_and_times_none(self):
        self.job(1, "suite", "full", "--dry-run", "--json", "out.json")
        rows = self.results()["results"]
        self.assertEqual({row["benchmark"] for row in rows}, self.benchmarks())
        self.assertEqual({row["status"] for row in rows}, {"skipped"})

    def test_every_benchmark_repeats_what_was_assumed_of_its_layer(self):
        layer = {"hidden": 16, "intermediate": 8, "experts": 16, "top_k": 2, "assumed": ["router = a", "quant = b"]}
        with_layers = self.benchmarks() - {"links"}
        runs = [[name, "--model", str(self.write("layer.json", layer))] for name in sorted(with_layers)]
        self.job(1, "suite", self.write("s.json", runs), "--device", "cpu", "--dry-run", "--json", "out.json")
        rows = self.results()["results"]
        self.assertEqual({row["benchmark"] for row in rows}, with_layers)
        self.assertEqual([row["id"] for row in rows if row["details"].get("assumed") != "router = a; quant = b"], [])

    def test_flags_replace_those_of_each_run_and_repeats_run_once(self):
        runs = ["allreduce --elements 8 -n 5", ["allreduce", "--elements", 8], "allreduce --elements 8 --cache warm"]
        self.job(1, "suite", self.write("s.json", runs), "--device", "cpu", "-n", "2", "--json", "out.json")
        rows = [row for row in self.results()["results"] if row["variant"] == "cpu"]
        self.assertEqual([len(row["samples_us"]) for row in rows], [2, 2])

    def test_a_filter_sees_the_id_that_the_record_gets(self):
        flags = ["allreduce", "--device", "cpu", "--elements", "8", "--ranks-per-node", "1", "--json", "out.json"]
        self.job(2, *flags, "--filter", "/ranks=2,nodes=2/mpi")
        (row,) = self.results()["results"]
        self.assertTrue(row["id"].endswith("/ranks=2,nodes=2/mpi"))
        self.job(2, *flags, "--filter", "ranks=1", code=2)

    def test_info_lists_each_rank_and_its_node(self):
        done = self.job(4, "info", "--device", "cpu", "--ranks-per-node", "2")
        self.assertEqual(
            re.findall(r"^  (\d) +node (\d)", done.stdout, re.MULTILINE), list(zip("0123", "0011", strict=True))
        )


if __name__ == "__main__":
    unittest.main()
