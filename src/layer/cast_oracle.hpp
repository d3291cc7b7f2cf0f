// The oracle's side of a cast to fp8, on a row that a team holds.
#pragma once

#include <cmath>

#include "layer/operand_cast.hpp"
#include "layer/pool_product.hpp"
#include "oracle/row_scan.hpp"

namespace moebench {

// Room for find_largest, whatever the format and the offset.
MOEBENCH_HOST_DEVICE inline std::int64_t most_cast_blocks(std::int64_t columns) {
  return columns / kernels::Fp8Row::kBlock + 2;
}

// For each of the row's scales, the largest magnitude and the largest variance of the values that share it.
template <typename Team>
MOEBENCH_HOST_DEVICE void find_largest(const kernels::Fp8Row& row, const Noisy* values, Noisy* largest) {
  constexpr int kBlock = kernels::Fp8Row::kBlock;
  const auto raise = [](Noisy& most, const Noisy& other) {
    most = {fmax(most.value, fabs(other.value)), fmax(most.variance, other.variance)};
  };
  const int blocks = ceil_div(row.columns + row.offset, kBlock);
  Team::barrier();
  for (int block = Team::member(); block < blocks; block += Team::size()) {
    Noisy most;
    for (int column = block * kBlock - row.offset; column < (block + 1) * kBlock - row.offset; ++column) {
      if (column >= 0 && column < row.columns) raise(most, values[column]);
    }
    largest[block] = most;
  }
  Team::barrier();
  if (!row.by_block() && Team::member() == 0) {
    for (int block = 1; block < blocks; ++block) raise(largest[0], largest[block]);
  }
  Team::barrier();
}

// Of values that every variant has exactly, and so must round alike.
template <typename Team>
MOEBENCH_HOST_DEVICE void cast_exactly(const OperandCast& cast, Noisy* values, Noisy* largest) {
  find_largest<Team>(cast.row, values, largest);
  for (int column = Team::member(); column < cast.row.columns; column += Team::size()) {
    const double most = largest[cast.row.scale_of(column)].value;
    values[column].value = cast.quantized(values[column].value, most) * cast.scale(most);
  }
}

// Of values that a variant has computed itself, so that their rounding can go either way. They only saturate, and their
// variance grows by `weight` times the square of the worst rounding: a 16th of the value, or half of e4m3's least step.
// That holds under any scale up to the row's own, so also for a shard that sees only part of a block.
template <typename Team>
MOEBENCH_HOST_DEVICE void cast_as_noise(const OperandCast& cast, double weight, Noisy* values, Noisy* largest) {
  find_largest<Team>(cast.row, values, largest);
  for (int column = Team::member(); column < cast.row.columns; column += Team::size()) {
    const double scale = cast.scale(largest[cast.row.scale_of(column)].value);
    Noisy& own = values[column];
    if (cast.row.by_tensor()) own.value = OperandCast::saturated(own.value, kFp8Max * scale);
    const double worst = fmax(fabs(own.value) * unit_roundoff(DType::fp8), spacing(DType::fp8, 0) / 2 * scale);
    own.variance += weight * worst * worst;
  }
}

// Where the largest magnitude is in doubt, either of two powers of two may be right; `found` picks the nearer.
MOEBENCH_HOST_DEVICE inline Expected expected_scale(const OperandCast& cast, const Expected& magnitude, double found) {
  const double least = cast.scale(magnitude.value - magnitude.tolerance);
  const double most = cast.scale(magnitude.value + magnitude.tolerance);
  if (cast.ue8m0) return {fmin(most, fmax(least, power_of_two(exponent_in(DType::fp32, found)))), 0};
  return {(least + most) / 2, (most - least) / 2};
}

MOEBENCH_HOST_DEVICE inline Expected after_cast(const Expected& before, double scale) {
  const double value = OperandCast::saturated(before.value, kFp8Max * scale);
  const double step = spacing(DType::fp8, fmin((fabs(value) + before.tolerance) / scale, kFp8Max)) * scale;
  return {value, before.tolerance + step / 2};
}

}  // namespace moebench
