"""Builds the experts classes of vLLM 0.36 from a case's tensors, and calls them as its MoE layer does on one GPU."""

import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from moebench.plugin import Case, Declined

# Otherwise vLLM requantises fp8 weights, so that their scales are powers of two.
os.environ["VLLM_USE_DEEP_GEMM_E8M0"] = "0"

import vllm
from vllm import forward_context
from vllm.model_executor.layers import fused_moe
from vllm.model_executor.layers.fused_moe import config
from vllm.model_executor.layers.fused_moe.activation import MoEActivation
from vllm.model_executor.layers.fused_moe.prepare_finalize import MoEPrepareAndFinalizeNoDPEPModular
from vllm.v1.worker import workspace

ACTIVATIONS = {"swiglu": "silu", "geglu": "gelu_tanh", "relu2": "relu2_no_mul"}
BLOCK = [128, 128]
E8M0_ONE = 127

Layer = Callable[[Tensor, Tensor, Tensor], Tensor]  # of x, topk_weights and topk_ids


def moe_config(case: Case, device: torch.device, hidden: int, width: int) -> Any:
    params: dict[str, Any] = case.params
    if params["activation"] not in ACTIVATIONS or params["weights_on_input"] or params["ue8m0_scales"]:
        raise Declined("is not wired for this activation, for weights on the input, or for ue8m0 scales")
    case.note = f"vLLM {vllm.__version__}"
    if not workspace.is_workspace_manager_initialized():  # it keeps Marlin's locks and the sort's scratch
        workspace.init_workspace_manager(device)
    return config.FusedMoEConfig(
        num_experts=params["experts"],
        num_local_experts=params["experts"],
        num_logical_experts=params["experts"],
        experts_per_token=params["top_k"],
        hidden_dim=hidden,
        intermediate_size=width,
        activation=MoEActivation(ACTIVATIONS[params["activation"]]),
        device=device,
        routing_method=config.RoutingMethodType.Renormalize,
        moe_parallel_config=config.FusedMoEParallelConfig.make_no_parallel(),
        in_dtype=torch.bfloat16 if params["dtype"] == "bf16" else torch.float16,
    )


def as_layer(experts: Any, w1: Tensor, w2: Tensor) -> Layer:
    """vLLM's own wrapper takes its buffers from one workspace, which would move under another variant's graph."""
    moe, cast = experts.moe_config, MoEPrepareAndFinalizeNoDPEPModular()
    context = forward_context.ForwardContext(no_compile_layers={}, attn_metadata={}, slot_mapping={})

    def layer(x: Tensor, weights: Tensor, ids: Tensor) -> Tensor:
        y = torch.empty_like(x)
        with forward_context.override_forward_context(context):
            rows, scales, *_ = cast.prepare(
                x, weights, ids, moe.num_experts, None, False, experts.quant_config, experts.expects_unquantized_inputs
            )
            count, *sizes = experts.moe_problem_size(rows, w1, w2, ids)
            first, second, _ = experts.workspace_shapes(*sizes, count, count, None, moe.activation)
            experts.apply(
                output=y,
                hidden_states=rows,
                a1q_scale=scales,
                a2_scale=None,
                w1=w1,
                w2=w2,
                topk_weights=weights,
                topk_ids=ids,
                activation=moe.activation,
                global_num_experts=count,
                expert_map=None,
                workspace13=x.new_empty(first),
                workspace2=x.new_empty(second),
                expert_tokens_meta=None,
                apply_router_weight_on_input=False,
            )
        return y

    return layer


def within(context: Callable[[], AbstractContextManager[Any]], layer: Layer) -> Layer:
    def inside(x: Tensor, weights: Tensor, ids: Tensor) -> Tensor:
        with context():
            return layer(x, weights, ids)

    return inside


def tiles_tuned_for(gpu: str, w2: Tensor, quant: str, tokens: int) -> Any:
    kind = {"none": "", "fp8-channel": ",dtype=fp8_w8a8", "fp8-block": ",dtype=fp8_w8a8,block_shape=[128,128]"}[quant]
    path = Path(fused_moe.__file__).with_name("configs") / f"E={len(w2)},N={w2.shape[2]},device_name={gpu}{kind}.json"
    if not path.exists():
        raise Declined(f"vLLM has no tiles that were tuned for this shape on {gpu}")
    tuned = json.loads(path.read_text())
    return tuned[min(filter(str.isdigit, tuned), key=lambda size: abs(int(size) - tokens))]


def triton(case: Case, w1: Tensor, w2: Tensor, *scales: Tensor, tuned_for: str = "") -> Layer:
    from vllm.model_executor.layers.fused_moe.experts.triton_moe import TritonExperts

    quant = str(case.params.get("quant", "none"))
    formats = config.FUSED_MOE_UNQUANTIZED_CONFIG
    if quant == "fp8-block":
        formats = config.fp8_w8a8_moe_quant_config(*scales, block_shape=BLOCK)
    elif quant == "fp8-channel":
        formats = config.fp8_w8a8_moe_quant_config(*scales, per_act_token_quant=True, per_out_ch_quant=True)
    layer = as_layer(TritonExperts(moe_config(case, w2.device, *w2.shape[1:]), formats), w1, w2)
    if not tuned_for:
        return layer
    tiles = tiles_tuned_for(tuned_for, w2, quant, int(case.params["tokens"]))
    return within(partial(fused_moe.override_config, tiles), layer)


