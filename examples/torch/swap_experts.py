"""Swaps moebench's kernels in for the experts of a transformers model, and compares its logits before and after.

    python examples/torch/swap_experts.py [MODEL]

MODEL is a folder or a name on the Hugging Face hub, such as allenai/OLMoE-1B-7B-0924. Without it, the model is a small
Qwen3-MoE with random weights. It needs transformers 5.
"""

import argparse
import sys
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.integrations.moe import _default_apply_gate

from moebench import ops

ACTIVATIONS = {"silu": "swiglu", "gelu_pytorch_tanh": "geglu"}


def convert(module: Any) -> ops.Experts:
    """transformers stacks the experts' matrices with the gate rows first."""
    activation = ACTIVATIONS.get(getattr(module.config, "hidden_act", ""))
    plain = module.is_concatenated and not module.is_transposed and not module.has_bias
    if not plain or activation is None or type(module)._apply_gate is not _default_apply_gate:
        raise ValueError(f"this example converts plain SwiGLU and GeGLU experts, which {type(module).__name__} are not")
    first = ops.prepare_weights(module.gate_up_proj, "gate-first")
    return ops.Experts(first, ops.prepare_weights(module.down_proj, "ungated"), ops.Activation(activation))


class FusedExperts(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, experts: ops.Experts, workspace: Tensor) -> None:
        super().__init__()
        self.experts, self.workspace = experts, workspace

    def forward(self, x: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
        return ops.moe_experts(x.contiguous(), ids.int().contiguous(), weights.float(), self.experts, self.workspace)


def swap_experts(model: Any, most_tokens: int) -> None:
    """The model is on one GPU, and keeps its own routers and shared experts. All layers share one workspace."""
    names = [name for name, module in model.named_modules() if hasattr(module, "is_concatenated")]
    if not names:
        raise ValueError(f"{type(model).__name__} has no stacked experts")
    workspace = None
    for name in names:
        experts = convert(model.get_submodule(name))
        if workspace is None:
            workspace = ops.layer_workspace(experts, most_tokens, model.config.num_experts_per_tok)
        model.set_submodule(name, FusedExperts(experts, workspace))


def small_model() -> Any:
    config = transformers.Qwen3MoeConfig(
        vocab_size=512,
        hidden_size=256,
        moe_intermediate_size=384,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        num_experts=16,
        num_experts_per_tok=4,
        norm_topk_prob=True,
        initializer_range=0.05,
    )
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(
        config, dtype=torch.bfloat16, attn_implementation="eager", experts_implementation="eager"
    )


def distance(found: Tensor, expected: Tensor) -> float:
    """Relative, of the median token: a rounding can tip a few tokens' choice of experts in later layers."""
    return float(((found.float() - expected.float()).norm(dim=-1) / expected.float().norm(dim=-1)).median())


def compare(model: Any, tokens: int) -> float:
    prompt = torch.randint(model.config.vocab_size, (1, tokens)).to(model.device)
    with torch.no_grad():
        expected = model(prompt).logits
        swap_experts(model, tokens)
        return distance(model(prompt).logits, expected)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--tolerance", type=float, default=0.03, help="deeper models gather more roundings")
    flags = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    load = transformers.AutoModelForCausalLM.from_pretrained
    model = load(flags.model, dtype=torch.bfloat16) if flags.model else small_model()
    found = compare(model.cuda().eval(), flags.tokens)
    print(f"The logits differ by {found:.2%}; the tolerance is {flags.tolerance:.2%}.")
    return 0 if found <= flags.tolerance else 1


if __name__ == "__main__":
    sys.exit(main())
