// The least work of a MoE layer and of its stages, as pure functions of its shape and of how many rows there are.
// Counts are real numbers, so that expected values can stand in for a routing.
#pragma once

#include <cstdint>
#include <vector>

#include "cost/traffic.hpp"
#include "model/layer.hpp"
#include "roofline/cost.hpp"

namespace moebench {

// The last four are a whole block's, and run on the rank's own tokens. `router` takes the place of `route`: it is the
// router GEMM, with the shared experts' gate, and the choice. `shared` is both GEMMs of the shared experts. `down` and
// `up` are the latent projections, which every rank holds whole; `up` includes the norm.
enum class Stage : std::uint8_t { route, sort, gemm1, gemm2, sum, router, shared, down, up };
bool has_stage(const Layer& layer, Stage stage);

enum class Parallel : std::uint8_t { none, tp, ep };

// One rank's part of a layer.
struct Share {
  std::int64_t first_expert = 0;
  std::int64_t experts = 0;
  std::int64_t first_column = 0;  // of the intermediate width
  std::int64_t columns = 0;
};
// Tensor parallelism deals the intermediate width in runs of 8 columns where that keeps rows aligned and gives every
// rank some; expert parallelism deals the experts. Low ranks get what is left over.
Share share_of(const Layer& layer, Parallel parallel, int rank, int ranks);

// One expert's weights of Stage::gemm1 or Stage::gemm2 in the layer's format, for `columns` of its intermediate width.
std::int64_t gemm_weight_bytes(const Layer& layer, Stage gemm, std::int64_t columns);

// What one rank does in one call.
struct Work {
  double routed_tokens = 0;   // its own tokens, whose experts it chooses
  double rows = 0;            // distinct token rows that its experts read
  double pairs = 0;           // (token, expert) pairs that it computes
  double active_experts = 0;  // its experts that got a pair
  double columns = 0;         // its part of the intermediate width
  double shared_columns = 0;  // and of the shared experts' width
};

// A stage on its own, reading its inputs from HBM and writing its outputs there.
Cost stage_cost(const Layer& layer, Stage stage, const Work& work);

// The whole layer without communication. What passes between its stages need not touch HBM, and is not counted.
// A whole block reads x and writes y for its own tokens, and reads no logits.
Cost layer_cost(const Layer& layer, const Work& work);

// The second GEMM and the weighted sum, down to so many rows of y. The experts' rows need not touch HBM.
Cost second_half_cost(const Layer& layer, const Work& work, double rows);

// The weights that it reads.
double weight_bytes(const Layer& layer, const Work& work);

// The columns of each token that tensor parallelism reduces. A latent norm needs the sum of the routed experts before
// it, so theirs and the shared experts' are then reduced apart.
std::int64_t allreduce_columns(const Layer& layer);

// The layer, then an allreduce of those columns among `ranks` ranks on `nodes` nodes.
Cost tensor_parallel_cost(const Layer& layer, const Work& work, int ranks, int nodes);

// Dispatch in throughput mode, the layer and combine.
Cost expert_parallel_cost(const Layer& layer, const Work& work, const RowTraffic& traffic);

struct RankLoad {
  Work work;
  RowTraffic traffic;
};
// Each rank's load under the routing `ids` [tokens, top_k], where -1 is no expert. Under expert parallelism the tokens
// are dealt evenly too. `node` holds the node of each rank.
std::vector<RankLoad> count_loads(const Layer& layer, Parallel parallel, const std::vector<std::int32_t>& ids,
                                  const std::vector<int>& node);

}  // namespace moebench
