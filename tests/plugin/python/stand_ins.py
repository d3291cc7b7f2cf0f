"""A plug-in: examples/plugin/servers.py on the CPU, over plain loops with the names and arguments of vLLM and DeepGEMM.

This checks the layouts that the adapters hand over, and nothing of the real packages.
"""

import enum
import sys
from contextlib import nullcontext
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


def mlps(x, w1, w2, weights, ids, activation):
    first = torch.einsum("th,tknh->tkn", x.float(), w1[ids].float())
    gate, linear = first.chunk(2, -1)
    middle = {
        "silu": torch.nn.functional.silu(gate) * linear,
        "gelu_tanh": torch.nn.functional.gelu(gate, approximate="tanh") * linear,
        "relu2_no_mul": first.relu().square(),
    }[activation.value]
    return (torch.einsum("tki,tkhi->tkh", middle, w2[ids].float()) * weights[..., None]).sum(1).to(x.dtype)


def fp8_config(w1_scale, w2_scale, *, per_act_token_quant=False, per_out_ch_quant=False, block_shape=None):
    assert (block_shape == [128, 128]) != (per_act_token_quant and per_out_ch_quant and w1_scale.shape[2] == 1)
    return w1_scale, w2_scale


class Experts:
    expects_unquantized_inputs = True

    def __init__(self, moe_config, quant_config):
        self.moe_config, self.quant_config = moe_config, quant_config

    def moe_problem_size(self, x, w1, w2, ids):
        assert w2.shape == (self.moe_config.num_experts, self.moe_config.hidden_dim, self.moe_config.intermediate_size)
        return (len(w2),)

    def workspace_shapes(self, *sizes):
        return 1, 1, None

    def apply(self, output, hidden_states, w1, w2, topk_weights, topk_ids, activation, **others):
        if self.quant_config:
            w1, w2 = scaled(w1, self.quant_config[0]), scaled(w2, self.quant_config[1])
        output.copy_(mlps(hidden_states, w1, w2, topk_weights, topk_ids, activation))

    @staticmethod
    def prepare_mxfp4_weights(layer, w13, w2, w13_scale, w2_scale, w13_bias, w2_bias, activation_key):
        assert (w2.shape[1] % 256, 2 * w2.shape[2] % 128, layer.params_dtype) == (0, 0, torch.bfloat16)
        e2m1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
        values = (torch.cat([e2m1, -e2m1])[torch.stack([w & 15, w >> 4], -1).flatten(2).long()] for w in (w13, w2))
        return *values, 2 ** (w13_scale - 127.0), 2 ** (w2_scale - 127.0), w13_bias, w2_bias


def grouped_gemm(a, b, d, experts, *, disable_ue8m0_cast):
    assert disable_ue8m0_cast and experts.dtype == torch.int32 and a[1].stride(0) == 1
    for tile, rows, expert in zip(d.split(128), scaled(*a).split(128), experts[::128], strict=True):
        tile.copy_(rows @ scaled(b[0][expert], b[1][expert]).T)


MOE = "vllm.model_executor.layers.fused_moe"
provide("vllm", __version__="stand-in")
provide("vllm.forward_context", ForwardContext=dict, override_forward_context=nullcontext)
provide("vllm.v1.worker.workspace", is_workspace_manager_initialized=lambda: True)
provide(f"{MOE}.activation", MoEActivation=Activation)
provide(
    f"{MOE}.config",
    FusedMoEConfig=SimpleNamespace,
    FusedMoEParallelConfig=SimpleNamespace(make_no_parallel=dict),
    RoutingMethodType=SimpleNamespace(Renormalize=None),
    FUSED_MOE_UNQUANTIZED_CONFIG=None,
    fp8_w8a8_moe_quant_config=fp8_config,
    mxfp4_w4a16_moe_quant_config=lambda *scales: scales,
)
no_cast = SimpleNamespace(prepare=lambda x, *others: (x, None))
provide(f"{MOE}.prepare_finalize", MoEPrepareAndFinalizeNoDPEPModular=lambda: no_cast)
provide(f"{MOE}.experts.triton_moe", TritonExperts=Experts)
provide(f"{MOE}.experts.marlin_moe", MarlinExperts=Experts)
provide(
    "deep_gemm",
    get_mk_alignment_for_contiguous_layout=lambda: 128,
    get_mn_major_tma_aligned_tensor=lambda scales: scales.T.contiguous().T,
    m_grouped_fp8_gemm_nt_contiguous=grouped_gemm,
)
sys.path.append(str(ROOT / "examples/plugin"))
__import__("servers").require_gpu = lambda case: None
