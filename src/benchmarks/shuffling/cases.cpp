#include "benchmarks/shuffling/cases.hpp"

#include <algorithm>

#include "benchmarks/shuffling/plugin_port.hpp"
#include "benchmarks/shuffling/variants.hpp"
#include "cost/shuffling.hpp"
#include "harness/shape_flags.hpp"
#include "support/text.hpp"

namespace moebench::shuffling {
namespace {

// The host makes every score and lists every row.
constexpr std::int64_t kMaxScores = std::int64_t{1} << 30;
constexpr std::int64_t kMaxListed = std::int64_t{1} << 24;

std::string range_text(const ExpertRange& range) {
  return fmt::format("{}:{}", range.start, range.end);
}

// Options appear only where they are set, so the ids of plain cases stay short.
Fields index_params(const IndexShape& shape) {
  Fields params = layer_params(shape.layer, {{"tokens", shape.tokens},
                                             {"experts", shape.layer.experts},
                                             {"top_k", shape.layer.top_k},
                                             {"dtype", dtype_name(shape.type)}});
  if (shape.routing.kind != Routing::Kind::uniform) params.emplace_back("routing", shape.routing.name);
  if (shape.range.size() != shape.layer.experts) params.emplace_back("expert_range", range_text(shape.range));
  if (shape.valid_tokens) params.emplace_back("valid_tokens", *shape.valid_tokens);
  if (shape.misalign > 0) params.emplace_back("misalign", std::int64_t{shape.misalign});
  return params;
}

Fields block_params(const BlockShape& shape) {
  Fields params = layer_params(shape.layer, {{"tokens", shape.tokens},
                                             {"hidden", shape.layer.hidden},
                                             {"experts", shape.layer.experts},
                                             {"dtype", dtype_name(shape.type)},
                                             {"ep", shape.ep},
                                             {"padded", shape.padded}});
  if (shape.routing) {
    params.emplace_back("routing", shape.routing->name);
  } else {
    params.emplace_back("balanced", shape.balanced);
  }
  if (shape.chosen_range) params.emplace_back("expert_range", range_text(*shape.chosen_range));
  if (shape.misalign > 0) params.emplace_back("misalign", std::int64_t{shape.misalign});
  return params;
}

RoutingSummary summarize_totals(const std::vector<std::int32_t>& totals) {
  RoutingSummary summary;
  std::int32_t most = 0;
  for (const std::int32_t total : totals) {
    summary.pairs += total;
    summary.active_experts += total > 0 ? 1 : 0;
    most = std::max(most, total);
  }
  if (most > 0) summary.max_over_mean = most * static_cast<double>(totals.size()) / static_cast<double>(summary.pairs);
  return summary;
}

}  // namespace

Case index_case(const IndexShape& shape, const Request& request) {
  const std::int64_t experts = shape.layer.experts;
  Case result{.op = "index_shuffling", .params = index_params(shape)};
  std::int64_t kept = shape.pairs() * shape.range.size() / experts;
  if (shape.tokens * experts > kMaxScores || shape.pairs() > kMaxListed) {
    result.skip = fmt::format("at most {} scores and {} pairs can be verified", kMaxScores, kMaxListed);
  } else {
    std::vector<std::int32_t> choices = draw_choices(shape, request.seed);
    choices.resize(shape.counted_tokens() * shape.layer.top_k);
    kept = std::count_if(choices.begin(), choices.end(), [&](std::int32_t id) { return shape.range.holds(id); });
    result.details = routing_details(shape.routing, summarize_routing(choices, experts));
  }
  add_assumed(shape.layer, result.details);
  result.costs.assign(request.ranks(), index_cost(shape.counted_tokens(), experts, kept, shape.type));
  result.set_bytes = index_cost(shape.tokens, experts, shape.pairs(), shape.type).hbm_bytes;
  result.make_problem = [shape, seed = request.seed](Device& device, int sets) {
    return std::make_unique<IndexProblem>(device, shape, sets, seed);
  };
  result.port = plugin_port(shape);
  result.variants = {cpu_index_variant()};
#if MOEBENCH_HAS_CUDA
  if (request.gpu) result.variants = gpu_index_variants();
#endif
  return result;
}

Case block_case(const BlockShape& shape, const Request& request) {
  Case result{.op = shape.combine ? "combine_shuffling" : "split_shuffling", .params = block_params(shape)};
  std::int64_t moved = shape.rows() * shape.range().size() / shape.columns();
  if (shape.rows() > kMaxListed) {
    result.skip = fmt::format("{} rows are more than the {} that can be verified", shape.rows(), kMaxListed);
  } else {
    const RoutingSummary summary = summarize_totals(expert_totals(shape, draw_counts(shape, request.seed)));
    const Routing fixed{.name = shape.balanced ? "balanced" : "unbalanced"};
    moved = summary.pairs;
    result.details = routing_details(shape.routing.value_or(fixed), summary);
  }
  result.details.emplace_back("rows", moved);
  add_assumed(shape.layer, result.details);
  result.costs.assign(request.ranks(), block_cost(moved, shape.layer.hidden));
  result.set_bytes =
      block_cost(shape.rows(), shape.layer.hidden).hbm_bytes + 4.0 * static_cast<double>(shape.ep * shape.columns());
  result.make_problem = [shape, seed = request.seed](Device& device, int sets) {
    return std::make_unique<BlockProblem>(device, shape, sets, seed);
  };
  result.port = plugin_port(shape);
  result.variants = {cpu_block_variant(), block_copies_baseline()};
#if MOEBENCH_HAS_CUDA
  if (request.gpu) result.variants = gpu_block_variants();
#endif
  return result;
}

}  // namespace moebench::shuffling
