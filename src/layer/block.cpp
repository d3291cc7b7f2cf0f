#include "layer/block.hpp"

#include "oracle/source.hpp"

namespace moebench {

int folded_experts(const LayerWorkload& workload) {
  const Layer& layer = workload.layer;
  const std::int64_t count = layer.shared.intermediate / layer.intermediate;
  const int group = layer.quant.block_columns;
  const bool alike = layer.shared.quant == layer.quant && count * layer.intermediate == layer.shared.intermediate &&
                     (count == 1 || group == WeightFormat::kWhole || layer.intermediate % group == 0);
  // Shared experts have no biases, see the whole of x, and have a gate that scales their output.
  const bool plain =
      !layer.expert_biases && layer.latent.model_hidden == 0 && !(layer.shared.gated && workload.scales_input());
  const bool fits = layer.top_k + count <= kMaxTopK && layer.experts + count <= kMaxExperts;
  return alike && plain && fits && workload.parallel != Parallel::ep ? static_cast<int>(count) : 0;
}

LayerWorkload expert_workload(const LayerWorkload& workload) {
  LayerWorkload experts = workload;
  experts.layer.experts += folded_experts(workload);
  experts.layer.top_k += folded_experts(workload);
  experts.layer.shared = {};
  return experts;
}

LayerWorkload shared_workload(const LayerWorkload& workload, int rank) {
  LayerWorkload shared = workload;
  shared.layer = shared_as_layer(workload.layer);
  shared.tokens = workload.own_tokens(rank);
  shared.seed = source_key(workload.seed, kSharedExperts);
  if (workload.parallel == Parallel::ep) shared.parallel = Parallel::none;
  return shared;
}

std::vector<Stage> dense_stages_of(const LayerWorkload& workload) {
  std::vector<Stage> stages;
  for (const Stage stage : {Stage::router, Stage::shared, Stage::down, Stage::up}) {
    if (has_stage(workload.layer, stage) && (stage != Stage::shared || folded_experts(workload) == 0))
      stages.push_back(stage);
  }
  return stages;
}

bool reduces_before_norm(const LayerWorkload& workload) {
  return workload.communicates() && workload.parallel == Parallel::tp && has_stage(workload.layer, Stage::up) &&
         workload.layer.latent.norm;
}

std::int64_t first_shared_element(const LayerWorkload& workload) {
  constexpr int kAlignedElements = 128;
  return round_up(workload.own_tokens(0) * workload.layer.hidden, kAlignedElements);
}

std::int64_t reduced_elements(const LayerWorkload& workload) {
  const Layer& layer = workload.layer;
  if (!reduces_before_norm(workload)) return workload.tokens * layer.model_hidden();
  if (layer.shared.intermediate == 0) return workload.tokens * layer.hidden;
  return first_shared_element(workload) + workload.tokens * layer.model_hidden();
}

}  // namespace moebench
