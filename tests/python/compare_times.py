"""Times the operators in CUDA graphs beside the program's own kernels, and exits 1 if a case differs by over 2%.

    python tests/python/compare_times.py build/moebench

Both sides take balanced routing, so that their experts have the same rows. The samples follow docs/method.md, and
those of an operator that reads weights also start from an empty L2.
"""

import argparse
import functools
import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import needs

DEVICE = needs.gpu()

import torch
from checkpoints import draw
from torch import Tensor

from moebench import ops

TOLERANCE = 0.02
WARM_UP, SAMPLES, REST_PER_WORK = 2, 20, 2
LAYER = "fused-moe --model qwen3-30b-a3b --routing balanced --variant fused"
RUNS = (
    f"{LAYER} --op layer --quant none,fp8-block,mxfp4,int4-g128 --tokens 1,128,8K",
    f"{LAYER} --op route,gemm2,sum --tokens 8K",
    "gather-scatter --op gather --tokens 16K --experts 128 --variant rows",
)

Call = Callable[[], Any]


def rows(count: int, width: int) -> Tensor:
    return torch.randn(count, width, dtype=torch.bfloat16, device=DEVICE)


@functools.cache
def one_expert(format: str, order: str, n: int, k: int) -> ops.Weights:
    return draw(format, "gptq" if format.startswith("int4") else None, order, (1, n, k)).prepare(DEVICE)


def weights(params: dict[str, Any], order: str, n: int, k: int) -> ops.Weights:
    """All experts hold the same numbers, each in its own memory."""
    one, experts = one_expert(params.get("quant", "none"), order, n, k), params["experts"]
    scales = None if one.scales is None else torch.cat([one.scales] * experts)
    return one._replace(values=torch.cat([one.values] * experts), scales=scales)


def calls_of(op: str, params: dict[str, Any], sets: int) -> list[Call]:
    """Each has its own copy of the inputs, and all share a workspace."""
    tokens, hidden, top_k, count = (params[name] for name in ("tokens", "hidden", "top_k", "experts"))
    middle, router = params.get("intermediate", 0), ops.Router(top_k)
    ids = (torch.arange(tokens * top_k, device=DEVICE) % count).view(tokens, top_k)
    logits = torch.rand(tokens, count, device=DEVICE).scatter_add(1, ids, torch.ones(ids.shape, device=DEVICE))
    offsets, _, positions = ops.sort_pairs(ids.int(), count, stable=True)

    def each_set(function: Callable[..., Any], arguments: Callable[[], tuple[Any, ...]], *shared: Any) -> list[Call]:
        return [functools.partial(function, *arguments(), *shared) for _ in range(sets)]

    def second() -> ops.Weights:
        return weights(params, "ungated", hidden, middle)

    def experts() -> ops.Experts:
        return ops.Experts(weights(params, "gate-first", middle, hidden), second())

    if op == "layer":
        workspace = ops.layer_workspace(experts(), tokens, top_k)
        return each_set(ops.moe_layer, lambda: (rows(tokens, hidden), logits.clone(), router, experts()), workspace)
    if op == "gemm2":
        workspace = ops.gemm_workspace(DEVICE)
        return each_set(ops.grouped_gemm, lambda: (rows(ids.numel(), middle), second(), offsets.clone()), workspace)
    if op == "route":
        return each_set(ops.route, lambda: (logits.clone(), router))
    if op == "sum":
        return each_set(ops.weighted_sum, lambda: (rows(ids.numel(), hidden), positions.clone(), logits.gather(1, ids)))
    return each_set(ops.gather, lambda: (rows(tokens, hidden), torch.randperm(tokens, device=DEVICE).int()))


def median_us(record: dict[str, Any]) -> float:
    beyond_cache = torch.zeros(3 * torch.cuda.get_device_properties(DEVICE).L2_cache_size // 4, device=DEVICE)
    sets = math.ceil(beyond_cache.nbytes / record["hbm_bytes"])
    length = record["calls_per_sample"]
    assert record["cache"] == "cold" and length % sets == 0, f"{record['id']} did not rotate through {sets} copies"
    calls = calls_of(record["op"], record["params"], sets)
    calls[0]()  # loads the kernels
    start, end = (torch.cuda.Event(enable_timing=True, external=True) for _ in range(2))
    graph, outputs = torch.cuda.CUDAGraph(), [None] * sets  # held, so that the outputs rotate too
    with torch.cuda.graph(graph):
        start.record()
        for call in range(length):
            outputs[call % sets] = None
            outputs[call % sets] = calls[call % sets]()
        end.record()
    samples = []
    for _ in range(WARM_UP + SAMPLES):
        if record["flops"]:
            beyond_cache.sum()  # empties the L2
        graph.replay()
        torch.cuda.synchronize()
        samples.append(start.elapsed_time(end) / 1e3)
        time.sleep(REST_PER_WORK * samples[-1] if record["flops"] else 0)
    return float(statistics.median(samples[WARM_UP:])) * 1e6 / int(length)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="moebench, built from the same source as the operators")
    program, misses = parser.parse_args().program, 0
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"{'op':8}{'quant':10}{'tokens':>7}{'program, us':>13}{'operator, us':>14}{'difference':>12}")
    for run in RUNS:
        command = [program, *run.split(), "--device", "gpu", "--json", "-"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} exited with {done.returncode}:\n{done.stderr}")
        for record in json.loads(done.stdout)["results"]:
            assert record["status"] == "ok", f"{record['id']}: {record['reason']}"
            params, own, found = record["params"], record["time_us"]["median"], median_us(record)
            misses += abs(found / own - 1) > TOLERANCE
            case = f"{record['op']:8}{params.get('quant', 'none'):10}{params['tokens']:7}"
            print(f"{case}{own:13.2f}{found:14.2f}{found / own - 1:+12.1%}", flush=True)
    print(f"{misses} cases differ by over {TOLERANCE:.0%}.")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
