"""examples/plugin builds outside the tree against the installed package, and runs under mpirun."""

import os
import shutil
import unittest

from jobs import JobTest
from result_samples import ROOT


class Example(JobTest):
    def test_the_example(self):
        cmake, prefix = os.environ["CMAKE"], self.folder / "installed"
        shutil.copytree(ROOT / "examples/plugin", self.folder / "source")
        self.finish([cmake, "--install", os.environ["BUILD"], "--component", "plugin", "--prefix", prefix], 0)
        options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DDLPACK_INCLUDE_DIR={os.environ['DLPACK_INCLUDE_DIR']}"]
        strict = "-DCMAKE_C_FLAGS=-std=c99 -pedantic -Wall -Wextra -Werror"
        self.finish([cmake, "-S", "source", "-B", "build", *options, strict, "-DCMAKE_NO_SYSTEM_FROM_IMPORTED=ON"], 0)
        self.finish([cmake, "--build", "build"], 0)

        command = self.command("allreduce --elements 1000 --dtype fp32,bf16 --plugin build/libring.so --json out.json")
        self.launch(["-n", "3", *command], 0)
        rows = [row for row in self.results()["results"] if row["variant"] == "my-ring"]
        self.assertEqual([(row["status"], row["reason"]) for row in rows], [("ok", None), ("skipped", "needs fp32")])
        self.assertGreater(rows[0]["time_us"]["median"], 0)


if __name__ == "__main__":
    unittest.main()
