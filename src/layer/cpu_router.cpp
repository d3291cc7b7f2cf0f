// The router as plain loops in fp32.
#include <algorithm>
#include <cfloat>
#include <numeric>
#include <vector>

#include "layer/cpu_stages.hpp"
#include "layer/router_rule.hpp"

namespace moebench::cpu {
namespace {

// Marks the best of the `open` scores in [first, first + count) as taken, and returns it.
std::int64_t take_best(const std::vector<float>& scores, std::vector<bool>& open, std::int64_t first,
                       std::int64_t count) {
  std::int64_t best = -1;
  for (std::int64_t i = first; i < first + count; ++i) {
    if (!open[i]) continue;
    if (best < 0 || scores[i] > scores[best] || (std::isnan(scores[best]) && !std::isnan(scores[i]))) best = i;
  }
  open[best] = false;
  return best;
}

std::vector<bool> experts_of_best_groups(const Layer& layer, const std::vector<float>& scores) {
  const Router& router = layer.router;
  const std::int64_t size = std::ssize(scores) / router.groups;
  std::vector<bool> open(scores.size(), true);
  std::vector<float> group_scores(router.groups);
  for (int group = 0; group < router.groups; ++group) {
    for (int i = 0; i < ranking_scores(layer); ++i) {
      group_scores[group] += scores[take_best(scores, open, group * size, size)];
    }
  }
  std::vector<bool> dropped(router.groups, true);
  for (int i = 0; i < router.top_groups; ++i) take_best(group_scores, dropped, 0, router.groups);
  for (std::int64_t expert = 0; expert < std::ssize(scores); ++expert) open[expert] = !dropped[expert / size];
  return open;
}

// NaN counts as -infinity.
std::vector<float> scores_of(RouterKind kind, std::vector<float> logits) {
  for (float& logit : logits) logit = std::fmax(logit, -INFINITY);
  const float best = std::ranges::max(logits);
  float total = 0;
  for (float& value : logits) {
    if (kind == RouterKind::softmax) {
      value = value == best ? 1 : std::exp(value - best);
      total += value;
    } else if (kind == RouterKind::sqrt_softplus) {
      value = std::sqrt(value > 20 ? std::min(value, FLT_MAX) : std::log1p(std::exp(value)));
    } else {
      value = sigmoid(value);
    }
  }
  for (float& value : logits) value /= kind == RouterKind::softmax ? total : 1;
  return logits;
}

// Writes one token's top_k ids and weights.
void route_token(const Layer& layer, const std::vector<float>& logits, const float* bias, std::int32_t* ids,
                 float* weights) {
  const Router& router = layer.router;
  const std::vector<float> scores = scores_of(router.kind, logits);
  std::vector<float> keys = logits;
  std::vector<bool> open(layer.experts, true);
  if (chooses_on_scores(router)) {
    for (std::int64_t expert = 0; expert < layer.experts; ++expert) {
      if (!std::isnan(keys[expert])) keys[expert] = scores[expert] + (router.choice_bias ? bias[expert] : 0);
    }
    open = experts_of_best_groups(layer, keys);
  }
  for (int j = 0; j < layer.top_k; ++j) {
    ids[j] = static_cast<std::int32_t>(take_best(keys, open, 0, layer.experts));
    weights[j] = scores[ids[j]];
  }
  const float total = renormalizes(router) ? std::accumulate(weights, weights + layer.top_k, 1e-20F) : 1;
  for (int j = 0; j < layer.top_k; ++j) weights[j] *= static_cast<float>(router.scale) / total;
}

}  // namespace

void route(const RouterOperands& router) {
  const Layer& layer = *router.layer;
  const std::int64_t choices = layer.top_k + router.shared_experts;
  for (std::int64_t token = 0; token < router.tokens; ++token) {
    std::vector<float> logits(router.logits + token * layer.experts, router.logits + (token + 1) * layer.experts);
    float shared_weight = 1;
    if (router.products != nullptr) {
      const float* products = router.products + token * router_rows(layer);
      for (std::int64_t expert = 0; expert < layer.experts; ++expert) {
        logits[expert] += products[expert] + (router.logit_bias != nullptr ? router.logit_bias[expert] : 0);
      }
      std::ranges::copy(logits, router.final_logits + token * layer.experts);
      if (layer.shared.gated) shared_weight = sigmoid(products[layer.experts]);
    }
    if (router.shared_weights != nullptr) router.shared_weights[token] = shared_weight;
    route_token(layer, logits, router.bias, router.ids + token * choices, router.weights + token * choices);
    for (std::int64_t j = layer.top_k; j < choices; ++j) {
      router.ids[token * choices + j] = static_cast<std::int32_t>(layer.experts + j - layer.top_k);
      router.weights[token * choices + j] = shared_weight;
    }
  }
}

}  // namespace moebench::cpu
