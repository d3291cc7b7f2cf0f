"""The oracle of fused-moe --as-shipped against transformers' own MoE blocks, on the same weights.

    ORACLE_BLOCK=build/tests/transformers/oracle_block python3 tests/transformers/test_blocks.py

Both sides start from one config, so the way moebench reads it is checked too. Skipped without PyTorch or transformers.
"""

import importlib
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import unittest
from dataclasses import dataclass, field, replace
from typing import Any

if not all(importlib.util.find_spec(package) for package in ("torch", "transformers")):
    print("skipped: needs torch and transformers")
    sys.exit(77)

import torch
import transformers

Arrays = dict[str, torch.Tensor]

# The oracle gives logits and y in fp32, and most of transformers' routers compute in it. All else is double precision.
TOLERANCE = 2e-6
HIDDEN, INTERMEDIATE, EXPERTS = 48, 40, 32


@dataclass(frozen=True)
class Model:
    family: str
    config_class: str
    block_class: str
    keys: dict[str, Any]
    block_arguments: dict[str, Any] = field(default_factory=dict)

    def but(self, **keys: Any) -> "Model":
        return replace(self, keys=self.keys | keys)

    def config(self) -> Any:
        return getattr(transformers, self.config_class)(
            hidden_size=HIDDEN, num_attention_heads=4, experts_implementation="eager", **self.keys
        )

    def block(self) -> Any:
        module = importlib.import_module(f"transformers.models.{self.family}.modeling_{self.family}")
        return getattr(module, self.block_class)(self.config(), **self.block_arguments).double()


SHAPE = {"moe_intermediate_size": INTERMEDIATE, "n_routed_experts": EXPERTS, "num_experts_per_tok": 6}
DEEPSEEK_V2 = Model("deepseek_v2", "DeepseekV2Config", "DeepseekV2Moe", SHAPE).but(
    topk_method="group_limited_greedy", n_group=8, topk_group=3, routed_scaling_factor=16.0
)
DEEPSEEK_V3 = Model("deepseek_v3", "DeepseekV3Config", "DeepseekV3MoE", SHAPE)
DEEPSEEK_V4 = Model("deepseek_v4", "DeepseekV4Config", "DeepseekV4SparseMoeBlock", SHAPE, {"layer_idx": -1})
NEMOTRON_H = Model("nemotron_h", "NemotronHConfig", "NemotronHMoE", SHAPE).but(
    moe_shared_expert_intermediate_size=2 * INTERMEDIATE, routed_scaling_factor=5.0
)
GPT_OSS = Model("gpt_oss", "GptOssConfig", "GptOssMLP", {}).but(
    intermediate_size=INTERMEDIATE, num_local_experts=EXPERTS
)
LLAMA_4 = Model("llama4", "Llama4TextConfig", "Llama4TextMoe", GPT_OSS.keys)
QWEN3_NEXT = Model("qwen3_next", "Qwen3NextConfig", "Qwen3NextSparseMoeBlock", {}).but(
    moe_intermediate_size=INTERMEDIATE, num_experts=EXPERTS, shared_expert_intermediate_size=INTERMEDIATE
)
ERNIE = Model("ernie4_5_moe", "Ernie4_5_MoeConfig", "Ernie4_5_MoeSparseMoeBlock", {}).but(
    moe_intermediate_size=INTERMEDIATE, moe_num_experts=EXPERTS
)

MODELS = {
    "DeepSeek-V2": DEEPSEEK_V2,
    "DeepSeek-V2 without groups": DEEPSEEK_V2.but(topk_method="greedy"),
    "DeepSeek-V3": DEEPSEEK_V3,
    "DeepSeek-V3, not renormalised": DEEPSEEK_V3.but(norm_topk_prob=False, n_shared_experts=3),
    "DeepSeek-V4": DEEPSEEK_V4,
    "DeepSeek-V4, another clamp": DEEPSEEK_V4.but(swiglu_limit=3.0),
    "ERNIE-4.5": ERNIE,
    "gpt-oss": GPT_OSS,
    "Llama-4": LLAMA_4,
    "Llama-4, top 2": LLAMA_4.but(num_experts_per_tok=2),
    "Nemotron-H": NEMOTRON_H,
    "Nemotron-H, latent": NEMOTRON_H.but(moe_latent_size=24),
    "Nemotron-H, ReLU": NEMOTRON_H.but(mlp_hidden_act="relu"),
    "Qwen3-Next": QWEN3_NEXT,
    "Qwen3-Next, GELU": QWEN3_NEXT.but(hidden_act="gelu_pytorch_tanh", shared_expert_intermediate_size=56),
}


