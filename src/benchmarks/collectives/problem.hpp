// The data and the oracle of one collective.
#pragma once

#include "cost/reduction.hpp"
#include "harness/benchmark.hpp"
#include "runtime/tensor.hpp"

namespace moebench::collectives {

enum class CollectiveOp { allreduce, reduce_scatter, all_gather, all_to_all };

struct CollectiveShape {
  CollectiveOp op = CollectiveOp::allreduce;
  DType type = DType::bf16;
  std::int64_t elements = 0;  // of the whole array; but for an allreduce, a multiple of `ranks`
  int ranks = 1;
  bool bias = false;
  bool symmetric = false;  // the input
  int misalign = 0;
  bool symmetric_output = false;

  bool sums() const { return op == CollectiveOp::allreduce || op == CollectiveOp::reduce_scatter; }
  // Of an op that sums.
  Reduction reduction() const {
    return op == CollectiveOp::allreduce ? Reduction::allreduce : Reduction::reduce_scatter;
  }
  std::int64_t bytes() const { return elements * size_of(type); }
  std::int64_t slice() const { return elements / ranks; }
  std::int64_t input_elements() const { return op == CollectiveOp::all_gather ? slice() : elements; }
  std::int64_t output_elements() const { return op == CollectiveOp::reduce_scatter ? slice() : elements; }
  // Where in each rank's input the part for `rank` starts.
  std::int64_t output_start(int rank) const {
    return op == CollectiveOp::reduce_scatter || op == CollectiveOp::all_to_all ? rank * slice() : 0;
  }
};

// Whether all ranks hold the same array. Collective.
Verdict check_same_bits(Device& device, const void* data, std::int64_t bytes);

class CollectiveProblem final : public Problem {
 public:
  CollectiveProblem(Device& on, const CollectiveShape& of, int set_count);

  void load(const Inputs& inputs) override;
  void reset() override { output.poison(); }
  Verdict verify(int set) override { return verify_output(output.data(set), 0); }

  // For a variant that rounds partial sums `extra_roundings` times on the way. Collective.
  Verdict verify_output(const void* data, int extra_roundings);

  Device& device;
  const CollectiveShape shape;
  const int sets;
  Tensor input;
  Tensor bias;  // its data is null without one
  Tensor output;

 private:
  Source source_of(int rank) const;  // rank `ranks` is the bias
  Verdict verify_slices(const void* data);

  std::uint64_t seed_ = 0;
};

}  // namespace moebench::collectives
