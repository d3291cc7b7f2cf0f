// How a whole block is dealt to the routed experts' kernels and to dense stages.
#pragma once

#include <cstdint>
#include <vector>

#include "layer/workload.hpp"

namespace moebench {

// How many further experts the shared ones make, which every token chooses; 0 if they must run as a dense stage. They
// have to be in the routed experts' format, a whole number of times as wide, and on the same rank as all tokens.
int folded_experts(const LayerWorkload& workload);
// The workload of the routed experts, with those.
LayerWorkload expert_workload(const LayerWorkload& workload);
// That of the shared experts as a dense stage, on one rank's own tokens.
LayerWorkload shared_workload(const LayerWorkload& workload, int rank);

inline bool is_dense(Stage stage) {
  return stage == Stage::router || stage == Stage::shared || stage == Stage::down || stage == Stage::up;
}
// Those that the whole layer runs.
std::vector<Stage> dense_stages_of(const LayerWorkload& workload);

// A latent norm needs the routed experts' sum over all ranks. Tensor parallelism then reduces their rows and the shared
// experts' in one array, and otherwise y.
bool reduces_before_norm(const LayerWorkload& workload);
// Where in that array the shared experts' rows begin.
std::int64_t first_shared_element(const LayerWorkload& workload);
std::int64_t reduced_elements(const LayerWorkload& workload);

// The rows of an array for the shared experts' output. cuBLASLt's fp8 writes a multiple of 8.
inline std::int64_t padded_shared_rows(std::int64_t tokens) {
  return round_up(tokens, 8);
}

}  // namespace moebench
