"""Calls the kernels of the installed vLLM, DeepGEMM and Humming. A variant whose package is missing is skipped."""

from typing import Any

import torch
from torch import Tensor

from moebench.plugin import Case, Declined, variant

BLOCK = 128
# What both widths must be multiples of.
MULTIPLES = {"none": 1, "fp8-channel": 1, "fp8-block": BLOCK, "mxfp4": 32}


def require_gpu(case: Case) -> None:
    if not case.on_gpu:
        raise Declined("needs a GPU")


def require_experts(case: Case, *formats: str) -> None:
    require_gpu(case)
    quant = str(case.params.get("quant", "none"))
    if quant not in formats:
        raise Declined(f"needs --quant {' or '.join(formats)}")
    if case.ranks > 1 or case.params.get("parallel") == "ep" or "as_shipped" in case.params:
        raise Declined("runs the routed experts alone on one rank: all of them, or a tensor-parallel shard")
    if quant != "none" and case.params["dtype"] != "bf16":
        raise Declined("needs bf16")
    multiple, shards = MULTIPLES[quant], int(case.params.get("shard_of", 1))
    if multiple > 1 and (
        int(case.params["hidden"]) % multiple or int(case.params["intermediate"]) % (multiple * shards)
    ):
        raise Declined(f"needs widths that are multiples of {multiple}")


def declare_layer(name: str, backend: str, formats: str, roundings: str = "", **options: Any) -> None:
    """`backend` is a function of vllm_experts.py, which takes the `options`."""

    def plan(case: Case) -> None:
        require_experts(case, *formats.split())
        if backend in ("marlin", "humming"):  # the repacked weights
            experts, hidden, width = (int(case.params[key]) for key in ("experts", "hidden", "intermediate"))
            weights = 3 * experts * hidden * width // int(case.params.get("shard_of", 1))
            case.set_memory_bytes = weights * 2 // 3 if case.params["quant"] == "mxfp4" else weights

    def prepare(
        case: Case, w1: Tensor, w2: Tensor, w1_scales: Tensor | None = None, w2_scales: Tensor | None = None
    ) -> dict[str, Any]:
        import vllm_experts

        return {"layer": getattr(vllm_experts, backend)(case, w1, w2, w1_scales, w2_scales, **options)}

    requires = "vllm, humming" if backend == "humming" else "vllm"

    @variant(name, "layer", requires=requires, needs="ids", roundings=roundings, plan=plan, prepare=prepare)
    def call(layer: Any, x: Tensor, topk_weights: Tensor, topk_ids: Tensor) -> Any:
        return layer(x, topk_weights, topk_ids)


declare_layer("vllm-triton", "triton", "none fp8-block fp8-channel", "own-cast")
# vLLM has tuned more shapes for the H200, whose multiprocessors are the H100's.
declare_layer("vllm-triton-h200", "triton", "none fp8-block fp8-channel", "own-cast", tuned_for="NVIDIA_H200")
declare_layer("vllm-deep-gemm", "deep_gemm", "fp8-block", "own-cast")
declare_layer("vllm-marlin", "marlin", "mxfp4")
declare_layer("vllm-humming", "humming", "mxfp4 fp8-block", "no-cast, weights")
declare_layer("vllm-humming-grouped", "humming", "mxfp4 fp8-block", "no-cast, weights", grouped=True)
declare_layer("vllm-humming-fp8", "humming", "fp8-block", "own-cast", cast=True)
declare_layer("vllm-humming-fp8-grouped", "humming", "fp8-block", "own-cast", cast=True, grouped=True)


def prepare_deep_gemm(x: Tensor, x_scales: Tensor, offsets: Tensor, w2: Tensor) -> dict[str, Any]:
    """Each expert's rows start at a tile. A server's first GEMM leaves them so, and here `stage` puts them there."""
    import deep_gemm

    counts = offsets.diff()
    room = counts + -counts % deep_gemm.get_mk_alignment_for_contiguous_layout()
    experts = torch.arange(len(w2), device=x.device).int().repeat_interleave(room)
    shifts = (room.cumsum(0) - room - offsets[:-1]).repeat_interleave(counts)
    return {
        "call": deep_gemm.m_grouped_fp8_gemm_nt_contiguous,
        "places": torch.arange(len(shifts), device=x.device) + shifts,
        "row_experts": experts,
        "rows": x.new_zeros(len(experts), x.shape[1]),
        "row_scales": deep_gemm.get_mn_major_tma_aligned_tensor(x_scales.new_ones(len(experts), x_scales.shape[1])),
        "products": x.new_empty(len(experts), w2.shape[1], dtype=torch.bfloat16),
    }


def stage_rows(x: Tensor, x_scales: Tensor, places: Tensor, rows: Tensor, row_scales: Tensor, products: Tensor) -> None:
    rows.view(torch.uint8)[places] = x.view(torch.uint8)[: len(places)]
    row_scales[places] = x_scales[: len(places)]
    products.fill_(torch.nan)


@variant(
    "deep-gemm",
    "gemm2",
    requires="deep_gemm",
    needs="fixed-routing",
    plan=lambda case: require_experts(case, "fp8-block"),
    prepare=prepare_deep_gemm,
    stage=stage_rows,
    collect=lambda products, places: products[places],
)
def second_gemm(
    call: Any, rows: Tensor, row_scales: Tensor, w2: Tensor, w2_scales: Tensor, products: Tensor, row_experts: Tensor
) -> None:
    call((rows, row_scales), (w2, w2_scales), products, row_experts, disable_ue8m0_cast=True)
