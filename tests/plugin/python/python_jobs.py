"""A test case that runs `python -m moebench`, under the interpreter that $PLUGIN_PYTHON names or else this one."""

import os
import subprocess
import sys
import textwrap

from jobs import JobTest
from result_samples import ROOT

PYTHON = os.environ.get("PLUGIN_PYTHON", sys.executable)
EXAMPLE = ROOT / "examples/plugin/pytorch.py"
GATHER = "gather-scatter --op gather --hidden 24 --experts 4 --top-k 2 --tokens 7"


def exit_unless(statement, reason):
    if subprocess.run([PYTHON, "-c", statement], capture_output=True, check=False).returncode != 0:
        print(f"skipped: {PYTHON} {reason}")
        sys.exit(77)


class PythonTest(JobTest):
    device = "cpu"

    def plugin(self, source, name="mine.py"):
        return self.write(name, "from moebench.plugin import Declined, variant\n" + textwrap.dedent(source))

    def start(self, line, *plugins, code=0, ranks=1):
        """Several lines make a suite, which imports PyTorch once."""
        words = line.split() if isinstance(line, str) else ["suite", self.write("suite.json", line)]
        words += [word for plugin in plugins for word in ("--plugin", plugin)]
        command = [PYTHON, "-B", "-m", "moebench", *words, "--device", self.device, "-n", "2", "--json", "out.json"]
        return self.launch(["-n", str(ranks), *command], code) if ranks > 1 else self.finish(command, code)

    def rows(self, variant):
        return [row for row in self.results()["results"] if row["variant"] == variant]

    def expect(self, variant, status, reason="", count=1):
        rows = self.rows(variant)
        self.assertEqual([row["status"] for row in rows], [status] * count, [row["reason"] for row in rows])
        for row in rows:
            self.assertIn(reason, row["reason"] or "")
