"""Bad input gives one message that names the cause, exit code 2 on all ranks, and loses nothing."""

import unittest

from jobs import JobTest

CASES = {
    "alreduce": "did you mean 'allreduce'",
    "allreduce --elemnts 7": "did you mean --elements",
    "allreduce -b 8 -e 128M -f 2 -g 8": "nccl-tests' -g; each rank drives one GPU, so start a rank for each: mpirun -n",
    "suite quick -g8": "mpirun -n GPUS",
    "reduce-scatter -d half": "nccl-tests' -d; use --dtype, where bfloat16, half and float are bf16, fp16 and fp32",
    "allreduce --datatype=float": "use --dtype",
    "allreduce -dtype bf16": "did you mean --dtype",
    "models -g 8": "has no flag -g",
    "allreduce --elements": "--elements",
    "allreduce --json --bias": "--json needs a value",
    "allreduce --elements 1 2": "lists take commas",
    "allreduce --elements 0": "--elements takes a whole number",
    "allreduce --elements -5": "not '-5'",
    "allreduce --elements 99999999999G": "not '99999999999G'",
    "allreduce --elements 1,,2": "empty item",
    "allreduce --elements 1 -b 1K": "one way",
    "allreduce -b 2M -e 1M": "is above -e",
    "allreduce --tokens 8": "--model or --hidden",
    "allreduce --variant nope": "unknown --variant 'nope'",
    "allreduce --filter nothing-has-this": "select no case",
    "allreduce --dtype int8": "unknown --dtype",
    "allreduce --timeout nan": "--timeout takes a number",
    "allreduce --model mixtral-8x7": "did you mean 'mixtral-8x7b'",
    "allreduce --model missing.json": "missing.json",
    "allreduce --model empty.json": "empty",
    "allreduce --model broken.json": "broken.json",
    "allreduce --json no-folder/out.json": "no-folder",
    "shuffling --experts 4 --top-k 5": "top-k",
    "links --pairs 0-1": "the last rank is 0",
    "links --pairs 2-2": "two different ranks such as 0-5, not '2-2'",
    "links --bytes 7": "even numbers",
    "suite quik": "did you mean 'quick'",
    "suite bad-run.json": "run 2: --elements",
    "suite suite.json --json suite.json": "suite.json",
    "suite cpu-runs.json --json broken.json": "would overwrite the input 'broken.json'",
    "suite job-flag.json": "--timeout holds for the whole suite",
    "suite ceilings --device cpu": "runs on the CPU",
}


class BadInput(JobTest):
    def setUp(self):
        super().setUp()
        self.write("empty.json", "")
        self.write("broken.json", '{"hidden": ')
        self.write("suite.json", ["allreduce"])
        self.write("cpu-runs.json", {"runs": ["allreduce"], "cpu_runs": ["allreduce --model broken.json"]})
        self.write("job-flag.json", ["allreduce --timeout=5"])
        self.write("bad-run.json", {"runs": ["allreduce", ["allreduce", "--elements", 0]]})

    def assert_refused(self, ranks, line, cause, environment=None):
        done = self.job(ranks, *line.split(), code=2, environment=environment)
        self.assertEqual(len(self.messages(done)), 1, done.stderr)
        self.assertIn(cause, self.messages(done)[0])
        self.assertNotIn("MPI_ABORT", done.stderr.upper())

    def test_each_cause_is_named(self):
        for line, cause in CASES.items():
            with self.subTest(line):
                self.assert_refused(1, line, cause)
        self.assertEqual(self.results("suite.json"), ["allreduce"])

    def test_only_one_rank_speaks(self):
        for line in ("allreduce --elemnts 7", "allreduce --model broken.json", "allreduce --json no-folder/out.json"):
            with self.subTest(line):
                self.assert_refused(3, line, CASES[line])
        self.assert_refused(3, "allreduce --ranks-per-node 2", "does not divide")

    def test_an_earlier_result_survives(self):
        self.write("out.json", "earlier")
        self.assert_refused(1, "allreduce --variant nope --json out.json", "nope")
        self.assertEqual(self.read("out.json"), "earlier")

    def test_the_wrong_launcher(self):
        self.assert_refused(1, "allreduce", "started 4 ranks (PMI_SIZE), but MPI sees 1", {"PMI_SIZE": "4"})


if __name__ == "__main__":
    unittest.main()
