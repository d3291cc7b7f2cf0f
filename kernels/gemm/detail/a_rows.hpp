// The sizes of a row of a GEMM's operand A.
#pragma once

#include "kernels/gemm/shape.hpp"

namespace moebench::kernels {

// Of its values alone.
constexpr int a_value_bytes(const GemmShape& shape) {
  return shape.format.fp8() ? shape.k : 2 * shape.k;
}

// With fp8's scales too. A pitch of 0 stands for this.
MOEBENCH_HOST_DEVICE constexpr int a_row_bytes(const GemmShape& shape) {
  return shape.format.fp8() ? shape.a_row().bytes() : 2 * shape.k;
}

}  // namespace moebench::kernels
