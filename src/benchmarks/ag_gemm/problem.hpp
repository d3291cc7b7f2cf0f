// The data of one ag_gemm case on this rank, and the check of its output.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "benchmarks/ag_gemm/shape.hpp"
#include "harness/benchmark.hpp"
#include "layer/row_checker.hpp"
#include "runtime/tensor.hpp"

namespace moebench::ag_gemm {

class AgGemmProblem : public Problem {
 public:
  // On a mismatch, both tensors go to files that start with `dump_prefix`, unless it is empty.
  AgGemmProblem(Device& on, const AgGemmShape& of, int set_count, std::string dump_prefix = {});

  static double set_bytes(const AgGemmShape& shape);
  static double fixed_bytes(const AgGemmShape& shape);

  void load(const Inputs& inputs) override;
  void reset() override { c.poison(); }
  Verdict verify(int set) override { return verify_with(set, Expansion::in_registers); }
  Verdict verify_with(int set, Expansion expansion);

  // Of the weights that are loaded.
  WeightSlice slice() const { return shape.weights(seed_, rank); }
  // Whether `gathered` holds the rows of all shards.
  Verdict verify_gathered(const void* gathered) const;
  // Checks products of rows of `input` with the weights that are loaded; see RowChecker::expect.
  RowChecker checker_of(const Source& input, std::vector<ExpertTerm> terms, std::vector<std::int64_t> edges = {}) const;
  std::uint64_t data_seed() const { return seed_; }
  const std::vector<std::int32_t>& host_ids() const { return host_ids_; }

  Device& device;
  const AgGemmShape shape;
  const int rank;
  const int sets;
  Tensor a;  // this rank's tokens, in rows of shape.row_bytes()
  WeightTensors weights;
  Tensor ids;
  Tensor c;

 private:
  void load_weights();
  // From the sources of all shards, without communication.
  void fill_gathered(Tensor& to) const;
  Verdict verify_cast_rows(const void* gathered) const;
  RowChecker output_checker() const;
  std::string dump(int set);

  std::string dump_prefix_;
  bool dumped_ = false;
  std::uint64_t seed_ = 0;
  std::vector<std::int32_t> host_ids_;
  std::optional<RowChecker> checker_;
};

}  // namespace moebench::ag_gemm
