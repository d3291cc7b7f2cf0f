"""scripts/peers on the CPU, under $PLUGIN_PYTHON or else this interpreter. Skipped without PyTorch."""

import json
import os
import subprocess
import sys
import unittest
from pathlib import Path

from sandbox import SCRIPTS, Sandbox

from result_file import Record, case_id, read_result_file

PYTHON = os.environ.get("PLUGIN_PYTHON", sys.executable)
BINARY = Path(os.environ["MOEBENCH"])
SIZES = "--hidden 32 --experts 8 --top-k 2 --tokens 9"
LAYER = {"hidden": 64, "intermediate": 32, "experts": 16, "top_k": 4}

# Python imports it at its start, and it makes torch.Tensor.index_select misbehave for some numbers of rows.
SABOTAGE = """
import os, sys, time
if "suite" in sys.orig_argv:
    import torch
    select = torch.Tensor.index_select
    def index_select(x, axis, indices):
        if len(x) == 2: os._exit(9)
        if len(x) == 4: time.sleep(600)
        return select(x, axis, indices) + (len(x) == 6)
    torch.Tensor.index_select = index_select
"""


class Peers(Sandbox):
    def ours(self, name: str, runs: list[str], *flags: str, ranks: int = 1) -> dict[str, Record]:
        launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
        suite = self.write(f"suite-{name}", json.dumps(runs))
        run = self.call(*launcher, BINARY, "suite", suite, "--device", "cpu", "-n", "1", "--json", name, *flags)
        self.assertEqual(run.returncode, 0, run.stderr)
        return {case_id(record): record for record in read_result_file(self.folder / name).records}

    def peers(self, words: str, code: int = 0) -> list[Record]:
        self.environment["MOEBENCH_BUILD"] = str(BINARY.parent)
        run = self.call(PYTHON, "-B", SCRIPTS / "peers", *words.split(), "-n", "2", "-w", "0", "--json", "peers.json")
        self.assertEqual(run.returncode, code, run.stdout + run.stderr)
        return read_result_file(self.folder / "peers.json").records

    def test_every_operator_is_verified_on_the_very_case_of_moebench(self) -> None:
        layers: list[dict[str, object]] = [
            {"router": {"kind": "grouped_sigmoid", "groups": 4, "top_groups": 2, "scale": 2.5}, "activation": "relu2"},
            {"router": {"kind": "input_sigmoid"}, "top_k": 1},
            {"router": {"kind": "sqrt_softplus"}, "activation": "geglu"},
            {"router": {"kind": "softmax", "groups": 4, "top_groups": 2, "renormalize": False}},
        ]
        models = " ".join(
            f"--model {self.write(f'layer{i}.json', json.dumps(LAYER | own))}" for i, own in enumerate(layers)
        )
        runs = [
            f"gather-scatter {SIZES} --collisions none,random --dtype bf16,fp16",
            f"gather-scatter {SIZES} --valid-rows 11 --scale-bound 0.3 --index-type int64 --source-rows 5",
            f"shuffling {SIZES} --ep 2",
            f"shuffling {SIZES} --ep 3 --expert-range 2:5 --valid-tokens 7",
            f"shuffling {SIZES} --op index_shuffling --dtype fp16,fp32 --routing hot-rank",
            f"ag-gemm {SIZES} --op ag_gemm --columns 48 --weights nk,kn --shard-of 2 --dtype bf16 --routing zipf:1",
            f"fused-moe {SIZES} --op layer --intermediate 64 --shard-of 2 --parallel tp --cache warm",
            f"fused-moe --op layer --tokens 70 {models}",
        ]
        sums = ["allreduce --elements 64,99 --input ordinary,symmetric", "allreduce --hidden 32 --tokens 2"]
        ours = self.ours("one.json", runs) | self.ours("two.json", [*sums, "reduce-scatter --elements 64"], ranks=2)
        theirs = self.peers("one.json two.json --variant torch-eager,torch-gloo")
        self.assertEqual([(each["id"], each["reason"]) for each in theirs if each["status"] != "ok"], [])
        self.assertCountEqual(map(case_id, theirs), ours)
        self.assertEqual(len({record["op"] for record in theirs}), 12)
        for record in theirs:
            own = ours[case_id(record)]
            self.assertEqual((record["params"], len(record["samples_us"])), (own["params"], 2))
            for key in ("active_experts", "max_over_mean", "rows", "distinct_rows", "router", "groups", "activation"):
                self.assertEqual(record["details"].get(key), own["details"].get(key), record["id"])

    def test_a_crash_a_hang_or_a_wrong_result_costs_only_its_case(self) -> None:
        self.ours("ours.json", ["gather-scatter --op gather --hidden 8 --tokens 1,2,3,4,5,6,0"], "--dry-run")
        self.environment["PYTHONPATH"] = str(self.write("site/sitecustomize.py", SABOTAGE).parent)
        theirs = self.peers("ours.json --variant torch-eager --timeout 3", code=3)
        statuses = {record["params"]["tokens"]: record["status"] for record in theirs}
        self.assertEqual(statuses, {0: "skipped", 1: "ok", 2: "failed", 3: "ok", 4: "failed", 5: "ok", 6: "wrong"})
        self.assertEqual([each for each in theirs if each["status"] != "ok" and each.get("time_us")], [])
        self.assertEqual(json.loads(self.read("peers.json"))["incomplete_reason"], "a case failed")

    def test_a_run_that_skips_every_case_keeps_earlier_times(self) -> None:
        gather = "gather-scatter --op gather --hidden 8 --tokens"
        self.ours("ours.json", [f"{gather} 3"])
        self.ours("no-tokens.json", [f"{gather} 0"], "--dry-run")
        self.ours("misaligned.json", [f"{gather} 3 --misalign 2"])
        for skipped in ("no-tokens.json", "misaligned.json"):
            (self.folder / "peers.json").unlink(missing_ok=True)
            listed = self.peers(f"{skipped} --variant torch-eager", code=4)
            self.assertEqual([record["status"] for record in listed], ["skipped"])
            measured = self.peers("ours.json --variant torch-eager")
            self.assertEqual(self.peers(f"{skipped} --variant torch-eager", code=4), measured)

    def test_a_run_that_skips_every_case_keeps_a_file_that_was_saved_again_or_cut_short(self) -> None:
        gather = "gather-scatter --op gather --hidden 8 --tokens"
        self.ours("timed.json", [f"{gather} 3"])
        self.ours("no-tokens.json", [f"{gather} 0"], "--dry-run")
        text, output = self.read("timed.json"), self.folder / "peers.json"
        for earlier in (text.encode("utf-16"), text.encode("utf-8-sig"), text.encode()[:-40]):
            output.write_bytes(earlier)
            run = self.call(PYTHON, "-B", SCRIPTS / "peers", "no-tokens.json", "--json", output)
            self.assertEqual(run.returncode, 4, run.stderr)
            self.assertIn("nothing was written", run.stderr)
            self.assertEqual(output.read_bytes(), earlier)

    def test_refuses_bad_input(self) -> None:
        self.write("empty.json", json.dumps({"schema_version": 1, "context": {}, "results": []}))
        self.write("other.json", "[1]")
        for words in ("none.json", "other.json", "empty.json -n 0", "empty.json --json empty.json"):
            self.assertEqual(self.call(PYTHON, "-B", SCRIPTS / "peers", *words.split()).returncode, 2, words)


if __name__ == "__main__":
    probe = [PYTHON, "-c", "import importlib.util as u; assert u.find_spec('torch')"]
    if subprocess.run(probe, capture_output=True).returncode or not BINARY.with_name("libmoebench_program.so").exists():
        print(f"skipped: {PYTHON} has no PyTorch, or moebench was built without MOEBENCH_PYTHON")
        sys.exit(77)
    unittest.main()
