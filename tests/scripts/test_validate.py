"""scripts/validate on a mock build and a mock launcher."""

import subprocess
import unittest

from sandbox import SCRIPTS, Sandbox


class Validate(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        self.mock("nvidia-smi", "exit 9")
        self.mock("launch", 'export RANKS=$1; shift; exec "$@"')
        self.mock("moebench", 'echo "moebench $*"')
        self.mock("good_ranks_test", 'echo "good: $RANKS ranks, $MOEBENCH_SOAK_CALLS calls, $*"')

    def validate(self, *options: str) -> subprocess.CompletedProcess[str]:
        return self.call(SCRIPTS / "validate", "--build", "bin", "--launcher", "launch", "-o", "report", *options)

    def test_runs_each_test_at_each_rank_count(self) -> None:
        self.assertEqual(self.validate("--ranks", "2,5", "--soak", "7").returncode, 0)
        for line in ("good: 2 ranks, 7 calls, --device gpu", "good: 5 ranks", "moebench suite quick"):
            self.assertIn(line, self.read("report"))

    def test_both_kinds_of_peer_memory_unless_nccl_is_refused(self) -> None:
        refusal = "cannot use --peer-memory nccl: old"
        for message, code, with_nccl in (("", 0, True), (refusal, 0, False), ("a crash", 4, True)):
            self.mock("moebench", f'case "$*" in *nccl) echo "{message}"; exit {4 if message else 0} ;; esac')
            self.assertEqual(self.validate().returncode, code)
            report = self.read("report")
            self.assertIn("calls, --device gpu --peer-memory ipc", report)
            self.assertEqual("calls, --device gpu --peer-memory nccl" in report, with_nccl)
            self.assertEqual("left out at ranks=2: cannot use" in report, not with_nccl)

    def test_one_kind_of_peer_memory_on_request(self) -> None:
        self.assertEqual(self.validate("--peer-memory", "nccl").returncode, 0)
        self.assertIn("calls, --device gpu --peer-memory nccl", self.read("report"))
        self.assertNotIn("ipc", self.read("report"))
        self.assertEqual(self.validate("--peer-memory", "shm").returncode, 2)

    def test_one_host_also_runs_as_two_nodes(self) -> None:
        self.mock("mpirun", 'export RANKS=$2; shift 2; exec "$@"')
        done = self.call(SCRIPTS / "validate", "--build", "bin", "-o", "report", "--ranks", "2,8")
        self.assertEqual(done.returncode, 0)
        self.assertIn("good: 8 ranks,  calls, --ranks-per-node 4", self.read("report"))
        self.assertNotIn("--ranks-per-node 1", self.read("report"))

    def test_a_failure_a_skip_and_a_hang_do_not_pass_or_stop_the_rest(self) -> None:
        for body, verdict in (("exit 1", "FAILED"), ("exit 77", "NOT RUN"), ("exec sleep 60", "TIMED OUT")):
            self.mock("bad_ranks_test", body)
            self.assertEqual(self.validate("--timeout", "2").returncode, 4)
            self.assertRegex(self.read("report"), f"{verdict}.*: bad_ranks_test")
            self.assertIn("good: 2 ranks", self.read("report"))

    def test_bad_options_keep_an_earlier_report(self) -> None:
        self.write("report", "earlier")
        for options in (["--ranks", "0"], ["--ranks", "2,x"], ["--soak"], ["--device", "tpu"], ["--build", "none"]):
            self.assertEqual((self.validate(*options).returncode, self.read("report")), (2, "earlier"), options)


if __name__ == "__main__":
    unittest.main()
