#include "cost/layer.hpp"

#include <utility>

#include "kernels/common/arithmetic.hpp"

namespace moebench {
namespace {

constexpr double kActivationBytes = 2;
constexpr double kWordBytes = 4;  // a logit, a routing weight or an index

double row_bytes(const Layer& layer) {
  return kActivationBytes * static_cast<double>(layer.hidden);
}

// A row that a GEMM reads: 16 bits, or fp8 with its scales.
double operand_bytes(const Layer& layer, double columns) {
  return static_cast<double>(layer.quant.activation_row_bytes(static_cast<std::int64_t>(columns)));
}

double logit_bytes(const Layer& layer, const Work& work) {
  return kWordBytes * work.routed_tokens * static_cast<double>(layer.experts);
}

std::int64_t matrices_of(const Layer& layer, Stage gemm) {
  return gemm == Stage::gemm1 && layer.gated() ? 2 : 1;
}

// A GEMM's FLOPs and the bytes of its weights, without those of its activations.
Cost weight_cost(const Layer& layer, Stage gemm, const Work& work) {
  const double elements = work.columns * static_cast<double>(matrices_of(layer, gemm) * layer.hidden);
  auto bytes = static_cast<double>(gemm_weight_bytes(layer, gemm, static_cast<std::int64_t>(work.columns)));
  if (layer.as_shipped && layer.expert_biases) {
    bytes += gemm == Stage::gemm2 ? row_bytes(layer)
                                  : kActivationBytes * work.columns * static_cast<double>(matrices_of(layer, gemm));
  }
  const double flops = 2 * work.pairs * elements;
  return {.flops = flops, .hbm_bytes = work.active_experts * bytes, .fp8_flops = layer.quant.fp8() ? flops : 0};
}

Cost expert_weight_cost(const Layer& layer, const Work& work) {
  Cost cost = weight_cost(layer, Stage::gemm1, work);
  cost += weight_cost(layer, Stage::gemm2, work);
  return cost;
}

// The same for a stage that only a block has. A rank without tokens reads no weights.
Cost block_weight_cost(const Layer& layer, Stage stage, const Work& work) {
  const double tokens = work.routed_tokens;
  if (tokens == 0 || !has_stage(layer, stage)) return {};
  if (stage == Stage::shared) {
    if (work.shared_columns == 0) return {};
    return expert_weight_cost(shared_as_layer(layer),
                              {.pairs = tokens, .active_experts = 1, .columns = work.shared_columns});
  }
  const std::int64_t narrow = stage == Stage::router ? layer.experts + (layer.shared.gated ? 1 : 0) : layer.hidden;
  const auto elements = static_cast<double>(narrow * layer.model_hidden());
  const double norm_bytes = stage == Stage::up && layer.latent.norm ? row_bytes(layer) : 0;
  return {.flops = 2 * tokens * elements, .hbm_bytes = kActivationBytes * elements + norm_bytes};
}

Cost all_weight_cost(const Layer& layer, const Work& work) {
  Cost cost = expert_weight_cost(layer, work);
  for (const Stage stage : {Stage::router, Stage::shared, Stage::down, Stage::up}) {
    cost += block_weight_cost(layer, stage, work);
  }
  return cost;
}

// Of x or y.
double own_token_bytes(const Layer& layer, const Work& work) {
  return kActivationBytes * work.routed_tokens * static_cast<double>(layer.model_hidden());
}

std::vector<RankLoad> count_by_expert_owner(const Layer& layer, const std::vector<std::int32_t>& ids,
                                            const std::vector<int>& node) {
  const auto ranks = static_cast<std::int64_t>(node.size());
  const EvenSplit<std::int64_t> experts{layer.experts, ranks};
  const EvenSplit<std::int64_t> tokens{static_cast<std::int64_t>(ids.size()) / layer.top_k, ranks};
  std::vector<RankLoad> loads(node.size());
  std::vector<bool> active(layer.experts);
  std::vector<std::int64_t> last_token(node.size(), -1);
  TrafficCounter counter(node);
  for (std::int64_t token = 0; token < tokens.total; ++token) {
    counter.add_token(static_cast<int>(tokens.owner(token)));
    for (std::int64_t choice = 0; choice < layer.top_k; ++choice) {
      const std::int32_t expert = ids[token * layer.top_k + choice];
      if (expert < 0) continue;
      const std::int64_t owner = experts.owner(expert);
      loads[owner].work.pairs += 1;
      if (!active[expert]) loads[owner].work.active_experts += 1;
      active[expert] = true;
      if (std::exchange(last_token[owner], token) != token) counter.add_message(static_cast<int>(owner));
    }
  }
  const std::vector<RankTraffic> traffic = counter.traffic();
  for (std::int64_t rank = 0; rank < ranks; ++rank) {
    loads[rank].work.routed_tokens = traffic[rank].tokens;
    loads[rank].work.rows = traffic[rank].received.all;
    loads[rank].traffic = traffic[rank].least;
  }
  return loads;
}

}  // namespace

bool has_stage(const Layer& layer, Stage stage) {
  if (stage == Stage::route) return !layer.as_shipped;
  if (stage == Stage::router) return layer.as_shipped;
  if (stage == Stage::shared) return layer.as_shipped && layer.shared.intermediate > 0;
  if (stage == Stage::down || stage == Stage::up) return layer.as_shipped && layer.latent.model_hidden > 0;
  return true;
}

Share share_of(const Layer& layer, Parallel parallel, int rank, int ranks) {
  if (parallel == Parallel::ep) {
    const EvenSplit<std::int64_t> experts{layer.experts, ranks};
    return {experts.first(rank), experts.count(rank), 0, layer.intermediate};
  }
  if (parallel == Parallel::none) return {0, layer.experts, 0, layer.intermediate};
  constexpr std::int64_t kAlignedRun = 8;
  const bool in_runs = layer.intermediate % kAlignedRun == 0 && layer.intermediate / kAlignedRun >= ranks;
  const std::int64_t run = in_runs ? kAlignedRun : 1;
  const EvenSplit<std::int64_t> runs{layer.intermediate / run, ranks};
  return {0, layer.experts, runs.first(rank) * run, runs.count(rank) * run};
}

std::int64_t gemm_weight_bytes(const Layer& layer, Stage gemm, std::int64_t columns) {
  if (gemm == Stage::gemm2) return layer.quant.matrix_bytes(layer.hidden, columns);
  return matrices_of(layer, gemm) * layer.quant.matrix_bytes(columns, layer.hidden);
}

Cost stage_cost(const Layer& layer, Stage stage, const Work& work) {
  const double index_bytes = kWordBytes * work.pairs;
  const double intermediate_bytes = work.pairs * operand_bytes(layer, work.columns);
  const double choice_bytes = 2 * kWordBytes * work.routed_tokens * static_cast<double>(layer.top_k);
  Cost cost;
  switch (stage) {
    case Stage::route:
      cost.hbm_bytes = logit_bytes(layer, work) + choice_bytes;
      break;
    case Stage::sort:
      cost.hbm_bytes = 2 * index_bytes + kWordBytes * work.active_experts;
      break;
    case Stage::gemm1:
      cost = weight_cost(layer, stage, work);
      cost.hbm_bytes +=
          index_bytes + work.rows * operand_bytes(layer, static_cast<double>(layer.hidden)) + intermediate_bytes;
      break;
    case Stage::gemm2:
      cost = weight_cost(layer, stage, work);
      cost.hbm_bytes += index_bytes + intermediate_bytes + work.pairs * row_bytes(layer);
      break;
    case Stage::sum:
      cost.hbm_bytes = index_bytes + (work.pairs + work.rows) * row_bytes(layer);
      break;
    case Stage::router:
      cost = block_weight_cost(layer, stage, work);
      cost.hbm_bytes += own_token_bytes(layer, work) + choice_bytes;
      break;
    case Stage::shared:
      cost = block_weight_cost(layer, stage, work);
      if (work.shared_columns > 0) cost.hbm_bytes += 2 * own_token_bytes(layer, work);
      break;
    case Stage::down:
    case Stage::up:
      cost = block_weight_cost(layer, stage, work);
      cost.hbm_bytes += own_token_bytes(layer, work) + work.routed_tokens * row_bytes(layer);
      break;
  }
  return cost;
}

Cost layer_cost(const Layer& layer, const Work& work) {
  Cost cost = all_weight_cost(layer, work);
  cost.hbm_bytes +=
      layer.as_shipped ? 2 * own_token_bytes(layer, work) : logit_bytes(layer, work) + 2 * work.rows * row_bytes(layer);
  return cost;
}

Cost second_half_cost(const Layer& layer, const Work& work, double rows) {
  Cost cost = weight_cost(layer, Stage::gemm2, work);
  cost.hbm_bytes += work.pairs * (2 * kWordBytes + operand_bytes(layer, work.columns)) + rows * row_bytes(layer);
  return cost;
}

double weight_bytes(const Layer& layer, const Work& work) {
  return all_weight_cost(layer, work).hbm_bytes;
}

std::int64_t allreduce_columns(const Layer& layer) {
  if (!layer.as_shipped) return layer.hidden;
  if (!layer.latent.norm) return layer.model_hidden();
  return layer.hidden + (has_stage(layer, Stage::shared) ? layer.model_hidden() : 0);
}

Cost tensor_parallel_cost(const Layer& layer, const Work& work, int ranks, int nodes) {
  const double rows = layer.as_shipped ? work.routed_tokens : work.rows;
  const double output_bytes = kActivationBytes * rows * static_cast<double>(allreduce_columns(layer));
  Cost cost = layer_cost(layer, work);
  cost.wire_bytes = 2 * output_bytes * (ranks - 1) / ranks;
  // Between nodes each rank reduces only its slice of its node's sum.
  cost.network_bytes = 2 * output_bytes * (nodes - 1) / ranks;
  return cost;
}

Cost expert_parallel_cost(const Layer& layer, const Work& work, const RowTraffic& traffic) {
  // Only the rank's own tokens must be read from its HBM and written there; the others' arrive and leave by wire.
  Work own = work;
  own.rows = work.routed_tokens;
  Cost cost = wire_cost(traffic, operand_bytes(layer, static_cast<double>(layer.hidden)), row_bytes(layer));
  cost += layer_cost(layer, own);
  return cost;
}

std::vector<RankLoad> count_loads(const Layer& layer, Parallel parallel, const std::vector<std::int32_t>& ids,
                                  const std::vector<int>& node) {
  std::vector<RankLoad> loads = parallel == Parallel::ep
                                    ? count_by_expert_owner(layer, ids, node)
                                    : std::vector<RankLoad>(node.size(), count_by_expert_owner(layer, ids, {0})[0]);
  const auto ranks = static_cast<int>(node.size());
  for (int rank = 0; rank < ranks; ++rank) {
    loads[rank].work.columns = static_cast<double>(share_of(layer, parallel, rank, ranks).columns);
    if (!has_stage(layer, Stage::shared)) continue;
    loads[rank].work.shared_columns =
        static_cast<double>(share_of(shared_as_layer(layer), parallel, rank, ranks).columns);
  }
  return loads;
}

}  // namespace moebench
