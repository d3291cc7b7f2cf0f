"""The graphs that PyTorch captures of a function, between the program's events."""

import unittest

from python_jobs import EXAMPLE, PythonTest, exit_unless

GATHER = "gather-scatter --op gather --hidden 4096 --experts 8 --top-k 2 --tokens 256"


class Graphs(PythonTest):
    device = "gpu"

    def test_the_example(self):
        layer = "fused-moe --op layer --hidden 1024 --intermediate 512 --experts 8 --top-k 2 --tokens 128"
        self.start([GATHER, f"{GATHER} --launch eager", layer], EXAMPLE)
        self.expect("torch-gather", "ok", count=2)
        self.expect("torch-layer", "ok")
        graph, eager = self.rows("torch-gather")
        self.assertEqual((graph["launch"], graph["cache"], eager["launch"]), ("graph", "cold", "eager"))
        self.assertEqual(graph["launches_per_call"], 1)
        self.assertGreater(graph["time_us"]["min"], graph["sol_us"] / 2, "the events must enclose the work")

    def test_work_that_the_graph_lacks_is_wrong(self):
        source = """
            import torch

            @variant("lazy", "gather")
            def lazy(x, indices):
                return x.new_empty(len(indices), x.shape[1]) if torch.cuda.is_current_stream_capturing() else x[indices]
        """
        self.start(GATHER, self.plugin(source), code=3)
        self.expect("lazy", "wrong", "after timing")


if __name__ == "__main__":
    exit_unless("import torch; assert torch.cuda.is_available()", "has no PyTorch with a GPU")
    unittest.main()
