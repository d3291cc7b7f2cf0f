// The order in which a rank sends rows that lie sorted by their destination. This header needs no CUDA.
//
// In their own order all ranks would write to rank 0 first, then to rank 1, and so on, with one link busy at a time.
// Steps of the golden ratio spread any run of consecutive turns evenly over the rows, however those are grouped.
#pragma once

#include <cstdint>

#include "kernels/common/arithmetic.hpp"

namespace moebench::kernels::exchange {

class RowOrder {
 public:
  MOEBENCH_HOST_DEVICE RowOrder(int rows, int rank) : rows_(rows) {
    constexpr std::uint64_t kGoldenFraction = 0x9e3779b9;  // of 2^32
    constexpr std::uint64_t kOtherFraction = 0x6a09e667;   // sqrt(2) - 1, which sets the ranks apart
    while (mask_ + 1 < rows_) mask_ = 2 * mask_ + 1;
    step_ = static_cast<unsigned>(kGoldenFraction * (mask_ + 1) >> 32U) | 1U;
    start_ =
        static_cast<unsigned>(static_cast<std::uint32_t>(kOtherFraction * rank) * (std::uint64_t{mask_} + 1) >> 32U);
  }

  // A permutation of the next power of two, repeated until it gives a row, is a permutation of the rows.
  MOEBENCH_HOST_DEVICE int row(int turn) const {
    auto place = static_cast<unsigned>(turn);
    do {
      place = (place * step_ + start_) & mask_;
    } while (place >= rows_);
    return static_cast<int>(place);
  }

 private:
  unsigned rows_;
  unsigned mask_ = 0;
  unsigned step_ = 1;
  unsigned start_ = 0;
};

}  // namespace moebench::kernels::exchange
