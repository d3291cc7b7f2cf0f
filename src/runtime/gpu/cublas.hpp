// cuBLAS and cuBLASLt, for baselines and ceilings. All matrices are row-major, and sums are fp32.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/gemm/shape.hpp"
#include "runtime/gpu/gpu.hpp"

namespace moebench {

// How fp8 weights are scaled. A row of A then has one scale, or with `blocks` and `strips` one for each 128 of k.
enum class Fp8Scales : std::uint8_t {
  none,      // the operands have 16 bits
  tensor,    // one for an expert's weights; all of its rows of A take the first row's
  channels,  // one for each of n
  blocks,    // one for each 128 x 128
  strips,    // one for each of n and each 128 of k
};

// For each expert in turn, its `rows[e]` consecutive rows of A [., k] times its weights give the same rows of C [., n].
// One expert makes it a dense GEMM.
//
// With fp8, `type` is that of C alone, the order is nk, k is a multiple of 16, and n and each expert's rows are
// multiples of kFp8Multiple. The scales of A are [row_scales(), rows[e]] for each expert in turn.
struct ExpertGemms {
  static constexpr int kFp8Multiple = 8;
  static constexpr int kFp8Block = 128;

  DType type = DType::bf16;
  std::vector<std::int64_t> rows;
  std::int64_t n = 0;
  std::int64_t k = 0;
  kernels::WeightOrder order = kernels::WeightOrder::nk;
  Fp8Scales scales = Fp8Scales::none;
  // Only for LtGemms.
  bool fp32_output = false;
  std::vector<std::int64_t> bias_rows = {};  // each expert's row of a bias [., n] of `type`; empty for none

  DType output_type() const { return fp32_output ? DType::fp32 : type; }
  bool fp8() const { return scales != Fp8Scales::none; }
  std::int64_t row_scales() const {
    return scales == Fp8Scales::blocks || scales == Fp8Scales::strips ? ceil_div(k, kFp8Block) : 1;
  }
  // Among an expert's scales, that of a weight row for a block of k.
  std::int64_t scale_index(std::int64_t row, std::int64_t block) const {
    if (scales == Fp8Scales::blocks) return row / kFp8Block * round_up(row_scales(), 4) + block;
    return scales == Fp8Scales::tensor ? 0 : block * n + row;
  }
  // From one expert's scales to the next, which start at a multiple of 16 bytes.
  std::int64_t expert_scales() const { return round_up(scale_index(n - 1, row_scales() - 1) + 1, 4); }
};

struct GemmOperands {
  const void* a = nullptr;
  const void* weights = nullptr;
  void* c = nullptr;
  const float* a_scales = nullptr;  // for fp8
  const float* weight_scales = nullptr;
  const void* bias = nullptr;
};

// One cuBLASLt call per expert that has rows.
class LtGemms {
 public:
  struct Choice {
    int streams = 1;
    int algorithm = 0;  // its place in the heuristic's list
  };

  LtGemms(Gpu& gpu, const ExpertGemms& gemms);
  ~LtGemms();
  LtGemms(const LtGemms&) = delete;
  LtGemms& operator=(const LtGemms&) = delete;

  // Why cuBLASLt cannot run these fp8 GEMMs on this GPU; nothing if it can.
  static std::optional<std::string> unsupported(Gpu& gpu, const ExpertGemms& gemms);
  // Says so if the installed cuBLASLt could run all experts in one call, which this class does not do.
  static std::optional<std::string> stronger_baseline();

  // On Gpu::stream(), and on streams forked from it.
  void enqueue(const GemmOperands& operands);

  // Keeps the choice that makes `call` fastest, which must enqueue these GEMMs and wait for no other rank. It is timed
  // as a sample is, back to back through all `sets`: choices that tie on one warm call differ by several percent there.
  // Not inside a capture.
  void tune(int sets, const std::function<void(int set)>& call);
  Choice choice() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

// One cublasGemmGroupedBatchedEx call, in 16 bits. Its arrays of pointers lie on the device, so all operands are named
// in advance.
class GroupedBatchedGemms {
 public:
  GroupedBatchedGemms(Gpu& gpu, const ExpertGemms& gemms, const std::vector<GemmOperands>& sets);
  ~GroupedBatchedGemms();
  GroupedBatchedGemms(const GroupedBatchedGemms&) = delete;
  GroupedBatchedGemms& operator=(const GroupedBatchedGemms&) = delete;

  static bool available();
  void enqueue(int set);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace moebench
