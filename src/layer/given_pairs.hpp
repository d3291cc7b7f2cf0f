// The inputs of a stage that is timed without those before it.
#pragma once

#include <cstdint>

#include "harness/benchmark.hpp"
#include "layer/choices.hpp"
#include "runtime/tensor.hpp"

namespace moebench {

// A case's input rows, such as the tokens.
Source token_rows(const LayerWorkload& workload, const Inputs& inputs, std::int64_t columns);

// LocalPairs on the device, as the input of what follows the router.
struct GivenPairs {
  GivenPairs(Device& device, const LayerWorkload& workload, int sets);
  void load(LocalPairs pairs);

  LocalPairs host;
  Tensor rows, ids, weights, offsets, sorted_pairs, positions;
};

// Arrays of a rank's sort: [tokens, top_k], and [its experts + 1].
Tensor per_pair(Device& device, const LayerWorkload& workload, DType type, int sets);
Tensor per_expert_and_one(Device& device, const LayerWorkload& workload, int sets);

}  // namespace moebench
