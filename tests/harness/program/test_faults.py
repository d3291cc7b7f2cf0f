"""Wrong results, and ranks that fail, hang or die: the exit code, the message, and the rows that are kept."""

import re
import time
import unittest

from jobs import JobTest


class Faults(JobTest):
    def flawed(self, ranks, runs, code, environment=None):
        suite = self.write("suite.json", ["copy --variant right", *runs])
        flags = ["--device", "cpu", "--timeout", "3", "--json", "out.json"]
        return self.job(ranks, "suite", suite, *flags, code=code, program="FLAWED_MOEBENCH", environment=environment)

    def assert_first_row_kept(self):
        file = self.results()
        self.assertFalse(file["complete"])
        self.assertEqual((file["results"][0]["variant"], file["results"][0]["status"]), ("right", "ok"))

    def test_each_wrong_variant_gives_exit_3_and_no_time(self):
        for variant in ("writes-nothing", "swaps-two-rows", "one-nan", "first-call-only"):
            with self.subTest(variant):
                self.flawed(2, [f"copy --variant {variant}"], code=3)
                right, wrong = self.results()["results"]
                self.assertEqual((right["status"], wrong["status"]), ("ok", "wrong"))
                self.assertIsNone(wrong.get("time_us"))

    def test_a_failed_call_on_all_ranks_ends_the_job(self):
        done = self.flawed(1, ["copy --variant throws", "copy --rows 32"], code=4)
        self.assertIn("the variant broke", done.stderr)
        self.assert_first_row_kept()
        self.assertEqual([row["status"] for row in self.results()["results"]], ["ok", "failed"])

    def test_a_failed_call_on_one_rank_names_it(self):
        self.assertIn("rank 2: the variant broke", self.flawed(3, ["copy --variant throws"], code=4).stderr)
        self.assert_first_row_kept()

    def test_a_rank_that_does_not_come_is_named_within_the_time_out(self):
        for variant, victim, state in (("stops", 2, "no answer"), ("stops", 0, "no answer"), ("dawdles", 1, "running")):
            with self.subTest(variant=variant, victim=victim):
                start = time.monotonic()
                done = self.flawed(4, [f"copy --variant {variant} --victim {victim}"], code=4)
                self.assertLess(time.monotonic() - start, 50)  # the dawdler takes 60 s
                self.assertIn(f"timed out waiting for rank {victim} ({state}", done.stderr)
                told = done.stderr + self.results()["incomplete_reason"]
                self.assertEqual(set(re.findall(r"waiting for ranks? ([\d, ]+) ", told)), {str(victim)}, told)
                self.assert_first_row_kept()

    def test_stopped_ranks_are_named_over_tcp(self):
        # TCP connects two ranks at their first message, and no collective of 8 ranks sends one from rank 0 to 5 or 7.
        loopback = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
        done = self.flawed(8, ["copy --variant stops --victim 5,7"], code=4, environment=loopback)
        reason = "timed out waiting for ranks 5, 7 (no answer: stopped or dead)"
        self.assertEqual(self.messages(done), [f"moebench: {reason}"])
        self.assertEqual(self.results()["incomplete_reason"], reason)
        self.assert_first_row_kept()

    def test_a_killed_rank_ends_the_job_and_is_named(self):
        done = self.flawed(4, ["copy --variant dies --victim 2"], code=None)
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stdout + done.stderr, r"rank 2\b")
        self.assert_first_row_kept()

    def test_ctrl_c_keeps_the_finished_rows(self):
        self.flawed(1, ["copy --variant is-interrupted"], code=4)
        self.assert_first_row_kept()
        self.assertEqual(self.results()["incomplete_reason"], "interrupted")

    def test_a_run_that_measures_nothing_fails(self):
        done = self.job(2, "allreduce", "--device", "cpu", "--elements", "64G", code=4)
        self.assertIn("too large for the CPU", done.stdout)
        self.assertIn("nothing was measured", done.stderr)


if __name__ == "__main__":
    unittest.main()
