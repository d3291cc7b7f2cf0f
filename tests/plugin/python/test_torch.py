"""Functions on torch tensors as plug-ins, on the CPU."""

import unittest
from pathlib import Path

from python_jobs import EXAMPLE, GATHER, PythonTest, exit_unless

LAYER = "fused-moe --hidden 64 --intermediate 32 --experts 4 --top-k 2 --tokens 5"


class Torch(PythonTest):
    def test_the_examples(self):
        self.start([GATHER, f"{LAYER} --op layer,gemm2 --quant none,mxfp4"], EXAMPLE, EXAMPLE.with_name("servers.py"))
        self.expect("torch-gather", "ok")
        timed, declined = self.rows("torch-layer")
        self.assertEqual((timed["status"], len(timed["samples_us"])), ("ok", 2), timed["reason"])
        self.assertEqual(timed["details"]["plugin_needs"], "ids")
        self.assertRegex(timed["details"]["plugin_note"], r"^PyTorch \d")
        self.assertEqual(declined["status"], "skipped")
        self.assertIn("16-bit weights", declined["reason"])
        for name, package in (("vllm-triton", "vllm"), ("vllm-marlin", "vllm"), ("deep-gemm", "deep_gemm")):
            row = self.rows(name)[0]
            self.assertEqual(row["status"], "skipped")
            self.assertRegex(row["reason"], f"^needs (the Python package {package}, which is not installed|a GPU)$")

    def test_collect_may_take_what_the_call_returned(self):
        source = """
            def prepare(case):
                assert 0 <= case.current_set < case.sets

            @variant("halves", "gather", prepare=prepare, collect=lambda returned: 2 * returned["half"])
            def halves(x, indices):
                return {"half": x[indices] / 2}
        """
        self.start(GATHER, self.plugin(source))
        self.expect("halves", "ok")

    def test_a_call_that_spoils_its_input_must_say_so(self):
        source = """
            def spoil(x, indices):
                y = x[indices]
                x.zero_()
                return y

            variant("silent", "gather")(spoil)
            variant("stated", "gather", needs="fresh-input")(spoil)
        """
        self.start(GATHER, self.plugin(source), code=3)
        self.expect("silent", "wrong", "after timing")
        self.expect("stated", "ok")

    def test_arguments_and_results(self):
        source = """
            import torch

            @variant("in-place", "gather")
            def in_place(x, indices, y, hidden, dtype, case, absent=3):
                assert (hidden, dtype, case.op, case.ranks, case.on_gpu, absent) == (24, "bf16", "gather", 1, False, 3)
                torch.index_select(x, 0, indices, out=y)

            variant("returns-its-own", "scatter_add")(lambda x, indices, y: y.index_add_(0, indices, x))
            variant("returns-its-input", "allreduce")(lambda x: x)

            @variant("valid-rows", "gather_scale_quant")
            def quantize(x, indices, expert_ids, scores, valid_rows):
                tokens = indices[:valid_rows]
                rows = x[tokens].float() * scores[tokens, expert_ids[:valid_rows], None]
                scales = rows.abs().amax(1, keepdim=True).clamp(min=1e-12) / 448
                return {"y": (rows / scales).to(torch.float8_e4m3fn), "y_scales": scales}

            def expand(w2, w2_scales, case):
                assert (w2.dtype, w2_scales.dtype) == (torch.uint8, torch.uint8)
                case.note = "expanded"
                e2m1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
                values = torch.cat([e2m1, -e2m1])[torch.stack([w2 & 15, w2 >> 4], -1).flatten(2).long()]
                return {"w2": values * 2 ** (w2_scales.repeat_interleave(32, 2) - 127.0)}

            @variant("repacks", "gemm2", prepare=expand)
            def gemm(x, offsets, w2):
                return torch.cat([x[a:b].float() @ w.T for a, b, w in zip(offsets, offsets[1:], w2)]).to(x.dtype)

            def dispatch(x, topk_ids, topk_weights):
                origins = torch.tensor([[[0, token] for token in range(len(x))]], dtype=torch.int32).view(1, -1, 2)
                return dict(counts=torch.tensor([len(x)], dtype=torch.int32), received=x[None], origins=origins,
                            received_ids=topk_ids[None], received_weights=topk_weights[None])

            variant("one-rank", "combine", dispatch=dispatch)(lambda answers, tokens: answers[0, :tokens])
        """
        movers = "gather-scatter --hidden 24 --experts 4 --tokens 7"
        runs = [
            GATHER,
            f"{movers} --op scatter_add",
            f"{movers} --op gather_scale_quant --valid-rows 5",
            "allreduce --elements 8",
            f"{LAYER} --op gemm2 --quant mxfp4",
            "dispatch-combine --op combine --mode throughput --dtype bf16 --experts 2 --top-k 2 --tokens 0,3",
        ]
        self.start(runs, self.plugin(source))
        for name in ("in-place", "returns-its-own", "returns-its-input", "valid-rows", "repacks"):
            self.expect(name, "ok")
        self.expect("one-rank", "ok", count=2)
        self.assertEqual(self.rows("repacks")[0]["details"]["plugin_note"], "expanded")

    def test_faults(self):
        source = """
            import torch

            def fails(case):
                raise KeyError("no tactic")

            def declines():
                raise Declined("not today")

            def is_full():
                raise torch.OutOfMemoryError("no room\\nadvice")

            def right(x, indices):
                return x[indices]

            variant("right", "gather")(right)
            variant("adapter", "gather", requires="no_such_package")(right)
            variant("idle", "gather")(lambda: None)
            variant("reversed", "gather")(lambda x, indices: x[indices.flip(0)])
            variant("short", "gather")(lambda x, indices: x[indices[1:]])
            variant("cached", "gather", prepare=lambda x, indices: {"made": x[indices]})(lambda made: made)
            variant("misspelt", "gather")(lambda x, index: x[index])
            variant("tuple", "gather")(lambda x: (x, x))
            variant("plan-fails", "gather", plan=fails)(right)
            variant("declines", "gather", prepare=declines)(right)
            variant("full", "gather", prepare=is_full)(right)
            variant("fp32", "allreduce")(lambda x: x.float())
        """
        done = self.start([GATHER, "allreduce --elements 8"], self.plugin(source), code=3)
        self.expect("right", "ok")
        self.expect("adapter", "skipped", "needs the Python package no_such_package, which is not installed")
        for name in ("idle", "reversed", "short"):
            self.expect(name, "wrong", "before timing")
        self.expect("cached", "wrong", "nan")
        self.expect("misspelt", "failed", "the case has no 'index'; it has: ")
        self.expect("tuple", "failed", "returned a tuple")
        self.expect("plan-fails", "failed", "the plug-in's plan failed: KeyError: 'no tactic'")
        self.assertIn(", in fails", done.stderr)
        self.expect("declines", "skipped", "not today")
        self.expect("full", "skipped", "no room")
        self.expect("fp32", "failed", "returned y as torch.float32 [8], but the case's is torch.bfloat16 [8]")

    def test_the_adapters_hand_over_the_right_layouts(self):
        sizes = "--experts 3 --top-k 2 --tokens 5"
        layer = f"fused-moe --op layer {sizes} --hidden 256 --intermediate 128"
        ungated = self.write(
            "relu2.json", {"hidden": 64, "intermediate": 32, "experts": 3, "top_k": 2, "activation": "relu2"}
        )
        marlin = "--variant vllm-marlin --quant mxfp4"
        runs = [
            f"{layer} --variant vllm-triton --quant none,fp8-block,fp8-channel",
            f"fused-moe --op layer {sizes} --hidden 96 --intermediate 64 {marlin} --shard-of 2",
            f"fused-moe --op layer --tokens 5 --model {ungated} {marlin}",
            f"fused-moe --op gemm2 {sizes} --hidden 128 --intermediate 256 --variant deep-gemm --quant fp8-block",
        ]
        self.start(runs, Path(__file__).with_name("stand_ins.py"))
        self.expect("vllm-triton", "ok", count=3)
        self.expect("vllm-marlin", "ok", count=2)
        self.expect("deep-gemm", "ok")

    def test_several_ranks(self):
        source = """
            import torch.distributed as dist

            def join(case):
                if not dist.is_initialized():
                    store = dist.FileStore("store")
                    dist.init_process_group("gloo", store=store, rank=case.rank, world_size=case.ranks)

            @variant("gloo", "allreduce", prepare=join)
            def allreduce(x, y):
                dist.all_reduce(y.copy_(x))
        """
        self.start("allreduce --elements 8,99 --dtype fp32", self.plugin(source), ranks=2)
        self.expect("gloo", "ok", count=2)


if __name__ == "__main__":
    exit_unless("import importlib.util as u; assert u.find_spec('torch')", "has no PyTorch")
    unittest.main()
