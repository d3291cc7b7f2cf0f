// The sizes and the form of a grouped GEMM. This header needs no CUDA.
#pragma once

#include <cstdint>

#include "kernels/common/arithmetic.hpp"
#include "kernels/common/weight_format.hpp"
#include "kernels/quantize/fp8_row.hpp"

namespace moebench::kernels {

constexpr int kGemmTileRows = 128;
constexpr int kBandGranule = 256;  // columns

enum class WeightOrder : std::uint8_t { nk, kn };  // [experts, weight_columns, k] or [experts, k, weight_columns]

// The gated ones have 2n weight columns, n linear and then n gate, and give act(gate) x linear. geglu uses tanh.
enum class GemmActivation : std::uint8_t { none, swiglu, geglu, relu2, relu };

// With these a gated activation gives act(min(gate, limit)) x (clamp(linear, -limit, limit) + linear_offset).
struct GluForm {
  float limit = 0;  // 0 for no clamp
  float alpha = 1;  // swiglu's act(g) is g sigmoid(alpha g)
  float linear_offset = 0;

  MOEBENCH_HOST_DEVICE constexpr bool changes_inputs() const { return limit > 0 || linear_offset != 0; }
};

struct GemmShape {
  int rows = 0;  // positions of all experts together, at most
  int n = 0;     // columns of C
  int k = 0;
  int experts = 0;
  WeightOrder order = WeightOrder::nk;
  GemmActivation activation = GemmActivation::none;
  WeightFormat format = {};  // quantised weights need the order nk
  // A shard of a matrix may begin inside a block of scales. These count the block's rows and columns that lie before
  // the shard, and are 0 for a format without blocks along that side.
  int n_offset = 0;
  int k_offset = 0;
  GluForm glu = {};

  MOEBENCH_HOST_DEVICE constexpr bool gated() const {
    return activation == GemmActivation::swiglu || activation == GemmActivation::geglu;
  }
  MOEBENCH_HOST_DEVICE constexpr int weight_columns() const { return gated() ? 2 * n : n; }

  // The scales of fp8 weights are [experts, matrices, scale_rows, scale_columns].
  MOEBENCH_HOST_DEVICE constexpr int matrices() const { return gated() ? 2 : 1; }
  MOEBENCH_HOST_DEVICE constexpr int scale_rows() const { return static_cast<int>(format.scale_rows(n + n_offset)); }
  MOEBENCH_HOST_DEVICE constexpr int scale_columns() const {
    return static_cast<int>(format.scale_columns(k + k_offset));
  }
  // With fp8: a row of A, and a row of C if it is cast for the next GEMM.
  MOEBENCH_HOST_DEVICE constexpr Fp8Row a_row() const { return {format, k, k_offset}; }
  MOEBENCH_HOST_DEVICE constexpr Fp8Row c_row() const { return {format, n, n_offset}; }

  // However the rows fall to the experts.
  constexpr int most_row_tiles() const { return rows / kGemmTileRows + (experts < rows ? experts : rows); }
};

}  // namespace moebench::kernels
