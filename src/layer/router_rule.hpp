// What the routers' rules have in common, for the oracle, the inputs and the variants.
#pragma once

#include "model/layer.hpp"

namespace moebench {

// Any other router chooses on the logits themselves, which is the same choice without ties from rounding.
inline bool chooses_on_scores(const Router& router) {
  return router.kind == RouterKind::grouped_sigmoid || router.kind == RouterKind::sqrt_softplus || router.groups > 1 ||
         router.choice_bias;
}

inline bool renormalizes(const Router& router) {
  return router.renormalize && router.kind != RouterKind::input_sigmoid;
}

// The router's weights have a row for each expert, then one for the shared experts' gate if there is one, and further
// ones up to a multiple of 8, with which cuBLASLt is faster.
inline std::int64_t router_rows(const Layer& layer) {
  return round_up(layer.experts + (layer.shared.gated ? 1 : 0), 8);
}

// How many of a group's best scores add up to its own.
inline std::int64_t ranking_scores(const Layer& layer) {
  return layer.router.group_score == GroupScore::best_two && layer.router.groups < layer.experts ? 2 : 1;
}

}  // namespace moebench
