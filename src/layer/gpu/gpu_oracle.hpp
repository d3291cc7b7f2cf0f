// A RowOracle with its arrays in the GPU's memory, to evaluate all rows of an output there.
#pragma once

#include <cstdint>
#include <vector>

#include "layer/gpu/oracle_kernels.hpp"
#include "runtime/gpu/gpu.hpp"
#include "runtime/tensor.hpp"

namespace moebench {

class GpuOracle {
 public:
  // `oracle` points into the host's memory. `rows` is at least 1.
  GpuOracle(Device& device, const RowOracle& oracle, std::int64_t rows);

  BlockVerdict check(const Matrix& output) const;
  std::vector<float> values() const;

 private:
  template <typename T>
  const T* copy_to_gpu(const T* values, std::int64_t count);

  Gpu* gpu_;
  OracleRows args_;
  std::vector<Tensor> arrays_;
};

}  // namespace moebench
