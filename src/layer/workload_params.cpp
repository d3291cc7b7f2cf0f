#include "layer/workload_params.hpp"

#include "harness/shape_flags.hpp"
#include "layer/expert_parallel.hpp"
#include "layer/formats.hpp"
#include "layer/tensor_parallel.hpp"
#include "support/text.hpp"

namespace moebench {

Fields workload_params(const LayerWorkload& workload) {
  const Layer& layer = workload.layer;
  Fields params = layer_params(layer, {{"tokens", workload.tokens},
                                       {"hidden", layer.hidden},
                                       {"intermediate", layer.intermediate},
                                       {"experts", layer.experts},
                                       {"top_k", layer.top_k},
                                       {"dtype", dtype_name(workload.dtype)}});
  add_quant_param(layer.quant, params);
  if (layer.as_shipped) params.emplace_back("as_shipped", true);
  if (workload.routing.kind != Routing::Kind::uniform) params.emplace_back("routing", workload.routing.name);
  if (workload.parallel != Parallel::none) params.emplace_back("parallel", parallel_name(workload.parallel));
  if (workload.forced_mode) params.emplace_back("mode", mode_name(*workload.forced_mode));
  if (workload.forced_sum) params.emplace_back("mode", mode_name(*workload.forced_sum));
  if (workload.shard) params.emplace_back("shard_of", std::int64_t{workload.parts});
  return params;
}

SkipReason why_impossible(const LayerWorkload& workload) {
  if (workload.parallel == Parallel::tp && workload.layer.intermediate < workload.parts) {
    return fmt::format("an intermediate width of {} cannot be split {} ways", workload.layer.intermediate,
                       workload.parts);
  }
  const std::int64_t shared = workload.layer.shared.intermediate;
  if (workload.parallel == Parallel::tp && shared > 0 && shared < workload.parts) {
    return fmt::format("shared experts of width {} cannot be split {} ways", shared, workload.parts);
  }
  return std::nullopt;
}

}  // namespace moebench
