// A grouped GEMM by one cuBLASLt call for each expert, in any weight format, and the kernels that prepare its A.
//
// With fp8 each expert's rows of A and C are padded as cuBLASLt demands. 4-bit weights of the experts that have rows
// are expanded to 16 bits in each call.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "harness/benchmark.hpp"
#include "layer/gpu/baseline_kernels.hpp"
#include "layer/gpu/baseline_weights.hpp"

namespace moebench {

class CublasGemm {
 public:
  // `counts` are the rows of each of the slice's experts, and not all 0. If it `adds_bias`, it adds that of a biased
  // slice.
  CublasGemm(Gpu& gpu, DType type, const WeightSlice& slice, const std::vector<std::int64_t>& counts,
             bool adds_bias = false);

  static SkipReason unsupported(Device& device, DType type, const WeightSlice& slice, bool adds_bias = false);
  // The expanded weights that a call on so many pairs may need.
  static double expansion_bytes(const WeightSlice& slice, std::int64_t pairs);

  // Of A and C.
  std::int64_t rows() const { return rows_; }
  // The 16-bit elements that a row of A takes.
  std::int64_t a_columns() const { return gemms_.fp8() ? gemms_.k / 2 : gemms_.k; }

  // Either writes A. With fp8 the rows of `x` are cast, and lie `pitch` bytes apart.
  void gather(const void* x, std::int64_t x_rows, int pitch, const SortedOrder& order, void* a) const;
  // The sums are the C of the first GEMM, which had the same counts.
  void activate(ActivationArgs args, const kernels::Fp8Scaling& scaling, const WeightPointers& first) const;

  // The weights are BaselineWeights in their form for cuBLAS.
  void enqueue(const void* a, const WeightPointers& weights, void* c);
  // As LtGemms::tune.
  void tune(int sets, const std::function<void(int set)>& call) { products_.tune(sets, call); }
  void poison();
  Fields details(const std::string& prefix) const;

 private:
  PaddedFp8Rows padded_rows(void* a) const;

  Gpu* gpu_;
  WeightSlice slice_;
  ExpertGemms gemms_;
  LtGemms products_;
  int positions_ = 0;
  std::int64_t rows_ = 0;
  Tensor places_;             // fp8, and biases
  Tensor a_scales_;           // fp8
  Tensor active_, expanded_;  // 4 bits
};

// Adds LtGemms::stronger_baseline to a record's details.
void note_stronger_baseline(Fields& details);

}  // namespace moebench
