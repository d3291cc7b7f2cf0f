// The data of one gemm-rs case on this rank, and the check of its output. The sort is given, and the input has a row
// for each position, as the first GEMM leaves them.
#pragma once

#include <cstdint>
#include <vector>

#include "benchmarks/gemm_rs/shape.hpp"
#include "layer/given_pairs.hpp"
#include "layer/row_checker.hpp"
#include "layer/workload_problem.hpp"

namespace moebench::gemm_rs {

class GemmRsProblem final : public WorkloadProblem {
 public:
  GemmRsProblem(Device& on, const GemmRsShape& of, int sets);

  static double set_bytes(const GemmRsShape& shape);
  static double fixed_bytes(const GemmRsShape& shape);

  void load(const Inputs& inputs) override;
  void reset() override { y.poison(); }
  Verdict verify(int set) override { return verify_with(set, Expansion::in_registers, {}); }
  Verdict verify_with(int set, Expansion expansion, const ExtraRoundings& extra);

  WeightSlice slice() const { return weight_slice(workload, Stage::gemm2, share); }
  // Null where the router's weights have scaled the first GEMM's input.
  const float* pair_weights(int set) const {
    return workload.scales_input() ? nullptr : given.weights.data<float>(set);
  }

  // Under --link host: what another rank would send to this one, and the check of what this one sent.
  const std::vector<std::uint16_t>& incoming(int part) const { return incoming_.at(part - 1); }
  Verdict verify_outgoing(const std::vector<std::uint16_t>& sums, Expansion expansion);

  const GemmRsShape shape;
  const OperandCast cast;  // of the input
  GivenPairs given;
  WeightTensors weights;
  Tensor input;
  Tensor y;  // [slice_rows, hidden]

 private:
  SummedPart part_of(int part) const;
  void expect(int first_part, int end_part, std::int64_t first_token, std::int64_t end_token);

  Inputs inputs_;
  RowChecker checker_;
  std::vector<std::vector<std::uint16_t>> incoming_;
};

}  // namespace moebench::gemm_rs
