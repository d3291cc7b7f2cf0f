#include "benchmarks/fused_moe/memory.hpp"

#include <fmt/core.h>

#include "benchmarks/fused_moe/problem.hpp"
#include "layer/block.hpp"

namespace moebench::fused_moe {
namespace {

double count(std::int64_t a, std::int64_t b) {
  return static_cast<double>(a) * static_cast<double>(b);
}

double expert_problem_bytes(const LayerWorkload& workload, std::optional<Stage> stage) {
  const Share share = workload.share(0);
  const std::int64_t pairs = workload.tokens * workload.layer.top_k;
  const double indices = count(pairs, 10 * sizeof(std::int32_t));
  const double logits = count(workload.own_tokens(0), 4 * workload.layer.experts);
  const double token_rows = count(workload.tokens, 2 * workload.layer.hidden);
  const double middle_rows = count(pairs, 2 * share.columns);
  const double expert_rows = count(pairs, 2 * workload.layer.hidden);
  const double first_weights = count(share.experts, gemm_weight_bytes(workload.layer, Stage::gemm1, share.columns));
  const double second_weights = count(share.experts, gemm_weight_bytes(workload.layer, Stage::gemm2, share.columns));
  if (!stage) return indices + logits + 2 * token_rows + first_weights + second_weights;
  if (stage == Stage::route) return indices + logits;
  if (stage == Stage::gemm1) return indices + token_rows + first_weights + middle_rows;
  if (stage == Stage::gemm2) return indices + middle_rows + second_weights + expert_rows;
  return stage == Stage::sum ? indices + expert_rows + token_rows : indices;
}

// Its weights, and the rows that it reads and writes.
double dense_problem_bytes(const LayerWorkload& workload, Stage stage) {
  const Layer& layer = workload.layer;
  const std::int64_t token_bytes =
      stage == Stage::router ? 8 * (layer.experts + layer.top_k) + 2 * layer.model_hidden() : 4 * layer.model_hidden();
  return DenseWeights::memory_bytes(workload, stage) + count(workload.own_tokens(0), token_bytes);
}

}  // namespace

double problem_bytes(const LayerWorkload& workload, std::optional<Stage> stage) {
  if (stage) return is_dense(*stage) ? dense_problem_bytes(workload, *stage) : expert_problem_bytes(workload, stage);
  double bytes = expert_problem_bytes(expert_workload(workload), stage);
  for (const Stage dense : dense_stages_of(workload)) bytes += dense_problem_bytes(workload, dense);
  return bytes;
}

double passing_bytes(const LayerWorkload& workload, std::optional<Stage> stage) {
  double bytes = RowChecker::memory_bytes(workload);
  if (stage && stage != Stage::gemm1 && stage != Stage::gemm2) return bytes;
  if (stage && workload.layer.quant.fp8()) bytes += GemmProblem::input_bytes(workload, *stage);
  return bytes + filling_bytes(weight_slice(workload, stage.value_or(Stage::gemm1), workload.share(0)));
}

double dense_workspace_bytes(const LayerWorkload& workload) {
  double bytes = 0;
  for (const Stage stage : dense_stages_of(workload)) bytes += DenseStages::workspace_bytes(workload, stage);
  return bytes;
}

double layer_workspace_bytes(const LayerWorkload& workload, const LayerBackend& backend) {
  return backend.workspace_bytes(workload) + dense_workspace_bytes(workload);
}

std::string shard_advice(LayerWorkload workload, const LayerBackend& backend, double available_bytes) {
  if (workload.parallel == Parallel::none) workload.parallel = Parallel::tp;
  workload.shard = true;
  const std::int64_t most = workload.parallel == Parallel::ep ? workload.layer.experts : workload.layer.intermediate;
  for (workload.parts *= 2; workload.parts <= most; workload.parts *= 2) {
    if (problem_bytes(workload, {}) + layer_workspace_bytes(workload, backend) + passing_bytes(workload, {}) >
        available_bytes)
      continue;
    return fmt::format("--shard-of {} would fit", workload.parts);
  }
  return "no --shard-of would fit; use fewer --tokens";
}

}  // namespace moebench::fused_moe
