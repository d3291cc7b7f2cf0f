#include "benchmarks/fused_moe/busiest_share.hpp"

#include <algorithm>
#include <cmath>

#include "benchmarks/fused_moe/cases.hpp"
#include "layer/choices.hpp"

namespace moebench::fused_moe {
namespace {

struct BusiestPart {
  std::uint64_t seed = 0;
  int part = 0;
  double us = 0;
};

BusiestPart busiest_part(const LayerWorkload& workload, const Hardware& hardware, std::uint64_t seed) {
  const std::vector<RankLoad> loads =
      count_loads(workload.layer, workload.parallel, draw_choices(workload, seed), std::vector<int>(workload.parts));
  BusiestPart busiest{seed};
  for (int part = 0; part < workload.parts; ++part) {
    Work work = loads[part].work;
    work.routed_tokens = loads.front().work.routed_tokens;  // as in a shard
    const GpuTimes least = gpu_times(layer_cost(workload.layer, work), hardware);
    if (least.hbm_us + least.tensor_us > busiest.us) busiest = {seed, part, least.hbm_us + least.tensor_us};
  }
  return busiest;
}

LayerWorkload shard_workload(const SplitLayer& split) {
  LayerWorkload workload{.layer = split.layer, .tokens = split.tokens, .routing = split.routing};
  workload.shard = split.tp * split.ep > 1;
  if (!workload.shard) return workload;
  workload.parallel = split.ep > 1 ? Parallel::ep : Parallel::tp;
  workload.parts = split.ep > 1 ? split.ep : split.tp;
  if (split.ep == 1) return workload;
  workload.layer.intermediate = share_of(split.layer, Parallel::tp, 0, split.tp).columns;
  if (has_stage(split.layer, Stage::shared)) {
    workload.layer.shared.intermediate = share_of(shared_as_layer(split.layer), Parallel::tp, 0, split.tp).columns;
  }
  return workload;
}

}  // namespace

ShareCase busiest_share(const SplitLayer& split, std::int64_t draws, bool gpu) {
  LayerWorkload workload = shard_workload(split);
  std::vector<BusiestPart> parts;
  double mean_us = 0;
  for (std::int64_t seed = 1; seed <= draws; ++seed) {
    parts.push_back(busiest_part(workload, split.hardware, seed));
    mean_us += parts.back().us / static_cast<double>(draws);
  }
  const BusiestPart typical =
      std::ranges::min(parts, {}, [&](const BusiestPart& part) { return std::abs(part.us - mean_us); });
  workload.seed = typical.seed;
  workload.shard_part = typical.part;

  const Arguments no_flags;
  const Tuner untuned(no_flags, layer_backend(gpu), {});
  Case definition = WorkloadCases(workload, {no_flags, {}, {0}, gpu, workload.seed}, untuned).layer();
  definition.variants.resize(1);
  definition.memory_advice = nullptr;  // it names a flag of fused-moe
  return {std::move(definition), workload.seed};
}

}  // namespace moebench::fused_moe
