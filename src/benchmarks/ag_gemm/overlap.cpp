#include "benchmarks/ag_gemm/overlap.hpp"

#include <algorithm>

#include "benchmarks/ag_gemm/variants.hpp"

namespace moebench::ag_gemm {

std::vector<double> rows_ready_by_step(const AgGemmShape& shape, const std::vector<std::int32_t>& ids) {
  struct OpenTile {
    int rows = 0;
    int step = 0;
  };
  std::vector<double> shares(shape.shards);
  std::vector<OpenTile> tiles(shape.experts);
  const auto close = [&](OpenTile& tile) {
    shares[tile.step] += tile.rows / static_cast<double>(shape.pairs());
    tile = {};
  };
  for (std::int64_t pair = 0; pair < shape.pairs(); ++pair) {
    OpenTile& tile = tiles[ids[pair]];
    const auto shard = static_cast<int>(shape.token_split().owner(pair / shape.top_k));
    tile.step = std::max(tile.step, (shape.shards - shard) % shape.shards);
    if (++tile.rows == kernels::kGemmTileRows) close(tile);
  }
  std::ranges::for_each(tiles, close);
  return shares;
}

OverlapForm overlap_form(const Request& request, const AgGemmShape& shape, const std::vector<AgGemmWork>& work) {
  OverlapForm form{kAllGatherVariant, kSequentialVariant, true, shape.host_link};
  for (const AgGemmWork& own : work) {
    form.gemm_costs.push_back(grouped_gemm_cost(own));
    form.link_costs.push_back(all_gather_cost(own));
  }
  if (!shape.gathers() || count_nodes(request.node_of_rank) > 1) return form;
  form.gemm_shares = rows_ready_by_step(shape, shape.ids(request.seed));
  form.link_shares.assign(shape.shards, 1.0 / (shape.shards - 1));
  form.link_shares.front() = 0;
  return form;
}

}  // namespace moebench::ag_gemm
