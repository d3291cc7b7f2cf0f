// The weights of a block's dense stages: the router GEMM, the shared experts and the latent projections.
#pragma once

#include <vector>

#include "layer/weights.hpp"

namespace moebench {

// The 16-bit matrix of Stage::router, down or up.
WeightSlice dense_slice(const LayerWorkload& workload, Stage stage);
// Of either GEMM of the shared experts on one rank.
WeightSlice shared_slice(const LayerWorkload& workload, Stage gemm, int rank);

constexpr float kNormEpsilon = 1e-6F;
Source norm_weights(const LayerWorkload& workload);

// Only those of the given stages are allocated.
struct DenseWeights {
  DenseWeights(Device& device, const LayerWorkload& workload, std::vector<Stage> of, int sets);
  // Of one set, on the first rank.
  static double memory_bytes(const LayerWorkload& workload, Stage stage);

  bool has(Stage stage) const;
  const WeightTensors& matrix(Stage stage) const {
    return stage == Stage::router ? router : stage == Stage::down ? down : up;
  }
  std::int64_t bytes() const;

  std::vector<Stage> stages;
  WeightTensors router, down, up;
  WeightTensors shared_first, shared_second;
  Tensor norm;
};

}  // namespace moebench
