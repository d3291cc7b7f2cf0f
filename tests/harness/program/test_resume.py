"""A suite's --budget, and --resume from the file that it or a fault leaves."""

import unittest

from jobs import JobTest

RUNS = ["allreduce --elements 8,16,32", "ag-gemm --dtype bf16 --op ag_gemm", "fused-moe --op layer --tokens 2"]
NO_TIME = ("--budget", "0")


class Resume(JobTest):
    def suite(self, *flags, ranks=1, code=0, runs=RUNS, **options):
        return self.job(ranks, "suite", self.write("s.json", runs), "--device", "cpu", *flags, code=code, **options)

    def ids(self, name="out.json"):
        return [row["id"] for row in self.results(name)["results"]]

    def test_pieces_add_up_to_the_whole_suite_and_none_is_measured_twice(self):
        self.suite("--json", "whole.json", "--budget", "600", ranks=2)
        self.assertIn("--budget ran out", self.suite(*NO_TIME, "--json", "out.json", ranks=2, code=4).stderr)
        first = self.results()
        self.assertFalse(first["complete"])
        self.suite(*NO_TIME, "--resume", "out.json", ranks=2, code=4)
        second = self.results()["results"]
        self.assertEqual(len(second), 2 * len(first["results"]))

        done = self.suite("--resume", "out.json", "--csv", "out.csv", ranks=2)
        last = self.results()
        self.assertTrue(done.stdout.lstrip().startswith("[3 "), done.stdout)
        self.assertTrue(last["complete"])
        self.assertEqual(self.ids(), self.ids("whole.json"))
        self.assertEqual(last["results"][: len(second)], second)
        self.assertEqual(last["context"], first["context"] | {"resumed": True})
        self.assertEqual(len(self.read("out.csv").splitlines()), 1 + len(last["results"]))

        self.suite("--resume", "out.json", ranks=2)
        self.assertEqual(self.results(), last)

    def test_the_budget_of_a_suite_does_not_cut_the_samples_of_a_case(self):
        self.suite(*NO_TIME, "--json", "out.json", runs=["allreduce --elements 8 --variant cpu --budget 600"])
        self.assertEqual(len(self.results()["results"][0]["samples_us"]), 20)

    def test_another_output_leaves_the_file_alone(self):
        self.suite(*NO_TIME, "--json", "out.json", code=4)
        before = self.read("out.json")
        self.suite("--resume", "out.json", "--json", "new.json", "--csv", "out.json", code=2)
        self.suite("--resume", "out.json", "--json", "new.json")
        self.assertEqual(self.read("out.json"), before)
        self.assertTrue(self.results("new.json")["complete"])

    def test_a_failed_case_is_measured_again_and_a_wrong_result_stays(self):
        self.suite("--json", "out.json", runs=RUNS[:1])
        file = self.results()
        rows = file["results"]
        rows[0] |= {"status": "failed", "reason": "a time-out"}
        rows[1] |= {"status": "wrong", "reason": "element 3"}
        self.assertEqual(rows[0]["params"], rows[1]["params"])
        self.suite("--resume", self.write("out.json", file), runs=RUNS[:1], code=3)
        now = {row["id"]: row["status"] for row in self.results()["results"]}
        self.assertEqual(now, {row["id"]: "wrong" if row is rows[1] else "ok" for row in rows})

    def test_an_interrupted_resume_keeps_the_earlier_records(self):
        runs = ["copy --variant right --rows 16,32", "copy --variant is-interrupted"]
        self.suite(*NO_TIME, "--json", "out.json", runs=runs, code=4, program="FLAWED_MOEBENCH")
        self.suite("--resume", "out.json", runs=runs, code=4, program="FLAWED_MOEBENCH")
        self.assertEqual(self.results()["incomplete_reason"], "interrupted")
        self.assertEqual(len(self.ids()), 2)

    def test_a_file_of_another_job_is_refused_and_kept(self):
        self.suite(*NO_TIME, "--json", "out.json", code=4)
        file = self.results()
        self.write("other-build.json", file | {"context": file["context"] | {"commit": "abc"}})
        self.write("cut.json", self.read("out.json")[:200])
        self.suite("--dry-run", "--json", "dry.json")
        for name, flags, ranks, cause in (
            ("out.json", ["--seed", "2"], 1, "seed was 1 and is 2"),
            ("out.json", ["--cache", "warm"], 1, "this job lacks its record"),
            ("out.json", [], 2, "this job lacks its record"),
            ("out.json", ["--dry-run"], 1, "leave out --resume"),
            ("other-build.json", [], 1, "commit was abc"),
            ("cut.json", [], 1, "cut.json"),
            ("dry.json", [], 1, "dry run"),
        ):
            with self.subTest(cause, ranks=ranks):
                before = self.read(name)
                (message,) = self.messages(self.suite("--resume", name, *flags, ranks=ranks, code=2))
                self.assertIn(cause, message)
                self.assertEqual(self.read(name), before)
        self.assertIn("absent.json", self.suite("--resume", "absent.json", code=2).stderr)

    def test_other_hosts_and_a_record_of_communication_alone(self):
        runs = [RUNS[1], RUNS[0]]
        self.suite(*NO_TIME, "--json", "out.json", runs=runs, code=4)
        file = self.results()
        file["context"]["sites"][0]["host"] += "-of-yesterday"
        file["results"][0] |= {"flops": 0, "hbm_bytes": 0}  # as ag-gemm's all-gather has on GPUs
        done = self.suite(*NO_TIME, "--resume", self.write("out.json", file), runs=runs, code=4)
        self.assertIn("some ranks have another host or GPU", done.stderr)
        self.assertNotIn("sites", self.results()["context"])

    def test_a_changed_setting_is_told(self):
        self.suite(*NO_TIME, "--json", "out.json", code=4, environment={"NCCL_ALGO": "Ring"})
        done = self.suite(*NO_TIME, "--resume", "out.json", code=4, environment={"NCCL_ALGO": "Tree"})
        self.assertIn("NCCL_ALGO was Ring and is Tree", done.stderr)


if __name__ == "__main__":
    unittest.main()
