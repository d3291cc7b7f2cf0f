#include "layer/router_oracle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <span>

#include "layer/router_rule.hpp"

namespace moebench {
namespace {

// The `count` candidates with the best scores, best first.
std::vector<int> best_of(std::vector<int> candidates, const std::vector<double>& scores, std::int64_t count) {
  const auto beats = [score = scores.data()](int a, int b) {
    if (score[a] > score[b]) return true;
    if (score[a] < score[b]) return false;
    return std::isnan(score[a]) == std::isnan(score[b]) ? a < b : std::isnan(score[b]);
  };
  std::partial_sort(candidates.begin(), candidates.begin() + count, candidates.end(), beats);
  candidates.resize(count);
  return candidates;
}

std::vector<int> run_of(std::int64_t first, std::int64_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

// The scores of a token's logits, with NaN as -infinity.
std::vector<double> exact_scores(RouterKind kind, std::span<const float> logits) {
  std::vector<double> scores(logits.begin(), logits.end());
  for (double& score : scores) score = std::fmax(score, -HUGE_VAL);
  const double best = std::ranges::max(scores);
  for (double& score : scores) {
    if (kind == RouterKind::softmax) {
      score = score == best ? 1 : std::exp(score - best);
    } else if (kind == RouterKind::sqrt_softplus) {
      score = std::sqrt(std::clamp<double>(score, 0, FLT_MAX) + std::log1p(std::exp(-std::abs(score))));
    } else {
      score = exact_sigmoid(score);
    }
  }
  const double total = kind == RouterKind::softmax ? std::accumulate(scores.begin(), scores.end(), 0.0) : 1;
  for (double& score : scores) score /= total;
  return scores;
}

std::vector<int> choose_in_groups(const Layer& layer, std::span<const float> logits, std::vector<double> scores,
                                  const std::vector<float>& bias) {
  for (std::size_t expert = 0; expert < scores.size(); ++expert) {
    scores[expert] = std::isnan(logits[expert]) ? NAN : scores[expert] + bias[expert];
  }
  const std::int64_t size = layer.experts / layer.router.groups;
  std::vector<double> group_scores(layer.router.groups);
  for (int group = 0; group < layer.router.groups; ++group) {
    for (const int expert : best_of(run_of(group * size, size), scores, ranking_scores(layer))) {
      group_scores[group] += scores[expert];
    }
  }
  std::vector<int> candidates;
  for (const int group : best_of(run_of(0, layer.router.groups), group_scores, layer.router.top_groups)) {
    const std::vector<int> members = run_of(group * size, size);
    candidates.insert(candidates.end(), members.begin(), members.end());
  }
  return best_of(candidates, scores, layer.top_k);
}

std::vector<double> weigh(const Router& router, const std::vector<double>& scores, const std::vector<int>& chosen) {
  std::vector<double> weights(chosen.size());
  std::ranges::transform(chosen, weights.begin(), [&](int expert) { return scores[expert]; });
  const double total = renormalizes(router) ? std::accumulate(weights.begin(), weights.end(), 1e-20) : 1;
  for (double& weight : weights) weight *= router.scale / total;
  return weights;
}

}  // namespace

double exact_sigmoid(double logit) {
  return 1 / (1 + std::exp(-logit));
}

Routed route_exactly(const Layer& layer, const std::vector<float>& logits, const std::vector<float>& bias) {
  const std::vector<int> all = run_of(0, layer.experts);
  Routed routed;
  for (std::size_t first = 0; first < logits.size(); first += layer.experts) {
    const std::span<const float> row = std::span(logits).subspan(first, layer.experts);
    const std::vector<double> scores = exact_scores(layer.router.kind, row);
    const std::vector<int> chosen = chooses_on_scores(layer.router)
                                        ? choose_in_groups(layer, row, scores, bias)
                                        : best_of(all, {row.begin(), row.end()}, layer.top_k);
    const std::vector<double> weights = weigh(layer.router, scores, chosen);
    routed.ids.insert(routed.ids.end(), chosen.begin(), chosen.end());
    routed.weights.insert(routed.weights.end(), weights.begin(), weights.end());
  }
  return routed;
}

Verdict check_routing(const Routed& expected, std::int64_t top_k, const std::vector<std::int32_t>& ids,
                      const std::vector<float>& weights) {
  constexpr double kTolerance = 0x1p-16;  // an fp32 sum of up to 4096 exponentials
  Verdict verdict;
  for (std::int64_t pair = 0; pair < std::ssize(expected.ids); ++pair) {
    const std::int64_t token = pair / top_k;
    const auto row = ids.begin() + token * top_k;
    const auto found = std::find(row, row + top_k, expected.ids[pair]);
    if (found == row + top_k) {
      return Verdict::wrong(fmt::format("token {} was not routed to expert {}", token, expected.ids[pair]));
    }
    const double weight = weights[found - ids.begin()];
    const double error = std::abs(weight - expected.weights[pair]);
    if (!(error <= kTolerance * std::abs(expected.weights[pair]) + 0x1p-100)) {
      return Verdict::wrong(fmt::format("token {} weighs expert {} with {}, expected {}", token, expected.ids[pair],
                                        weight, expected.weights[pair]));
    }
    verdict.max_error = std::max(verdict.max_error, error);
  }
  return verdict;
}

}  // namespace moebench
