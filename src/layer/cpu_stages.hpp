// The layer's stages as plain loops in fp32.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "kernels/common/dtype.hpp"
#include "layer/formats.hpp"
#include "layer/local_experts.hpp"

namespace moebench::cpu {

inline float sigmoid(float value) {
  return 1 / (1 + std::exp(-value));
}

void route(const RouterOperands& router);

// Pairs grouped by expert, as in LocalPairs.
struct Groups {
  std::int64_t experts = 0;
  std::int64_t top_k = 0;
  std::int32_t* offsets = nullptr;
  std::int32_t* sorted_pairs = nullptr;
  std::int32_t* positions = nullptr;
};
void sort(const std::int32_t* ids, std::int64_t rows, const Groups& groups);

// The CPU's tactic is how many rows share one pass over an expert's weights.
constexpr std::int64_t kPassRows[] = {1, 8, 64};
std::string pass_tactic_name(std::int64_t pass_rows);
// An unknown or empty name gives the default.
std::int64_t pass_rows_of(const std::string& tactic);

// The output may be the input if the pitches, in bytes, are equal.
void cast_rows(DType dtype, const OperandCast& cast, std::int64_t rows, const void* input, int input_pitch,
               void* output, int output_pitch);

// The values of one of the slice's packed rows, times their scales.
void decode_weights(const WeightSlice& slice, const WeightPointers& weights, std::int64_t packed_row, float* values);

struct Gemm {
  DType dtype = DType::bf16;
  WeightSlice slice;
  OperandCast input_cast;   // that the input rows have passed through
  OperandCast output_cast;  // that the output rows pass through; its pitch is theirs
  int input_pitch = 0;
  const void* input = nullptr;
  WeightPointers weights;
  void* output = nullptr;  // a row for each position
  // The first GEMM gathers its input rows and activates its sums.
  const Activation* activation = nullptr;
  kernels::GluForm glu = {};
  const float* input_scales = nullptr;  // per pair, optional
  std::int64_t rows_per_pass = 1;       // over an expert's weights
};
// Either GEMM of a rank's share, without arrays.
Gemm layer_gemm(const LayerWorkload& workload, Stage stage, const Share& share, std::int64_t rows_per_pass);
void multiply(const Gemm& gemm, const Groups& groups);

// output[t] = sum over j of weights[t, j] x rows[positions[t, j]], plus addend_weights[t] x addend[t]
struct RowAddition {
  DType dtype = DType::bf16;
  const void* rows = nullptr;
  const std::int32_t* positions = nullptr;  // [tokens, terms]; -1 adds nothing, and null stands for 0, 1, 2, ...
  const float* weights = nullptr;           // optional
  void* output = nullptr;
  std::int64_t tokens = 0;
  std::int64_t terms = 0;
  std::int64_t hidden = 0;
  const void* addend = nullptr;  // optional, as are its weights
  const float* addend_weights = nullptr;
};
void add_rows(const RowAddition& addition);

}  // namespace moebench::cpu
