"""A plug-in that throws, writes nothing, is wrong or hangs: its row, the exit code, and the rows that are kept."""

import unittest

from plugin_jobs import SMALL, PluginTest


class Faults(PluginTest):
    def expect(self, fault, status, reason, code, ranks=1, **planted):
        timeout = ("--timeout", str(ranks)) if "timed out" in reason or fault.endswith("hangs") else ()
        with self.subTest(fault, ranks=ranks, **planted):
            done = self.gather(*timeout, ranks=ranks, code=code, PLANTED=fault, **planted)
            self.assertEqual([self.row(variant, SMALL)["status"] for variant in ("mpi", "planted")], ["ok", "ok"])
            self.assertEqual(self.row()["status"], status)
            self.assertIn(reason, self.row()["reason"])
            self.assertIsNone(self.row().get("time_us"))
            self.assertEqual(self.results()["complete"], code != 4)
            return done

    def test_wrong_results(self):
        self.expect("writes-nothing", "wrong", "nan", 3)
        self.expect("wrong", "wrong", "rank 1: output[1, 5]", 3, ranks=2, VICTIM="1")

    def test_spoilt_inputs_harm_no_other_variant(self):
        self.expect("spoils-its-input", "wrong", "expected", 3)
        self.assertEqual(self.row("mpi")["status"], "ok")

    def test_exceptions_and_errors(self):
        for step in ("plan", "prepare", "enqueue", "collect", "release"):
            self.expect(f"{step}-throws", "failed", f"the plug-in's {step} threw: it broke", 4)
        self.expect("enqueue-throws-a-number", "failed", "no std::exception", 4)
        self.expect("enqueue-fails", "failed", "the plug-in's enqueue failed: it gave up", 4)
        self.expect("enqueue-returns-9", "failed", "returned 9", 4)
        self.expect("enqueue-declines", "failed", "the plug-in's enqueue failed", 4)
        self.expect("free-tolerance", "failed", "unknown roundings: 0x100000", 4)

    def test_a_failure_before_the_first_call_lets_the_others_run(self):
        self.expect("prepare-fails", "failed", "rank 1: the plug-in's prepare failed", 4, ranks=2, VICTIM="1")
        self.assertEqual(self.row("mpi")["status"], "ok")

    def test_plans_that_differ_between_ranks(self):
        self.expect("eager", "failed", "answers differently on ranks 0 and 1", 4, ranks=2, VICTIM="1")

    def test_declining(self):
        self.expect("plan-declines", "skipped", "rank 1: =cmd", 0, ranks=2, VICTIM="1")
        self.expect("prepare-declines", "skipped", "=cmd", 0)
        self.expect("greedy", "skipped", "more, and", 0)
        self.assertEqual(self.row("mpi")["status"], "ok")

    def test_hangs(self):
        for step in ("prepare", "enqueue", "release"):
            self.expect(f"{step}-hangs", "failed", "timed out in a plug-in", 4)
        self.expect("collect-hangs", "failed", "rank 1 in a plug-in", 4, ranks=2, VICTIM="1")

    def test_hangs_before_any_case(self):
        for fault in ("entry-hangs", "plan-hangs"):
            self.assertIn("timed out in a plug-in", self.gather("--timeout", "0.5", code=4, PLANTED=fault).stderr)

    def test_a_rank_that_throws_while_the_others_wait_for_it_tells_why(self):
        done = self.expect("enqueue-throws", "failed", "timed out", 4, ranks=2, VICTIM="1")
        self.assertIn("planted on rank 1: the plug-in's enqueue threw: it broke", done.stderr)

    def test_a_crash_keeps_the_finished_rows(self):
        self.assertNotEqual(self.gather(code=None, PLANTED="enqueue-aborts").returncode, 0)
        self.assertEqual(self.row(elements=SMALL)["status"], "ok")
        self.assertFalse(self.results()["complete"])


if __name__ == "__main__":
    unittest.main()
