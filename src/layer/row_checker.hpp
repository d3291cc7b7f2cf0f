// Checks rows that were computed with the weights of layer/weights.hpp.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "harness/verify.hpp"
#include "layer/row_oracle.hpp"
#include "layer/weights.hpp"
#include "runtime/tensor.hpp"

namespace moebench {

// Where 4-bit weights become 16-bit numbers, which decides what is rounded. In registers only int4's product with its
// scale is. A weight in memory also holds nvfp4's scale of the matrix.
enum class Expansion : std::uint8_t { in_registers, in_memory };

// What a variant may round beyond what our own kernels do.
struct ExtraRoundings {
  bool expert_sums = false;  // the sum over a token's experts, after each of them
  bool weights = false;      // any quantised weight, with all its scales
  bool own_casts = false;    // see Roundings
  bool skips_casts = false;
  int between_parts = 0;  // see Roundings
};

// `name` is the output's.
Verdict describe_row(const std::string& name, DType type, std::int64_t row, const RowVerdict& verdict);

class RowChecker {
 public:
  // Outputs are computed from the columns of `share`, in `partial_sums` parts.
  RowChecker(Device& device, const LayerWorkload& workload, RowOracle::Of of, const Share& share, int partial_sums = 1);
  // Adds a block's dense stages to a layer, whose rows then have a last term for the shared experts if those are among
  // them. Of their width it computes the first rank's share in a shard, and else all. A `share` without columns leaves
  // the routed experts out, and one term for each row in their place.
  RowChecker(Device& device, const LayerWorkload& workload, const std::vector<Stage>& dense, const Share& share,
             int partial_sums = 1);
  // For a plain GEMM with these weights, whose input rows pass through `cast`.
  RowChecker(Device& device, const WeightSlice& weights, const OperandCast& cast = {});

  // The most that a check allocates.
  static double memory_bytes(const LayerWorkload& workload);
  static double memory_bytes(std::int64_t pairs, std::int64_t hidden, std::int64_t columns);

  // `terms` holds top_k entries for each row of a layer and one for each row of a GEMM. The host checks the rows at
  // `edges` before a random sample.
  void expect(const Source& input, std::vector<ExpertTerm> terms, std::vector<std::int64_t> edges = {});
  // For Of::summed_parts, in place of the input. A term's input row is that of each part, and its expert is never -1.
  void expect(std::vector<SummedPart> parts, std::vector<ExpertTerm> terms);

  // Checks every row on the device; of a GPU's output the host checks as many as it can in a few milliseconds. Those
  // rows also give the Verdict's quantization_error.
  Verdict check(const std::string& name, const Matrix& output, Expansion expansion = Expansion::in_registers);
  // A copy that allows for `extra`.
  RowChecker allowing(const ExtraRoundings& extra) const;
  // The right output, row by row.
  std::vector<float> expected_values() const;

 private:
  void make_pool(PooledMatrix& matrix);
  std::int64_t rows() const { return std::ssize(terms_) / oracle_.terms_per_row; }
  std::vector<std::int64_t> host_rows();
  std::vector<std::uint16_t> download_row(const Matrix& output, std::int64_t row) const;
  Verdict check_on_host(const std::string& name, const Matrix& output, std::int64_t row) const;
  double quantization_error(const Matrix& output, const std::vector<std::int64_t>& sample) const;
  RowOracle host_oracle() const;

  Device* device_;
  RowOracle oracle_;
  std::vector<std::shared_ptr<const std::vector<float>>> pools_;  // that the oracle points into
  std::vector<ExpertTerm> terms_;
  std::vector<SummedPart> parts_;
  std::vector<std::int64_t> edges_;
  Random random_;
  bool rounds_all_weights_ = false;
};

}  // namespace moebench
