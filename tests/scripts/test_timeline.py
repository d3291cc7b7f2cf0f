"""What scripts/timeline takes from a profiler's events. Making those needs a GPU."""

import unittest
from typing import Any

from timeline.main import Span, last_call


def event(launch: int, name: str, start: float, length: float) -> dict[str, Any]:
    kind = "gpu_memcpy" if name.startswith("Memcpy") else "kernel"
    return {"cat": kind, "name": name, "ts": start, "dur": length, "args": {"correlation": launch}}


class LastCall(unittest.TestCase):
    def test_is_the_last_graph_with_a_gemm_and_a_copy_and_starts_at_zero(self) -> None:
        events = [
            event(9, "Memcpy DtoH (Device -> Pageable)", 300, 1),  # of the check
            event(7, "void wgmma_gemm<MathWarp>(GemmPlan)", 205, 50),
            event(7, "Memcpy HtoD (Pinned -> Device)", 200, 30),
            event(7, "await_shards(ShardFlags, bool)", 100, 160),
            event(3, "void wgmma_gemm<MathWarp>(GemmPlan)", 15, 70),
            event(3, "Memcpy HtoD (Pinned -> Device)", 10, 30),
            {"cat": "cuda_runtime", "name": "cudaGraphLaunch", "ts": 0, "dur": 5, "args": {"correlation": 7}},
        ]
        self.assertEqual(last_call(events), [Span("GEMM", 5, 50), Span("copies from the host", 0, 30)])

    def test_a_run_without_the_link_is_refused(self) -> None:
        with self.assertRaisesRegex(SystemExit, "--link host"):
            last_call([event(1, "wgmma_gemm", 0, 5), event(1, "weighted_sum_kernel", 5, 1)])


if __name__ == "__main__":
    unittest.main()
