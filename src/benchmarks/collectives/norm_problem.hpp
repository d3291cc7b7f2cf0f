// The data and the checks of allreduce_norm, which kernels/collectives/allreduce_norm.hpp defines.
#pragma once

#include <cstdint>

#include "benchmarks/collectives/norm_oracle.hpp"
#include "harness/benchmark.hpp"
#include "runtime/tensor.hpp"

namespace moebench::collectives {

struct NormShape {
  static constexpr float kEpsilon = 1e-6F;

  DType type = DType::bf16;
  std::int64_t tokens = 0;
  std::int64_t hidden = 0;
  int ranks = 1;
  OperandCast cast;  // of the output

  std::int64_t elements() const { return tokens * hidden; }
  std::int64_t bytes() const { return elements() * size_of(type); }
};

class NormProblem final : public Problem {
 public:
  NormProblem(Device& on, const NormShape& of, int sets);

  void load(const Inputs& inputs) override;
  void reset() override;
  Verdict verify(int set) override { return verify_with(set, 0); }
  // For a variant that rounds partial sums `extra_roundings` times on the way. Collective.
  Verdict verify_with(int set, int extra_roundings);

  Device& device;
  const NormShape shape;
  Tensor input, residual, weights;
  Tensor new_residual;
  Tensor output;  // its rows are shape.cast.pitch() bytes

 private:
  Source rows_of(int rank) const;  // rank `ranks` is the residual
  Source norm_weights() const;
  Verdict verify_norm(int set) const;

  std::uint64_t seed_ = 0;
};

}  // namespace moebench::collectives
