"""A plug-in: examples/plugin/servers.py on the CPU, over plain loops with the names and arguments of vLLM and DeepGEMM.

This checks the layouts that the adapters hand over, and nothing of the real packages.
"""

import enum
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import SimpleNamespace

import torch
from result_samples import ROOT

Activation = enum.Enum("Activation", {name: name for name in ("silu", "gelu_tanh", "relu2_no_mul")})


def provide(name, **members):
    if name not in sys.modules:
        sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
        parent, _, own = name.rpartition(".")
        if parent:
            provide(parent, **{own: sys.modules[name]})
    vars(sys.modules[name]).update(members)


def scaled(values, scales):
    for axis in (-2, -1):
        assert values.shape[axis] % scales.shape[axis] == 0
        scales = scales.repeat_interleave(values.shape[axis] // scales.shape[axis], axis)
    return values.float() * scales


def mlps(x, w1, w2, weights, ids, activation, on_input):
    before, after = (weights[..., None], 1) if on_input else (1, weights[..., None])
    first = torch.einsum("th,tknh->tkn", x.float(), w1[ids].float()) * before
    gate, linear = first.chunk(2, -1)
    middle = {
        "silu": torch.nn.functional.silu(gate) * linear,
        "gelu_tanh": torch.nn.functional.gelu(gate, approximate="tanh") * linear,
        "relu2_no_mul": first.relu().square(),
    }[activation.value]
    return (torch.einsum("tki,tkhi->tkh", middle, w2[ids].float()) * after).sum(1).to(x.dtype)


def fp8_config(w1_scale, w2_scale, *, per_act_token_quant=False, per_out_ch_quant=False, block_shape=None):
    assert (block_shape == [128, 128]) != (per_act_token_quant and per_out_ch_quant and w1_scale.shape[2] == 1)
    return w1_scale, w2_scale


def fused_experts(x, w1, w2, topk_weights, topk_ids, *, activation, apply_router_weight_on_input, quant_config):
    if quant_config:
        w1, w2 = scaled(w1, quant_config[0]), scaled(w2, quant_config[1])
    return mlps(x, w1, w2, topk_weights, topk_ids, activation, apply_router_weight_on_input)


def repack(layer, w13, w2, w13_scale, w2_scale, w13_bias, w2_bias):
    assert (w2.shape[1] % 256, 2 * w2.shape[2] % 128, layer.params_dtype) == (0, 0, torch.bfloat16)
    e2m1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    values = (torch.cat([e2m1, -e2m1])[torch.stack([w & 15, w >> 4], -1).flatten(2).long()] for w in (w13, w2))
    return *values, 2 ** (w13_scale - 127.0), 2 ** (w2_scale - 127.0), w13_bias, w2_bias


def fused_marlin_moe(x, *, w1, w2, w1_scale, w2_scale, topk_weights, topk_ids, activation, **others):
    on_input = others.pop("apply_router_weight_on_input")
    assert others == {"bias1": None, "bias2": None, "quant_type_id": "e2m1", "workspace": "workspace"}
    return mlps(x, scaled(w1, w1_scale), scaled(w2, w2_scale), topk_weights, topk_ids, activation, on_input)


def grouped_gemm(a, b, d, experts, *, disable_ue8m0_cast):
    assert disable_ue8m0_cast and experts.dtype == torch.int32 and a[1].stride(0) == 1
    for tile, rows, expert in zip(d.split(128), scaled(*a).split(128), experts[::128], strict=True):
        tile.copy_(rows @ scaled(b[0][expert], b[1][expert]).T)


MOE, UTILS = "vllm.model_executor.layers.fused_moe", "vllm.model_executor.layers.quantization.utils"
provide("vllm", __version__="stand-in")
provide("vllm.scalar_type", scalar_types=SimpleNamespace(float4_e2m1f=SimpleNamespace(id="e2m1")))
provide(f"{MOE}.activation", MoEActivation=Activation)
provide(f"{MOE}.config", fp8_w8a8_moe_quant_config=fp8_config)
provide(f"{MOE}.fused_moe", fused_experts=fused_experts)
provide(f"{MOE}.experts.marlin_moe", fused_marlin_moe=fused_marlin_moe)
provide(f"{UTILS}.marlin_utils", marlin_make_workspace_new=lambda device, max_blocks_per_sm: "workspace")
provide(f"{UTILS}.marlin_utils_fp4", prepare_moe_mxfp4_layer_for_marlin=repack)
provide(
    "deep_gemm",
    get_mk_alignment_for_contiguous_layout=lambda: 128,
    get_mn_major_tma_aligned_tensor=lambda scales: scales.T.contiguous().T,
    m_grouped_fp8_gemm_nt_contiguous=grouped_gemm,
)
sys.path.append(str(ROOT / "examples/plugin"))
__import__("servers").require_gpu = lambda case: None
