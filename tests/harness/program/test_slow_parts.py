"""Jobs on four ranks with a planted slow rank, slow pair or broken pair, and who is named."""

import csv
import re
import socket
import unittest

from jobs import JobTest

HOST = socket.gethostname()
GATHER = "gather-scatter --op gather --tokens 4 --hidden 16 --experts 4"


class SlowParts(JobTest):
    def planted(self, line, code=0, **faults):
        return self.launch(
            ["-n", "4", *self.command(f"{line} --json out.json", "FLAWED_MOEBENCH")], code, **faults
        ).stdout

    def notes(self, text):
        return re.findall(r"^Note: (.*)", text, re.MULTILINE)

    def test_the_table_compare_and_report_name_a_slow_rank(self):
        layer = "--hidden 16 --intermediate 8 --experts 8 --top-k 2 --tokens 16"
        runs = [GATHER, "allreduce --elements 8", f"fused-moe --op gemm1 --parallel ep --routing hot-rank {layer}"]
        table = self.planted(f"suite {self.write('s.json', runs)} -n 3 -w 0 --csv out.csv", SLOW_RANK="2")
        (note,) = self.notes(table)
        self.assertRegex(
            note, rf"^rank 2 \({re.escape(HOST)}\) is slow throughout: it took [23]\.\d\d times .* in 2 of 2 "
        )
        self.assertIn(note, self.moebench("export", "out.json").stdout)
        self.assertIn(note, self.moebench("compare", "out.json", "out.json").stdout)
        self.assertIn(note, self.moebench("report", "out.json", "-o", "-").stdout)

        file = self.results()
        self.assertEqual(
            [(site["rank"], site["host"]) for site in file["context"]["sites"]], list(enumerate([HOST] * 4))
        )
        self.assertEqual(
            {(row["benchmark"], row["rank_work"]) for row in file["results"]},
            {("gather-scatter", "independent"), ("allreduce", "collective"), ("fused-moe", "uneven")},
        )
        row = next(csv.DictReader(self.read("out.csv").splitlines()))
        self.assertEqual([round(float(us) / 1e6) for us in row["rank_time_us"].split()], [1, 1, 3, 1])

    def test_info_names_the_slow_rank_and_can_leave_out_the_hosts(self):
        secret = {"NCCL_HOSTID": "our-host", "CUDA_VISIBLE_DEVICES": "GPU-0a1b"}
        text = self.planted("info --measure --anonymous", SLOW_RANK="1", **secret)
        self.assertEqual(re.findall(r"^  (\d) +[\d.]+ GB/s$", text, re.MULTILINE), list("0123"))
        self.assertEqual(re.findall(r"^Slow CPU: (.*) reaches .* in the copy", text, re.MULTILINE), ["rank 1"])
        self.assertNotIn("sites", self.results()["context"])
        self.assertNotRegex(text + self.read("out.json"), "our-host|GPU-0a1b")

    def test_links_names_the_slow_pair(self):
        text = self.planted("links --bytes 16,8K -n 3 -w 0", SLOW_PAIR="1-3")
        self.assertEqual([row["status"] for row in self.results()["results"]], ["ok"] * 12)
        notes = self.notes(text)
        self.assertEqual(
            [note.split(" is slow")[0] for note in notes], [f"the link between rank 1 ({HOST}) and rank 3 ({HOST})"] * 2
        )
        latency = text.split("Latency at 16 B, us: mpi")[1].splitlines()[2:6]
        marked = [[cell.endswith("*") for cell in line.split()[1:]] for line in latency]
        self.assertEqual(marked, [[{row, column} == {1, 3} for column in range(4)] for row in range(4)])
        page = self.moebench("report", "out.json", "-o", "-").stdout
        self.assertIn(notes[0], page)
        self.assertEqual(re.findall(r"<title>ranks (\d and \d): [^<]*, slow<", page), ["1 and 3", "3 and 1"] * 2)

    def test_links_verifies_each_pair(self):
        # With SLOW_PAIR the other pairs take equally long, so noise marks none.
        text = self.planted("links --bytes 1K --pairs next,3-0 -n 1 -w 0", code=3, BROKEN_PAIR="0-3", SLOW_PAIR="0-3")
        found = {(row["params"]["rank"], row["params"]["peer"]): row["status"] for row in self.results()["results"]}
        self.assertEqual(found, {(0, 1): "ok", (0, 3): "wrong", (1, 2): "ok", (2, 3): "ok"})
        self.assertRegex(text, r"\n  3 +WRONG +- +[\d.]+ +-\n")


if __name__ == "__main__":
    unittest.main()