def run_oracle(model: Model, parallel: str = "none") -> Arrays:
    with tempfile.TemporaryDirectory() as folder:
        model.config().save_pretrained(folder)
        printed = subprocess.check_output([os.environ["ORACLE_BLOCK"], folder, parallel])
    return {
        name: torch.tensor(array["values"], dtype=torch.float64).view(array["shape"])
        for name, array in json.loads(printed).items()
    }


def routed_parameters(family: str, ours: Arrays) -> Arrays:
    """Our matrices are [experts, outputs, inputs], and the first GEMM's gates follow its linear rows."""
    first, second = ours["routed_first"], ours["routed_second"]
    if family == "nemotron_h":
        return {"experts.up_proj": first, "experts.down_proj": second}

    def gates_first(rows: torch.Tensor) -> torch.Tensor:
        linear, gates = rows.chunk(2, dim=1)
        interleaved = family == "gpt_oss"
        return torch.stack([gates, linear], dim=2 if interleaved else 1).flatten(1, 2)

    parameters = {"experts.gate_up_proj": gates_first(first), "experts.down_proj": second}
    if family in ("gpt_oss", "llama4"):
        parameters = {name: matrices.mT for name, matrices in parameters.items()}
    if "routed_first_bias" in ours:
        parameters["experts.gate_up_proj_bias"] = gates_first(ours["routed_first_bias"])
        parameters["experts.down_proj_bias"] = ours["routed_second_bias"]
    return parameters


def shared_parameters(family: str, ours: Arrays) -> Arrays:
    """Several folded experts side by side are one wider MLP."""
    kind = "folded" if "folded_first" in ours else "shared"
    if f"{kind}_first" not in ours:
        return {}
    first, second = ours[f"{kind}_first"], ours[f"{kind}_second"]
    names = ["up_proj"] if family == "nemotron_h" else ["up_proj", "gate_proj"]
    matrices = {name: rows.flatten(0, 1) for name, rows in zip(names, first.chunk(len(names), dim=1), strict=True)}
    matrices["down_proj"] = torch.cat(list(second), dim=1)
    module = "shared_expert" if family in ("llama4", "qwen3_next") else "shared_experts"
    return {f"{module}.{name}.weight": matrix for name, matrix in matrices.items()}


def router_name(family: str) -> str:
    return "router" if family in ("gpt_oss", "llama4") else "gate"


def other_parameters(family: str, ours: Arrays) -> Arrays:
    router = router_name(family)
    parameters = {f"{router}.weight": ours["router"][0, :EXPERTS]}
    if family == "qwen3_next":
        parameters["shared_expert_gate.weight"] = ours["router"][0, EXPERTS : EXPERTS + 1]
    if "logit_bias" in ours:
        parameters[f"{router}.bias"] = ours["logit_bias"]
    if "choice_bias" in ours and family == "ernie4_5_moe":
        parameters["gate.moe_statics.e_score_correction_bias"] = ours["choice_bias"][None]
    elif "choice_bias" in ours:
        parameters["gate.e_score_correction_bias"] = ours["choice_bias"]
    if "down" in ours:
        parameters |= {"fc1_latent_proj.weight": ours["down"][0], "fc2_latent_proj.weight": ours["up"][0]}
    return parameters


