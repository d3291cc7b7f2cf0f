#include "layer/tensor_parallel.hpp"

#include <algorithm>

#include "kernels/gemm/shape.hpp"

namespace moebench {

std::string mode_name(SumMode mode) {
  return mode == SumMode::gemm_rs ? "gemm-rs" : "allreduce";
}

std::int64_t usual_band(const LayerWorkload& workload) {
  constexpr std::int64_t kMostBands = 8;
  constexpr std::int64_t kLeastTiles = 256;
  constexpr std::int64_t kLeastRowsOfAnExpert = 32;
  const Layer& layer = workload.layer;
  const std::int64_t pairs = workload.tokens * layer.top_k;
  if (pairs < kLeastRowsOfAnExpert * layer.experts) return layer.hidden;
  const std::int64_t row_tiles = std::max(pairs / kernels::kGemmTileRows, layer.experts);
  const std::int64_t granules =
      std::max(ceil_div(layer.hidden, kMostBands * kernels::kBandGranule), ceil_div(kLeastTiles, row_tiles));
  return std::min(granules * kernels::kBandGranule, layer.hidden);
}

std::optional<std::string> gemm_rs_unfit(const LayerWorkload& workload, int nodes) {
  if (has_stage(workload.layer, Stage::up))
    return "with a latent projection, the experts' sums are not the layer's end";
  if (nodes > 1 && workload.tokens % workload.parts != 0) {
    return "between nodes, the layer's all-gather needs tokens that are a multiple of the ranks";
  }
  return std::nullopt;
}

bool tries_gemm_rs(const LayerWorkload& workload, int nodes) {
  return workload.parts > 1 && usual_band(workload) < workload.layer.hidden && !gemm_rs_unfit(workload, nodes);
}

}  // namespace moebench
