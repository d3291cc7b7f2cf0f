"""Calls the kernels of the installed vLLM and DeepGEMM. A variant whose package is missing is skipped.

It follows the sources of vLLM 0.36 and of the DeepGEMM in it, and has run only against stand-ins, on the CPU.
"""

import functools
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from moebench.plugin import Case, Declined, variant

VLLM_ACTIVATIONS = {"swiglu": "silu", "geglu": "gelu_tanh", "relu2": "relu2_no_mul"}
BLOCK = 128


def require_gpu(case: Case) -> None:
    if not case.on_gpu:
        raise Declined("needs a GPU")


def require_experts(case: Case, *formats: str) -> None:
    require_gpu(case)
    if case.params.get("quant", "none") not in formats:
        raise Declined(f"needs --quant {' or '.join(formats)}")
    if case.ranks > 1 or case.params.get("parallel") == "ep" or "as_shipped" in case.params:
        raise Declined("runs the routed experts alone on one rank: all of them, or a tensor-parallel shard")


def require_whole_blocks(weights: Tensor) -> None:
    if weights.shape[1] % BLOCK or weights.shape[2] % BLOCK:
        raise Declined(f"needs widths that are multiples of {BLOCK}")


def vllm_options(case: Case) -> dict[str, Any]:
    import vllm
    from vllm.model_executor.layers.fused_moe.activation import MoEActivation

    activation, on_input = str(case.params["activation"]), case.params["weights_on_input"]
    if activation not in VLLM_ACTIVATIONS or (on_input and case.params["top_k"] != 1):
        raise Declined("vLLM lacks this activation, or weights on the input beyond top-1")
    case.note = f"vLLM {vllm.__version__}"
    return {"activation": MoEActivation(VLLM_ACTIVATIONS[activation]), "apply_router_weight_on_input": on_input}


def plan_triton(case: Case) -> None:
    require_experts(case, "none", "fp8-block", "fp8-channel")


def prepare_triton(
    case: Case, w2: Tensor, quant: str = "none", w1_scales: Tensor | None = None, w2_scales: Tensor | None = None
) -> dict[str, Any]:
    from vllm.model_executor.layers.fused_moe.config import fp8_w8a8_moe_quant_config
    from vllm.model_executor.layers.fused_moe.fused_moe import fused_experts

    config = None
    if quant == "fp8-block":
        require_whole_blocks(w2)
        config = fp8_w8a8_moe_quant_config(w1_scales, w2_scales, block_shape=[BLOCK, BLOCK])
    elif quant == "fp8-channel":
        config = fp8_w8a8_moe_quant_config(w1_scales, w2_scales, per_act_token_quant=True, per_out_ch_quant=True)
    return {"call": functools.partial(fused_experts, quant_config=config, **vllm_options(case))}


@variant(
    "vllm-triton", "layer", requires="vllm", needs="ids", roundings="own-cast", plan=plan_triton, prepare=prepare_triton
)
def triton_layer(call: Any, x: Tensor, w1: Tensor, w2: Tensor, topk_weights: Tensor, topk_ids: Tensor) -> Any:
    return call(x, w1, w2, topk_weights, topk_ids)


def plan_marlin(case: Case) -> None:
    require_experts(case, "mxfp4")
    if case.params["dtype"] != "bf16":
        raise Declined("needs bf16")
    width = int(case.params["intermediate"]) // int(case.params.get("shard_of", 1))
    case.set_memory_bytes = 2 * int(case.params["experts"]) * int(case.params["hidden"]) * width  # the repacked weights


def padded(tensor: Tensor, matrices: int, rows: int, columns: int, value: int) -> Tensor:
    """Makes each of an expert's matrices that large."""
    split = tensor.unflatten(1, (matrices, -1))
    return pad(split, (0, columns - split.shape[3], 0, rows - split.shape[2]), value=value).flatten(1, 2)


def prepare_marlin(
    case: Case, w1: Tensor, w2: Tensor, w1_scales: Tensor, w2_scales: Tensor, hidden: int, activation: str
) -> dict[str, Any]:
    """Marlin's tiles need widths of multiples of 256 and 128, to which vLLM pads too."""
    from vllm.model_executor.layers.fused_moe.experts.marlin_moe import fused_marlin_moe
    from vllm.model_executor.layers.quantization.utils import marlin_utils, marlin_utils_fp4
    from vllm.scalar_type import scalar_types

    options = vllm_options(case)
    matrices = 2 if activation.endswith("glu") else 1
    width = w1.shape[1] // matrices
    if hidden % 32 or width % 32:
        raise Declined("needs widths that are multiples of 32")
    wide, middle = hidden + -hidden % 256, width + -width % 128
    one = 127  # in e8m0
    first, second, first_scales, second_scales, _, _ = marlin_utils_fp4.prepare_moe_mxfp4_layer_for_marlin(
        SimpleNamespace(params_dtype=torch.bfloat16),
        padded(w1, matrices, middle, wide // 2, 0),
        padded(w2, 1, wide, middle // 2, 0),
        padded(w1_scales, matrices, middle, wide // 32, one),
        padded(w2_scales, 1, wide, middle // 32, one),
        None,
        None,
    )
    options |= {"w1": first, "w2": second, "w1_scale": first_scales, "w2_scale": second_scales}
    options |= {"bias1": None, "bias2": None, "quant_type_id": scalar_types.float4_e2m1f.id}
    workspace = marlin_utils.marlin_make_workspace_new(w1.device, max_blocks_per_sm=4)
    return {"call": functools.partial(fused_marlin_moe, workspace=workspace, **options), "padding": wide - hidden}


@variant("vllm-marlin", "layer", requires="vllm", needs="ids", plan=plan_marlin, prepare=prepare_marlin)
def marlin_layer(call: Any, x: Tensor, topk_weights: Tensor, topk_ids: Tensor, hidden: int, padding: int) -> Any:
    return call(pad(x, (0, padding)) if padding else x, topk_weights=topk_weights, topk_ids=topk_ids)[:, :hidden]


def plan_deep_gemm(case: Case) -> None:
    require_experts(case, "fp8-block")
    if case.params["dtype"] != "bf16":
        raise Declined("needs bf16")


def prepare_deep_gemm(x: Tensor, x_scales: Tensor, offsets: Tensor, w2: Tensor) -> dict[str, Any]:
    """Each expert's rows start at a tile. A server's first GEMM leaves them so, and here `stage` puts them there."""
    import deep_gemm

    require_whole_blocks(w2)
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
    plan=plan_deep_gemm,
    prepare=prepare_deep_gemm,
    stage=stage_rows,
    collect=lambda products, places: products[places],
)
def second_gemm(
    call: Any, rows: Tensor, row_scales: Tensor, w2: Tensor, w2_scales: Tensor, products: Tensor, row_experts: Tensor
) -> None:
    call((rows, row_scales), (w2, w2_scales), products, row_experts, disable_ue8m0_cast=True)
