"""A plug-in is selected, listed, resumed, exported and gated as any variant."""

import csv
import io
import json
import unittest

from plugin_jobs import LARGE, SMALL, PluginTest


class AsAVariant(PluginTest):
    def variants(self):
        return [row["variant"] for row in self.results()["results"]]

    def suite(self, *words, **options):
        runs = [f"all-gather --elements {SMALL},{LARGE}", "allreduce --elements 8 --variant mpi"]
        return self.start("suite", self.write("suite.json", runs), *words, **options)

    def test_its_record(self):
        self.gather()
        row = self.row()
        self.assertEqual((row["status"], row["role"], len(row["samples_us"])), ("ok", "baseline", 2))
        self.assertEqual(row["id"], self.row("mpi")["id"].replace("/mpi", "/planted"))
        self.assertEqual(row["details"]["plugin"], "planted.so")
        self.assertRegex(row["details"]["plugin_checksum"], "^[0-9a-f]{16}$")

    def test_variant_and_filter(self):
        self.gather("--variant", "PLANTED")
        self.assertEqual(self.variants(), ["planted", "planted"])
        self.gather("--filter", f"elements={LARGE}*/planted")
        self.assertEqual(self.variants(), ["planted"])
        done = self.gather("--variant", "mpi", PLANTED="prepare-aborts")
        self.assertEqual(self.variants(), ["mpi", "mpi"])
        self.assertIn("no case of this job runs a plug-in", done.stderr)

    def test_a_dry_run_lists_it_with_its_memory_and_prepares_nothing(self):
        def memory(*words):
            self.assertIn(
                "planted" if not words else "mpi", self.gather("--dry-run", *words, PLANTED="prepare-aborts").stdout
            )
            return self.row("mpi")["details"]["memory_bytes"]

        self.assertEqual(memory(), 2 * memory("--variant", "mpi"))

    def test_a_suite_runs_it_where_it_has_the_op(self):
        self.suite("--plugin", "planted.so", "--json", "out.json")
        self.assertEqual(self.variants(), ["mpi", "planted", "mpi", "planted", "mpi"])

    def test_a_library_may_have_several_variants(self):
        self.gather(code=3, SECOND="idle")
        self.assertEqual([self.row(name)["status"] for name in ("mpi", "planted", "idle")], ["ok", "ok", "wrong"])

    def test_exports(self):
        self.gather("--csv", "out.csv", "--bencher", "bencher.json")
        rows = {row["id"]: row for row in csv.DictReader(io.StringIO(self.read("out.csv")))}
        own = self.row()
        self.assertAlmostEqual(float(rows[own["id"]]["median_us"]), own["time_us"]["median"], places=2)
        self.assertIn(own["id"], self.results("bencher.json"))

    def test_resuming(self):
        self.suite("--plugin", "planted.so", "--json", "out.json", code=4, PLANTED="enqueue-fails")
        finished = self.row(elements=SMALL)
        self.assertIn("this job lacks its record", self.suite("--resume", "out.json", code=2).stderr)
        (self.folder / "new").mkdir()
        (self.folder / "new/planted.so").write_bytes((self.folder / "planted.so").read_bytes() + b"\0")
        done = self.suite("--plugin", "new/planted.so", "--resume", "out.json", code=2)
        self.assertIn("plugin_checksum was", done.stderr)
        self.suite("--plugin", "planted.so", "--resume", "out.json")
        self.assertTrue(self.results()["complete"])
        self.assertEqual((self.row()["status"], self.row(elements=SMALL)), ("ok", finished))

    def test_the_gate(self):
        self.gather()
        base = self.results()
        slower = json.loads(json.dumps(base))
        for file, us in ((base, 100), (slower, 200)):
            for row in file["results"]:
                own = us if row["variant"] == "planted" else 100
                row["time_us"] = dict.fromkeys(row["time_us"], own)
                row["samples_us"] = [own] * 5
                row["details"]["plugin_checksum"] = str(us)
        files = self.write("base.json", base), self.write("slower.json", slower)
        self.moebench("compare", files[0], files[0])
        self.assertIn("planted", self.moebench("compare", *files, code=1).stdout)
        self.moebench("compare", files[1], "--variants", "mpi,planted", code=1)
        self.moebench("compare", files[1], "--variants", "planted,mpi")

    def test_its_text_stays_text(self):
        done = self.gather("--csv", "out.csv", "--verbose", PLANTED="prepare-declines")
        self.assertNotIn("\x1b", done.stdout + done.stderr)
        self.assertIn("</svg><script>", self.row()["reason"])
        note = self.row(elements=SMALL)["details"]["plugin_note"]
        self.assertEqual((note[:5], note[-3:], len(note)), ("=cmd|", "nnn", 256))
        cells = [cell for row in csv.reader(io.StringIO(self.read("out.csv"))) for cell in row if "cmd|" in cell]
        self.assertTrue(cells)
        self.assertFalse([cell for cell in cells if cell.startswith("=")])
        self.moebench("report", "out.json", "-o", "report.html")
        self.assertIn("planted", self.read("report.html"))
        self.assertNotIn("<script>alert", self.read("report.html"))


if __name__ == "__main__":
    unittest.main()
