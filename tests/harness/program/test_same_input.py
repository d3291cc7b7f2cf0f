"""Ranks that were given different files or flags exit 2, and say which have what."""

import unittest

from jobs import JobTest

LAYER = {"hidden": 16, "intermediate": 8, "experts": 4, "top_k": 2}


class SameInput(JobTest):
    def on_two_hosts(self, line, code, other_line=None):
        """Ranks 0 and 1 run in the folder a, and rank 2 in b, as if each host had a disk of its own."""
        (self.folder / "a").mkdir(exist_ok=True)
        (self.folder / "b").mkdir(exist_ok=True)
        first = ["-n", "2", "-wdir", self.folder / "a", *self.command(line)]
        return self.launch(
            [*first, ":", "-n", "1", "-wdir", self.folder / "b", *self.command(other_line or line)], code
        )

    def refusal(self, line, other_line=None):
        (message,) = self.messages(self.on_two_hosts(line, 2, other_line))
        return message

    def test_a_file_that_differs_is_named_with_its_ranks(self):
        gather = "gather-scatter --experts 4 --tokens 8"
        for kind, line, first, second in (
            ("model", "allreduce --model x.json", LAYER, LAYER | {"hidden": 32}),
            ("load", f"{gather} --routing x.json", [1, 2, 3, 4], [4, 3, 2, 1]),
            ("suite", "suite x.json", ["allreduce --elements 8"], ["allreduce --elements 9"]),
        ):
            with self.subTest(kind):
                self.write("a/x.json", first)
                self.write("b/x.json", second)
                file = r"'x\.json' \(\d+ bytes, checksum \w{16}\)"
                message = self.refusal(f"{line} --json out.json")
                self.assertRegex(message, f"different {kind} files: ranks 0, 1 have {file}; rank 2 has {file}$")
                self.assertFalse((self.folder / "a/out.json").exists())

    def test_a_file_that_only_some_ranks_find(self):
        self.write("a/t.json", {"format": "moebench-tactics", "version": 1, "profiles": []})
        message = self.refusal("fused-moe --op layer --tokens 8 --tune --tactics t.json")
        self.assertRegex(message, r"ranks 0, 1 have 't\.json' .*; rank 2 has none$")

    def test_different_flags(self):
        message = self.refusal("allreduce --elements 8", "allreduce --elements 8 --seed 2")
        self.assertIn("different values of --seed: ranks 0, 1 have none; rank 2 has '2'", message)

    def test_the_same_bytes_may_lie_elsewhere_and_only_rank_0_needs_the_outputs(self):
        line = "allreduce --tokens 1 -n 1 --model "
        self.write("a/one.json", LAYER)
        self.write("b/two.json", LAYER)
        self.write("a/out.json", "an earlier file, which only rank 0 looks into")
        self.on_two_hosts(line + "one.json --json out.json", 0, line + "two.json")
        self.assertEqual({row["status"] for row in self.results("a/out.json")["results"]}, {"ok"})


if __name__ == "__main__":
    unittest.main()