def deep_gemm(case: Case, w1: Tensor, w2: Tensor, *scales: Tensor) -> Layer:
    from vllm.model_executor.layers.fused_moe.experts.deep_gemm_moe import DeepGemmExperts
    from vllm.utils.deep_gemm import is_deep_gemm_supported

    if not is_deep_gemm_supported():
        raise Declined("vLLM's DeepGEMM needs Hopper or later, and nvcc 12.9")
    moe = moe_config(case, w2.device, *w2.shape[1:])
    stored = SimpleNamespace(weight_block_size=BLOCK)
    w1, w2, *laid_out = DeepGemmExperts.prepare_fp8_weights(stored, w1, w2, *scales, None, None)
    return as_layer(DeepGemmExperts(moe, config.fp8_w8a8_moe_quant_config(*laid_out, block_shape=BLOCK)), w1, w2)


def padded(tensor: Tensor, matrices: int, rows: int, columns: int, value: int) -> Tensor:
    """Makes each of an expert's matrices that large."""
    split = tensor.unflatten(1, (matrices, -1))
    return pad(split, (0, columns - split.shape[3], 0, rows - split.shape[2]), value=value).flatten(1, 2)


def marlin(case: Case, w1: Tensor, w2: Tensor, w1_scales: Tensor, w2_scales: Tensor) -> Layer:
    """Marlin's tiles need widths of multiples of 256 and 128, to which vLLM pads too."""
    from vllm.model_executor.layers.fused_moe.experts.marlin_moe import MarlinExperts

    hidden, width = w2.shape[1], 2 * w2.shape[2]
    matrices, wide, middle = w1.shape[1] // width, hidden + -hidden % 256, width + -width % 128
    moe = moe_config(case, w2.device, wide, middle)
    w1, w2, w1_scales, w2_scales, _, _ = MarlinExperts.prepare_mxfp4_weights(
        SimpleNamespace(params_dtype=moe.in_dtype),
        padded(w1, matrices, middle, wide // 2, 0),
        padded(w2, 1, wide, middle // 2, 0),
        padded(w1_scales, matrices, middle, wide // 32, E8M0_ONE),
        padded(w2_scales, 1, wide, middle // 32, E8M0_ONE),
        None,
        None,
        None,
    )
    layer = as_layer(MarlinExperts(moe, config.mxfp4_w4a16_moe_quant_config(w1_scales, w2_scales)), w1, w2)
    if wide == hidden:
        return layer
    return lambda x, weights, ids: layer(pad(x, (0, wide - hidden)), weights, ids)[:, :hidden]


def humming(case: Case, w1: Tensor, w2: Tensor, *scales: Tensor, grouped: bool = False, cast: bool = False) -> Layer:
    """`grouped` sorts the rows, where the default reads them through indices. `cast` multiplies in fp8, not 16 bits."""
    from humming import __version__, dtypes, schema
    from vllm.model_executor.layers.fused_moe.experts import fused_humming_moe
    from vllm.model_executor.layers.quantization.utils.humming import moe as loading

    four_bits = case.params["quant"] == "mxfp4"
    stored: Any = torch.nn.Module()
    stored.moe_config = moe_config(case, w2.device, w2.shape[1], w2.shape[2] * (2 if four_bits else 1))
    stored.params_dtype = stored.moe_config.in_dtype
    case.note += f", Humming {__version__}"
    checkpoint = {"quant_method": "mxfp4"} if four_bits else {"quant_method": "fp8", "weight_block_size": BLOCK}
    weight_schema, input_schema = schema.BaseWeightSchema.from_config(checkpoint), schema.HummingInputSchema()
    if (
        cast
    ):  # Humming's fastest fp8 kernels take whole blocks' scales, which loading a checkpoint spreads over the rows
        weight_schema = weight_schema.to_humming_schema(stored.params_dtype)
        input_schema = schema.HummingInputSchema(a_dtype=dtypes.float8e4m3, input_scale_group_size=BLOCK[1])
        w1, w2 = w1.view(torch.int32), w2.view(torch.int32)
    scale_name = "weight_scale" if four_bits or cast else "weight_scale_inv"
    for prefix, values, own_scales in zip(("w13", "w2"), (w1, w2), scales, strict=True):
        stored.register_parameter(f"{prefix}_weight", torch.nn.Parameter(values, requires_grad=False))
        stored.register_parameter(f"{prefix}_{scale_name}", torch.nn.Parameter(own_scales, requires_grad=False))
    loading.convert_to_humming_moe_kernel_format(
        stored, weight_schema=weight_schema, input_schema=input_schema, allow_input_schema_fallback=False
    )
    kind = fused_humming_moe.HummingGroupedExperts if grouped else fused_humming_moe.HummingIndexedExperts
    experts = kind(stored.moe_config, loading.get_humming_moe_quant_config(stored))
    pairs = int(case.params["tokens"]) * int(case.params["top_k"])
    for name in ("w13_tuning_config", "w2_tuning_config"):  # or it would compile its tactics for all other sizes too
        used = [tactic for low, high, tactic in getattr(experts, name) if low < pairs <= high]
        setattr(experts, f"{name}_str", json.dumps(used[0]))
    return as_layer(experts, stored.w13_weight, stored.w2_weight)
