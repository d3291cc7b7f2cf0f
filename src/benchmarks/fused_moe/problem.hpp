// The data of the routed experts' stages on one rank. Arrays of rows have room for all of the workload's tokens, since
// under expert parallelism the routing decides how many arrive.
#pragma once

#include <cstdint>
#include <vector>

#include "layer/given_pairs.hpp"
#include "layer/local_experts.hpp"
#include "layer/row_checker.hpp"
#include "layer/workload_problem.hpp"

namespace moebench::fused_moe {

struct SortProblem final : WorkloadProblem {
  SortProblem(Device& on, const LayerWorkload& of, int sets);
  void load(const Inputs& inputs) override;
  void reset() override;
  Verdict verify(int set) override;

  GivenPairs given;
  Tensor offsets, sorted_pairs, positions;  // out
};

// Either GEMM. The output has a row for each position, and so has the second GEMM's input. With fp8 both inputs and the
// first GEMM's output are fp8 rows, as in the layer.
struct GemmProblem final : WorkloadProblem {
  GemmProblem(Device& on, const LayerWorkload& of, Stage which, int sets);
  static double input_bytes(const LayerWorkload& workload, Stage stage);
  void load(const Inputs& inputs) override;
  void reset() override { output.poison(); }
  Verdict verify(int set) override { return checker.check("output", output.matrix(set)); }

  Stage stage;
  GivenPairs given;
  OperandCast cast_in, cast_out;
  WeightTensors weights;
  Tensor input, output;
  RowChecker checker;
};

struct SumProblem final : WorkloadProblem {
  SumProblem(Device& on, const LayerWorkload& of, int sets);
  void load(const Inputs& inputs) override;
  void reset() override { output.poison(); }
  Verdict verify(int set) override { return check_rows(*device, "output", output.matrix(set), oracle); }

  GivenPairs given;
  Tensor input, output;
  RowSums oracle;
};

}  // namespace moebench::fused_moe
