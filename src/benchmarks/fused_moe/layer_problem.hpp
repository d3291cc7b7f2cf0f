// The data of a whole layer on one rank, and of a block's dense stages on their own.
#pragma once

#include <optional>

#include "benchmarks/fused_moe/problem.hpp"
#include "benchmarks/fused_moe/route_problem.hpp"

namespace moebench::fused_moe {

// What an expert-parallel shard computes in place of the rows that dispatch would bring.
struct ReceivedRows {
  ReceivedRows(Device& device, const LayerWorkload& workload, int sets);

  GivenPairs pairs;
  Tensor x, y;
  RowChecker checker;
};

struct LayerProblem final : WorkloadProblem {
  LayerProblem(Device& on, const LayerWorkload& of, int sets);
  void load(const Inputs& inputs) override;
  void reset() override;
  Verdict verify(int set) override { return verify_with(set, Expansion::in_registers); }
  Verdict verify_with(int set, Expansion expansion);

  WeightSlice slice_of(Stage gemm) const { return weight_slice(experts, gemm, experts.share(rank)); }

  LayerWorkload experts;  // with the shared experts that are folded into the routed ones
  RouteProblem router;
  // A shard's own tokens then pass the dense stages as if the routed experts returned them unchanged.
  std::optional<ReceivedRows> received;
  Tensor x;
  WeightTensors first_weights, second_weights;
  DenseWeights dense;
  Tensor y;
  RowChecker checker;
};

// Stage::shared, down or up, on the rank's own tokens.
struct DenseProblem final : WorkloadProblem {
  DenseProblem(Device& on, const LayerWorkload& of, Stage which, int sets);
  void load(const Inputs& inputs) override;
  void reset() override { output.poison(); }
  Verdict verify(int set) override { return verify_with(set, Expansion::in_registers); }
  Verdict verify_with(int set, Expansion expansion) { return checker.check("output", output.matrix(set), expansion); }

  Stage stage;
  DenseWeights dense;
  Tensor input, output;
  RowChecker checker;
};

}  // namespace moebench::fused_moe
