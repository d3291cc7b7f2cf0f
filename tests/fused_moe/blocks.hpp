// Small blocks with the features of real models.
#pragma once

#include <string>

#include "model/layer_file.hpp"

namespace moebench::fused_moe {

// The keys of a layer file beyond its shape.
inline const std::string kLikeDeepSeekV3 =
    R"("router": {"kind": "grouped_sigmoid", "groups": 4, "top_groups": 2, "scale": 2.5}, "shared_experts": 1)";
inline const std::string kLikeDeepSeekV2 =
    R"("router": {"kind": "softmax", "renormalize": false, "groups": 4, "top_groups": 2, "scale": 16},
       "shared_experts": 2)";
inline const std::string kLikeDeepSeekV4 =
    R"("router": {"kind": "sqrt_softplus", "scale": 1.5}, "glu": {"limit": 10}, "quant": "mxfp4",
       "shared_experts": 1, "shared_quant": "fp8-block", "ue8m0_scales": true)";
inline const std::string kLikeQwen3Next = R"("shared_experts": 1, "shared_gate": true)";
inline const std::string kLikeGptOss =
    R"("router": {"kind": "softmax", "logit_bias": true}, "expert_biases": true,
       "glu": {"limit": 7, "alpha": 1.702, "linear_offset": 1})";
inline const std::string kLikeLlama4 = R"("router": {"kind": "input_sigmoid"}, "shared_experts": 1)";
inline const std::string kLikeNemotron =
    R"("activation": "relu2", "shared_intermediate": 192, "latent": {"model_hidden": 80})";
inline const std::string kLikeKimiK3 =
    R"("quant": "mxfp4", "shared_experts": 2, "shared_quant": "none", "shared_gate": true,
       "latent": {"model_hidden": 80, "norm": true})";

inline std::string block_file(const std::string& keys) {
  return R"({"hidden": 32, "intermediate": 24, "experts": 8, "top_k": 4, )" + keys + "}";
}

inline Layer block_with(const std::string& keys) {
  return whole_block(parse_layer({.text = block_file(keys), .name = "block"}, {}));
}

}  // namespace moebench::fused_moe
