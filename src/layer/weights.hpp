// A rank's expert weights on the device.
#pragma once

#include "layer/formats.hpp"
#include "layer/local_experts.hpp"
#include "runtime/tensor.hpp"

namespace moebench {

// The whole layer's weights of either GEMM.
PooledWeights first_weights(const LayerWorkload& workload);
PooledWeights second_weights(const LayerWorkload& workload);

// `gemm` is Stage::gemm1, for [experts, 2 x columns (or columns), hidden], or Stage::gemm2, for [experts, hidden,
// columns].
WeightSlice weight_slice(const LayerWorkload& workload, Stage gemm, const Share& share);

// Of one expert on the device.
struct WeightBytes {
  std::int64_t values = 0;
  std::int64_t scales = 0;

  std::int64_t total() const { return values + scales; }
};
WeightBytes stored_bytes(const WeightSlice& slice, bool gpu);

// A slice on the device. 16-bit and fp8 weights lie as WeightSlice describes them. 4-bit weights are repacked: on a GPU
// for the kernels, and on the CPU into a Checkpoint for each expert.
struct WeightTensors {
  Tensor values;  // a row for each expert
  Tensor scales;  // the same; not allocated for 16 bits
  Tensor bias;    // the same; not allocated without one

  WeightTensors() = default;
  WeightTensors(Device& device, const WeightSlice& slice, int sets);
  // Both write all sets. The slice must have the sizes that the tensors were made for.
  void fill(Device& device, const WeightSlice& slice);
  void repack(Device& device, const WeightSlice& slice, const WeightTensors& checkpoint);

  WeightPointers at(int set = 0) const { return {values.data(set), scales.data(set), bias.data(set)}; }
  std::int64_t bytes() const { return values.bytes() + scales.bytes() + bias.bytes(); }
};

// Made and filled.
WeightTensors make_weights(Device& device, const WeightSlice& slice, int sets);
// What filling allocates for a while.
double filling_bytes(const WeightSlice& slice);

// The two arrays of the slice's Checkpoint.
WeightTensors make_checkpoint(Device& device, const WeightSlice& slice, int sets = 1);
void fill_checkpoint(Device& device, const WeightSlice& slice, WeightTensors& checkpoint);

}  // namespace moebench
