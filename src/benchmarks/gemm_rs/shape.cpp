#include "benchmarks/gemm_rs/shape.hpp"

#include <algorithm>

#include "kernels/gemm/shape.hpp"

namespace moebench::gemm_rs {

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

}  // namespace moebench::gemm_rs
