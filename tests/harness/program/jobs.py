"""A test case that starts whole jobs under mpirun, on the CPU."""

import json
import os
import subprocess

from result_samples import CommandTest


class JobTest(CommandTest):
    def job(self, ranks, *words, code=0, program="MOEBENCH", environment=None):
        launcher = [os.environ["MPIEXEC"], "-n", str(ranks)] if ranks > 1 else []
        return self.finish([*launcher, os.environ[program], *words], code, environment)

    def command(self, line, program="MOEBENCH"):
        return [os.environ[program], *line.split(), "--device", "cpu"]

    def launch(self, words, code, **planted):
        """`words` are the launcher's own. Open MPI need not wait for ranks that all exit together."""
        environment = {"OMPI_MCA_odls_base_sigkill_timeout": "0"} | planted
        return self.finish([os.environ["MPIEXEC"], *words], code, environment)

    def finish(self, command, code, environment=None):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=os.environ | (environment or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
            check=False,
        )
        if code is not None:
            self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done

    def messages(self, done):
        return [line for line in done.stderr.splitlines() if line.startswith("moebench: ")]

    def results(self, name="out.json"):
        return json.loads(self.read(name))
