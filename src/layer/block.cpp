#include "layer/block.hpp"

#include "model/folding.hpp"
#include "oracle/source.hpp"

namespace moebench {

int folded_experts(const LayerWorkload& workload) {
  return workload.parallel == Parallel::ep ? 0 : foldable_experts(workload.layer);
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
