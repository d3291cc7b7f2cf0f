// Integer helpers for host and device code. This header needs no CUDA.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define MOEBENCH_HOST_DEVICE __host__ __device__
#else
#define MOEBENCH_HOST_DEVICE
#endif

namespace moebench {

template <typename A, typename B>
MOEBENCH_HOST_DEVICE constexpr auto ceil_div(A value, B divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename A, typename B>
MOEBENCH_HOST_DEVICE constexpr auto round_up(A value, B multiple) {
  return ceil_div(value, multiple) * multiple;
}

// `total` things (experts, tokens) dealt to `parts` owners in consecutive runs, as evenly as possible, low owners
// first: 30 over 8 gives 4 4 4 4 4 4 3 3.
template <typename Int>
struct EvenSplit {
  Int total;
  Int parts;

  MOEBENCH_HOST_DEVICE constexpr Int count(Int part) const { return total / parts + (part < total % parts ? 1 : 0); }
  MOEBENCH_HOST_DEVICE constexpr Int first(Int part) const {
    return part * (total / parts) + (part < total % parts ? part : total % parts);
  }
  MOEBENCH_HOST_DEVICE constexpr Int owner(Int index) const {
    const Int small = total / parts;
    const Int in_large_runs = (total % parts) * (small + 1);
    return index < in_large_runs ? index / (small + 1) : total % parts + (index - in_large_runs) / small;
  }
};

}  // namespace moebench
