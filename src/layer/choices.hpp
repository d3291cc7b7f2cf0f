// Which experts the tokens choose, and router inputs that make the model's own rule choose them.
#pragma once

#include <cstdint>
#include <vector>

#include "layer/workload.hpp"

namespace moebench {

// Expert ids [tokens, top_k] as --routing draws them, changed only where the router could not choose them: an expert
// that a token names twice, or one in a group beyond its first `top_groups`.
std::vector<std::int32_t> draw_choices(const LayerWorkload& workload, std::uint64_t seed);

// The bias on the router's choice [experts]; zeros if it has none.
std::vector<float> draw_bias(const LayerWorkload& workload);

// Logits [own tokens, experts] under which the router picks `choices`, by a margin that no rounding crosses. A router
// that ignored the bias or the groups would pick others.
std::vector<float> draw_logits(const LayerWorkload& workload, int rank, const std::vector<std::int32_t>& choices,
                               std::uint64_t seed);

// The pairs that a rank's experts compute. Under expert parallelism a row is a token that chose one of them.
struct LocalPairs {
  std::int32_t rows = 0;
  std::vector<std::int32_t> ids;  // [rows, top_k], counted from the rank's first expert; -1 for those of other ranks
  std::vector<float> weights;     // [rows, top_k], random

  // The same, grouped by expert.
  std::vector<std::int32_t> offsets;       // [the rank's experts + 1]
  std::vector<std::int32_t> sorted_pairs;  // the pair at each position
  std::vector<std::int32_t> positions;     // [rows, top_k]: the position of each pair, or -1
};
LocalPairs local_pairs(const LayerWorkload& workload, int rank, const std::vector<std::int32_t>& choices);

}  // namespace moebench
