"""The warning that a rank has one core for two busy threads."""

import os
import unittest
from pathlib import Path

from jobs import JobTest

STEP = "load-balance --op step --layers 1 --steps 2 -n 1 -w 0"


class Binding(JobTest):
    def setUp(self):
        super().setUp()
        cpus = os.sched_getaffinity(0)
        siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        if len({Path(siblings.format(cpu)).read_text() for cpu in cpus}) < 2:
            self.skipTest("needs two cores")
        self.bind = ["taskset", "--cpu-list", str(min(cpus))]

    def test_only_the_bound_rank_is_named(self):
        done = self.launch(["-n", "1", *self.command(STEP), ":", "-n", "1", *self.bind, *self.command(STEP)], 0)
        (warning,) = (line for line in self.messages(done) if "bound" in line)
        self.assertIn("moebench: rank 1 is bound to one core, which the balancer's worker must share", warning)
        self.assertIn("--bind-to none", warning)

    def test_one_core_is_enough_without_a_second_thread(self):
        self.assertNotIn("bound", self.finish([*self.bind, *self.command(f"{STEP} --variant static")], 0).stderr)


if __name__ == "__main__":
    unittest.main()
