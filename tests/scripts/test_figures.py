"""scripts/figures on a small project of made-up results."""

import json
import unittest

from sandbox import SCRIPTS, Sandbox

from result_file import Record


def record(tokens: int, variant: str, us: float, role: str = "kernel", **fields: object) -> Record:
    return {
        "id": f"demo/copy/tokens={tokens},hidden=8/ranks=1/{variant}",
        "benchmark": "demo",
        "op": "copy",
        "variant": variant,
        "role": role,
        "params": {"tokens": tokens, "hidden": 8},
        "ranks": 1,
        "device": "gpu",
        "transport": "none",
        "cache": "cold",
        "status": "ok",
        "time_us": {"median": us},
        "hbm_bytes": 8e6,
        "sol_us": 3,
        "bound": "hbm",
    } | fields


class Figures(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        self.results(
            "demo",
            record(1, "slow", 9),
            record(1, "fast", 4),
            record(1, "library", 10, "baseline"),
            record(1, "plain", 3.5, "baseline", ceiling=True),
            record(1, "sockets", 1, "baseline", speed_baseline=False),
            record(2, "slow", 8),
            record(2, "fast", 1, status="wrong"),
        )
        self.results("peers-demo", record(1, "torch", 6, "baseline"), record(2, "torch", 2, "baseline", cache="warm"))

    def results(self, name: str, *records: Record) -> None:
        context = {"gpu": "Some GPU", "cuda": "13.0", "command": f"moebench {name}"}
        self.write(
            f"results/h100-{name}.json", json.dumps({"schema_version": 1, "context": context, "results": records})
        )

    def figures(self, *flags: str) -> int:
        return self.call(SCRIPTS / "figures", "--root", self.folder, *flags).returncode

    def test_a_row_has_the_best_kernel_the_true_baseline_and_the_peer_of_the_same_method(self) -> None:
        self.write("README.md", "<!-- figures: demo -->\n")
        self.assertEqual(self.figures(), 0)
        page = self.read("README.md")
        self.assertIn(
            "| 1 | fast | 4.00 | 2000 GB/s | 75% | 10.0 (library) | 2.50x | 3.50 (plain) | 6.00 (torch) |", page
        )
        self.assertIn("| 2 | slow, fast: wrong | 8.00 | 1000 GB/s | 38% |  |  |  |  |", page)
        for fact in ("`hidden=8`", "Some GPU", "`moebench demo`", "`moebench peers-demo`"):
            self.assertIn(fact, page)

    def test_a_case_without_a_kernel_shows_what_was_measured(self) -> None:
        self.results("demo", record(1, "plain", 4, "baseline", ceiling=True))
        self.write("README.md", "<!-- figures: demo -->\n")
        self.assertEqual(self.figures(), 0)
        self.assertIn("| plain | 4.00 | 2000 GB/s | 75% |", self.read("README.md"))

    def test_a_case_of_the_overlap_alone_shows_what_it_hid(self) -> None:
        hid = {"all_gather_hidden_percent": 40, "all_gather_hideable_percent": 50.04}
        link = record(1, "all-gather", 5, "baseline", ceiling=True)
        beside_a_baseline = (record(2, "overlapped", 6), record(2, "persistent", 7), record(2, "lib", 9, "baseline"))
        self.results("demo", record(1, "overlapped", 6, details=hid), record(1, "persistent", 8), link)
        self.results("other", *beside_a_baseline)
        self.write("README.md", "<!-- figures: demo -->\n<!-- figures: other -->\n")
        self.assertEqual(self.figures(), 0)
        self.assertIn("| 6.00 | 8.00 | 5.00 | 40.0% | 50.0% |", self.read("README.md"))
        self.assertIn("| 9.00 (lib) | 1.50x |", self.read("README.md"))

    def test_a_case_of_the_summing_variants_alone_shows_both(self) -> None:
        self.results("demo", record(1, "fused-summing", 8), record(1, "fused-not-summing", 6))
        self.write("README.md", "<!-- figures: demo -->\n")
        self.assertEqual(self.figures(), 0)
        self.assertIn("| 8.00 | 6.00 | 0.75x |", self.read("README.md"))

    def test_check_fails_exactly_while_a_table_is_stale(self) -> None:
        self.write("docs/page.md", "<!-- figures: demo -->\n")
        self.assertEqual([self.figures("--check"), self.figures(), self.figures("--check")], [1, 0, 0])
        self.results("demo", record(1, "fast", 5))
        self.assertEqual(self.figures("--check"), 1)

    def test_keeps_all_text_outside_the_markers(self) -> None:
        example = "```\n<!-- figures: demo -->\n```\n"
        blocks = "<!-- figures: demo -->\nprose\n<!-- figures: demo -->\nstale\n<!-- end of figures -->\nlast\n"
        self.write("README.md", example + blocks)
        self.assertEqual(self.figures(), 0)
        page = self.read("README.md")
        self.assertTrue(page.startswith(example) and page.endswith("-->\nlast\n"))
        self.assertEqual([page.count(text) for text in ("prose", "stale", "end of figures")], [1, 0, 2])

    def test_a_page_names_its_hardware_once_unless_it_changes(self) -> None:
        self.write("README.md", "<!-- figures: demo -->\n" * 2)
        self.assertEqual(self.figures(), 0)
        self.assertEqual([self.read("README.md").count(text) for text in ("Some GPU", "`moebench demo`")], [1, 1])
        self.write("results/h100-other.json", self.read("results/h100-demo.json").replace("Some GPU", "Other GPU"))
        self.write("README.md", "".join(f"<!-- figures: {name} -->\n" for name in ("demo", "other", "demo")))
        self.assertEqual(self.figures(), 0)
        self.assertEqual([self.read("README.md").count(text) for text in ("Some GPU", "Other GPU")], [2, 1])

    def test_the_strongest_peer_of_the_run_sets_the_speed_up(self) -> None:
        details = {"plugin": "theirs.py", "plugin_note": "Theirs 1.2", "plugin_needs": "ids"}
        self.results(
            "demo",
            record(1, "ours", 4),
            record(1, "library", 10, "baseline"),
            record(1, "weak", 6, "baseline", details=details),
            record(1, "strong", 3, "baseline", details=details),
            record(1, "hasty", 1, "baseline", details=details, status="wrong"),
            record(2, "ours", 4),
            record(2, "library", 5, "baseline"),
            record(2, "weak", 6, "baseline", details=details),
        )
        text = self.read("results/h100-demo.json")
        self.write("results/h100-demo.json", text.replace("moebench demo", "moebench demo --plugin theirs.py"))
        self.write("README.md", "<!-- figures: demo -->\n")
        self.assertEqual(self.figures(), 0)
        for expected in (
            "| Best baseline, us | Strongest peer, us | Speed-up |",
            "| 10.0 (library) | 3.00 (strong), hasty: wrong | 0.750x |",
            "| 5.00 (library) | 6.00 (weak) | 1.25x |",
            "in the same run (`Theirs 1.2`)",
            "our time includes the router",
            "`python -m moebench demo --plugin theirs.py`",
        ):
            self.assertIn(expected, self.read("README.md"))

    def test_filters(self) -> None:
        self.write("README.md", "<!-- figures: demo op=copy,other tokens=2 model=- -->\n")
        self.assertEqual(self.figures(), 0)
        self.assertIn("`tokens=2`", self.read("README.md"))
        self.assertNotIn("library", self.read("README.md"))

    def test_bad_markers_are_refused_and_lose_nothing(self) -> None:
        for terms in ("demo tokens=3", "demo tokns=1", "demo tokens", "gone"):
            page = f"<!-- figures: {terms} -->\nold\n<!-- end of figures -->\n"
            self.write("README.md", page)
            self.assertEqual((self.figures(), self.read("README.md")), (2, page), terms)


if __name__ == "__main__":
    unittest.main()
