#include "layer/choices.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "layer/router_rule.hpp"
#include "oracle/source.hpp"

namespace moebench {
namespace {

using TokenIds = std::span<const std::int32_t>;

// The runs of experts that the router keeps or drops together.
struct Grouping {
  int size;
  std::size_t kept;

  explicit Grouping(const Layer& layer) : size(static_cast<int>(layer.experts)), kept(1) {
    if (!chooses_on_scores(layer.router)) return;
    size /= layer.router.groups;
    kept = layer.router.top_groups;
  }

  // The first `kept` groups that the ids name.
  std::vector<int> groups_of(TokenIds ids) const {
    std::vector<int> groups;
    for (const std::int32_t id : ids) {
      if (groups.size() < kept && std::count(groups.begin(), groups.end(), id / size) == 0) groups.push_back(id / size);
    }
    return groups;
  }
};

void make_choosable(const Layer& layer, std::span<std::int32_t> ids, Random& random) {
  const Grouping grouping(layer);
  std::vector<int> groups = grouping.groups_of(ids);
  for (int group = 0; groups.size() * grouping.size < ids.size(); ++group) {
    if (std::count(groups.begin(), groups.end(), group) == 0) groups.push_back(group);
  }
  const auto allowed = static_cast<std::int64_t>(groups.size()) * grouping.size;
  for (auto id = ids.begin(); id != ids.end(); ++id) {
    std::int64_t group = std::find(groups.begin(), groups.end(), *id / grouping.size) - groups.begin();
    if (group == std::ssize(groups)) group = random.below(group);
    for (std::int64_t place = group * grouping.size + *id % grouping.size;; place = (place + 1) % allowed) {
      *id = static_cast<std::int32_t>(groups[place / grouping.size] * grouping.size + place % grouping.size);
      if (std::find(ids.begin(), id, *id) == id) break;
    }
  }
}

float between(Random& random, double low, double high) {
  return static_cast<float>(low + (high - low) * random.unit());
}

void write_plain_logits(TokenIds ids, Random& random, std::span<float> logits) {
  for (float& logit : logits) logit = between(random, -4, 0);
  for (const std::int32_t id : ids) logits[id] = between(random, 0.25, 2.5);
}

// Scores with their bias come from separate ranges. A group with a chosen expert scores at least 1.05 by its best two
// and any other at most 1, even with its decoy: an expert that outscores the chosen, and loses only with its group.
void write_scores_for_best_two(const Grouping& grouping, TokenIds ids, Random& random, std::span<float> scores) {
  const std::vector<int> groups = grouping.groups_of(ids);
  const bool decoys = groups.size() == grouping.kept && grouping.size > 1;
  for (int first = 0; first < std::ssize(scores); first += grouping.size) {
    const bool kept = std::count(groups.begin(), groups.end(), first / grouping.size) != 0;
    for (float& score : scores.subspan(first, grouping.size)) {
      score = kept ? between(random, 0.45, 0.55) : between(random, 0.2, 0.25);
    }
    if (!kept && decoys) scores[first + random.below(grouping.size)] = between(random, 0.72, 0.75);
  }
  for (const std::int32_t id : ids) scores[id] = between(random, 0.6, 0.7);
}

// The first chosen expert of a group keeps it. All experts of the other groups are decoys: they outscore the remaining
// chosen ones, and two of them outscore the best two of most kept groups.
void write_scores_for_best_one(const Grouping& grouping, TokenIds ids, Random& random, std::span<float> scores) {
  const std::vector<int> groups = grouping.groups_of(ids);
  for (int first = 0; first < std::ssize(scores); first += grouping.size) {
    const bool decoys =
        groups.size() == grouping.kept && std::count(groups.begin(), groups.end(), first / grouping.size) == 0;
    for (float& score : scores.subspan(first, grouping.size)) {
      score = decoys ? between(random, 0.67, 0.7) : between(random, 0.2, 0.55);
    }
  }
  for (auto id = ids.begin(); id != ids.end(); ++id) {
    const bool leads =
        std::none_of(ids.begin(), id, [&](int other) { return other / grouping.size == *id / grouping.size; });
    scores[*id] = leads ? between(random, 0.72, 0.75) : between(random, 0.6, 0.65);
  }
}

// A softmax adds up to 1, so its scores and bias are those of the others over the number of experts.
float unit_of_scores(const Layer& layer) {
  return layer.router.kind == RouterKind::softmax ? 1 / static_cast<float>(layer.experts) : 1;
}

void write_grouped_logits(const Layer& layer, TokenIds ids, const std::vector<float>& bias, Random& random,
                          std::span<float> logits) {
  const bool best_one = layer.router.group_score == GroupScore::best_one;
  (best_one ? write_scores_for_best_one : write_scores_for_best_two)(Grouping(layer), ids, random, logits);
  for (std::size_t expert = 0; expert < logits.size(); ++expert) logits[expert] -= bias[expert] / unit_of_scores(layer);
  // Adding the same to all scores changes no choice.
  const float to_mean_one = 1 - std::accumulate(logits.begin(), logits.end(), 0.0F) * unit_of_scores(layer);
  for (float& score : logits) {
    if (layer.router.kind == RouterKind::softmax) {
      score = std::log(score + to_mean_one);
    } else if (layer.router.kind == RouterKind::sqrt_softplus) {
      score = std::log(std::expm1(score * score));
    } else {
      score = std::log(score / (1 - score));
    }
  }
}

void group_by_expert(LocalPairs& local, std::int64_t experts) {
  local.offsets.assign(experts + 1, 0);
  for (const std::int32_t id : local.ids) local.offsets[id + 1] += id >= 0 ? 1 : 0;
  std::partial_sum(local.offsets.begin(), local.offsets.end(), local.offsets.begin());
  std::vector<std::int32_t> next = local.offsets;
  local.sorted_pairs.resize(local.offsets.back());
  local.positions.assign(local.ids.size(), -1);
  for (std::int32_t pair = 0; pair < std::ssize(local.ids); ++pair) {
    if (local.ids[pair] < 0) continue;
    const std::int32_t position = next[local.ids[pair]]++;
    local.positions[pair] = position;
    local.sorted_pairs[position] = pair;
  }
}

}  // namespace

std::vector<std::int32_t> draw_choices(const LayerWorkload& workload, std::uint64_t seed) {
  const Layer& layer = workload.layer;
  const int owners = workload.parallel == Parallel::ep ? workload.parts : 1;
  std::vector<std::int32_t> ids =
      draw_expert_ids(workload.routing, {workload.tokens, layer.experts, layer.top_k, owners}, seed);
  Random random(source_key(seed, kRegrouping));
  for (std::int64_t token = 0; token < workload.tokens; ++token) {
    make_choosable(layer, std::span(ids).subspan(token * layer.top_k, layer.top_k), random);
  }
  return ids;
}

std::vector<float> draw_bias(const LayerWorkload& workload) {
  std::vector<float> bias(workload.layer.experts);
  if (!workload.layer.router.choice_bias) return bias;
  Random random(source_key(workload.seed, kBias));
  for (float& value : bias) value = between(random, -0.19, 0.19) * unit_of_scores(workload.layer);
  return bias;
}

std::vector<float> draw_logits(const LayerWorkload& workload, int rank, const std::vector<std::int32_t>& choices,
                               std::uint64_t seed) {
  const Layer& layer = workload.layer;
  const std::vector<float> bias = draw_bias(workload);
  std::vector<float> logits(workload.own_tokens(rank) * layer.experts);
  for (std::int64_t row = 0; row < workload.own_tokens(rank); ++row) {
    const std::int64_t token = workload.first_token(rank) + row;
    const TokenIds ids = std::span(choices).subspan(token * layer.top_k, layer.top_k);
    const std::span<float> row_logits = std::span(logits).subspan(row * layer.experts, layer.experts);
    Random random(random_bits(source_key(seed, kLogits), token));
    if (chooses_on_scores(layer.router)) {
      write_grouped_logits(layer, ids, bias, random, row_logits);
    } else {
      write_plain_logits(ids, random, row_logits);
    }
  }
  return logits;
}

LocalPairs local_pairs(const LayerWorkload& workload, int rank, const std::vector<std::int32_t>& choices) {
  const Share share = workload.share(rank);
  const auto is_local = [&](std::int32_t id) {
    return id >= share.first_expert && id < share.first_expert + share.experts;
  };
  Random random(source_key(workload.seed, kPairWeights));
  LocalPairs local;
  for (std::int64_t token = 0; token < workload.tokens; ++token) {
    const TokenIds ids = std::span(choices).subspan(token * workload.layer.top_k, workload.layer.top_k);
    if (std::none_of(ids.begin(), ids.end(), is_local)) continue;
    ++local.rows;
    for (const std::int32_t id : ids) {
      local.ids.push_back(is_local(id) ? static_cast<std::int32_t>(id - share.first_expert) : -1);
      local.weights.push_back(between(random, 0.2, 1));
    }
  }
  group_by_expert(local, share.experts);
  return local;
}

}  // namespace moebench