def by_expert(ids: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Routing weights as [tokens, experts], with 0 for an expert that was not chosen."""
    return torch.zeros(len(ids), EXPERTS, dtype=torch.float64).scatter(1, ids.long(), weights.double())


def run_transformers(model: Model, ours: Arrays) -> tuple[torch.Tensor, torch.Tensor]:
    """The routing weights by expert, and y. Loading fails if either side has a weight that the other lacks."""
    block, family = model.block(), model.family
    parameters = routed_parameters(family, ours) | shared_parameters(family, ours) | other_parameters(family, ours)
    block.load_state_dict(parameters, strict=True)
    with torch.no_grad():
        routed = getattr(block, router_name(family))(ours["x"])
        output = block(ours["x"][None])
    y = output[0] if isinstance(output, tuple) else output
    return routed[0] if family == "llama4" else by_expert(routed[2], routed[1]), y.view_as(ours["x"])


@dataclass(frozen=True)
class Difference:
    tokens_routed_otherwise: int
    weights: float
    y: float


def largest_error(found: torch.Tensor, expected: torch.Tensor) -> float:
    """Relative to the largest value of the same token."""
    return float(((found - expected).abs().amax(dim=1) / expected.abs().amax(dim=1)).max())


def compare(model: Model, ours: Arrays) -> Difference:
    weights, y = run_transformers(model, ours)
    our_weights = by_expert(ours["ids"], ours["weights"])
    return Difference(
        int(((our_weights != 0) != (weights != 0)).any(dim=1).sum()),
        largest_error(our_weights, weights),
        largest_error(ours["y"], y),
    )


class BlocksTest(unittest.TestCase):
    def test_the_oracle_computes_what_transformers_does(self) -> None:
        for name, model in MODELS.items():
            for parallel in ("none", "ep"):
                with self.subTest(name, parallel=parallel):
                    difference = compare(model, run_oracle(model, parallel))
                    print(f"{name:32}{parallel:6}weights {difference.weights:.1e}  y {difference.y:.1e}")
                    self.assertEqual(difference.tokens_routed_otherwise, 0)
                    self.assertLess(difference.weights, TOLERANCE)
                    self.assertLess(difference.y, TOLERANCE)

    def test_both_ways_to_hold_shared_experts_are_compared(self) -> None:
        self.assertEqual(len(run_oracle(DEEPSEEK_V2, "none")["folded_first"]), 2)
        self.assertEqual(len(run_oracle(DEEPSEEK_V2, "ep")["shared_first"]), 1)

    def test_another_config_on_one_side_is_noticed(self) -> None:
        for model, keys in (
            (DEEPSEEK_V2, {"topk_group": 4}),
            (DEEPSEEK_V3, {"routed_scaling_factor": 2.51}),
            (DEEPSEEK_V3, {"topk_group": 8}),
            (DEEPSEEK_V4, {"swiglu_limit": 10.1}),
            (DEEPSEEK_V4, {"scoring_func": "sigmoid"}),
            (GPT_OSS, {"swiglu_limit": 7.1}),
            (GPT_OSS, {"swiglu_alpha": 1.6}),
            (LLAMA_4, {"num_experts_per_tok": 2}),
            (NEMOTRON_H, {"mlp_hidden_act": "relu"}),
            (QWEN3_NEXT, {"norm_topk_prob": False}),
        ):
            with self.subTest(model.family, **keys):
                self.assertGreater(compare(model, run_oracle(model.but(**keys))).y, 100 * TOLERANCE)

    def test_a_bias_left_out_on_one_side_is_noticed(self) -> None:
        for model, bias in (
            (DEEPSEEK_V3, "choice_bias"),
            (DEEPSEEK_V4, "choice_bias"),
            (ERNIE, "choice_bias"),
            (GPT_OSS, "logit_bias"),
            (GPT_OSS, "routed_first_bias"),
            (GPT_OSS, "routed_second_bias"),
        ):
            with self.subTest(model.family, bias=bias):
                ours = run_oracle(model)
                ours[bias].zero_()
                difference = compare(model, ours)
                self.assertGreater(difference.y, 100 * TOLERANCE)
                self.assertEqual(difference.tokens_routed_otherwise > 0, not bias.startswith("routed"))


if __name__ == "__main__":
    print(f"transformers {transformers.__version__}, torch {torch.__version__}")
    unittest.main()
