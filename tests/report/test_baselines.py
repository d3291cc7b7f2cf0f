"""Other programs' records as baselines."""

import unittest

from pages import ReportTest
from result_samples import HOSTILE, document, record

OURS = [record(), record("cublas", 300, role="baseline")]
LOSS = "0 of 1 faster than the best baseline; 0 tied, 1 slower 0.80x speed-up"


def imported(*records, **context):
    return {"schema_version": 1, "context": {"gpu": "Test GPU", **context}, "results": list(records)}


def bare(us):
    return {"id": record("theirs")["id"], "status": "ok", "time_us": {"median": us}}


class Peers(ReportTest):
    def test_a_faster_peer_is_a_loss(self):
        without_role = {key: value for key, value in record("theirs", 80).items() if key != "role"}
        for peer in ([record("theirs", 80, role="baseline")], imported(record("theirs", 80)), [without_role]):
            for page in (self.page(OURS, peer), self.page(peer, OURS)):
                self.assertIn(LOSS, page.text)
                self.assertIn("100 ours 80.0 theirs", page.section("times").text)
                self.assertNotIn("banner warn", page.values("class"))

    def test_the_speed_up_is_over_the_strongest(self):
        self.assertIn("1.50x speed-up", self.page(OURS, imported(record("x", 200)), imported(record("y", 150))).text)
        self.assertIn("3.00x speed-up", self.page(OURS, imported(record("x", 400))).text)

    def test_a_peer_with_the_name_of_our_kernel_does_not_replace_it(self):
        page = self.page(OURS, imported(record("ours", 80)))
        self.assertIn(LOSS, page.text)
        self.assertIn("100 ours 80.0 ours (imported)", page.section("times").text)

    def test_imported_files_alone_keep_their_roles(self):
        self.assertIn("3.00x speed-up", self.page(imported(*OURS)).text)

    def test_a_peer_of_another_setting_is_named_and_not_counted(self):
        for peer, cause in (
            (imported(record("theirs", 80, cache="warm")), "cache warm instead of cold"),
            (document([record("theirs", 80, role="baseline")], gpu="Other"), "hardware Other instead of Test GPU"),
            (imported(record("theirs", 80, device="cpu")), "hardware CPU instead of Test GPU"),
            (imported(record("theirs", 80, params={"tokens": 1})), "none of our kernels has a time for the same case"),
        ):
            text = self.page(OURS, peer).text
            self.assertIn(f"Not counted as baselines: 1 record of 1.json. Cause: {cause}.", text)
            self.assertIn("3.00x speed-up", text)

    def test_an_eager_peer_can_beat_us_but_gives_no_win(self):
        page = self.page(OURS, imported(record("theirs", 80, launch="eager")))
        self.assertIn(LOSS, page.text)
        self.assertIn("unknown method: 1 record of 1.json. Cause: launch eager instead of graph.", page.text)
        self.assertIn("theirs, launch eager instead of graph", page.section("times").text)
        text = self.page(OURS, imported(record("theirs", 200, launch="eager"))).text
        self.assertIn("Not counted in the speed-ups: 1 case (eager peer)", text)
        self.assertNotIn("x speed-up", text)

    def test_a_peer_of_unknown_method_counts_and_is_marked(self):
        page = self.page(OURS, imported(bare(80), gpu=None))
        self.assertIn(LOSS, page.text)
        self.assertIn("theirs, hardware unknown, cache unknown, launch unknown", page.section("times").text)
        self.assertIn("Counted against a peer of another or an unknown method: 1 case", page.text)
        self.assertIn("cold against unknown cache", page.text)
        self.assertNotRegex(page.text, "warm|eager")

    def test_a_peer_joins_only_the_one_setting_that_fits(self):
        other = document(OURS, gpu="Other")
        self.assertEqual(self.page(OURS, other, imported(bare(80))).text.count(LOSS), 1)
        text = self.page(OURS, other, imported(bare(80), gpu=None)).text
        self.assertIn("ours ran in several settings", text)
        self.assertNotIn(LOSS, text)

    def test_a_peer_that_is_wrong_is_no_baseline(self):
        self.assertIn("3.00x speed-up", self.page(OURS, imported(record("x", status="wrong", reason="row 7"))).text)

    def test_a_file_of_ceilings_draws_no_warning(self):
        ceiling = record("copy", params={"bytes": 1}, role="baseline", ceiling=True)
        self.assertNotIn("banner warn", self.page(OURS, [ceiling]).values("class"))

    def test_a_method_stays_text(self):
        self.assertNotIn("script", self.page(OURS, imported(record("theirs", 80, launch=HOSTILE))).tags)


if __name__ == "__main__":
    unittest.main()
