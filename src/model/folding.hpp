// Shared experts that can run as further routed experts, which every token chooses. They then cost no launch.
#pragma once

#include "model/layer.hpp"

namespace moebench {

// How many further experts a block's shared ones make on a rank that has all tokens; 0 if they must run as a dense
// stage. They have to be in the routed experts' format, and a whole number of times as wide.
inline int foldable_experts(const Layer& layer) {
  const std::int64_t count = layer.shared.intermediate / layer.intermediate;
  const int group = layer.quant.block_columns;
  const bool alike = layer.shared.quant == layer.quant && count * layer.intermediate == layer.shared.intermediate &&
                     (count == 1 || group == WeightFormat::kWhole || layer.intermediate % group == 0);
  // Shared experts have no biases, see the whole of x, and have a gate that scales their output.
  const bool plain = !layer.expert_biases && layer.latent.model_hidden == 0 &&
                     !(layer.shared.gated && layer.router.kind == RouterKind::input_sigmoid);
  const bool fits = layer.top_k + count <= kMaxTopK && layer.experts + count <= kMaxExperts;
  return alike && plain && fits ? static_cast<int>(count) : 0;
}

}  // namespace moebench
