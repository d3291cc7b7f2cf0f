// The routers' rules in double precision, and the check of a router's output against them.
#pragma once

#include <cstdint>
#include <vector>

#include "harness/verify.hpp"
#include "model/layer.hpp"

namespace moebench {

// [tokens, top_k] each, best expert first.
struct Routed {
  std::vector<std::int32_t> ids;
  std::vector<double> weights;
};

double exact_sigmoid(double logit);

// Ties go to the lower expert. A NaN logit ranks last, and weighs as -infinity does.
Routed route_exactly(const Layer& layer, const std::vector<float>& logits, const std::vector<float>& bias);

// The order of a token's experts is free, since rounding may swap two that score alike.
Verdict check_routing(const Routed& expected, std::int64_t top_k, const std::vector<std::int32_t>& ids,
                      const std::vector<float>& weights);

}  // namespace moebench
