// The right RMSNorm of a new residual that has been verified, in double precision. The same code runs on the host, and
// on the GPU with a thread to a row.
#pragma once

#include <cmath>
#include <cstdint>

#include "layer/row_oracle.hpp"

namespace moebench::collectives {

struct NormOracle {
  Source weights;
  double epsilon = 0;
  OperandCast cast;  // which also has the width

  MOEBENCH_HOST_DEVICE RowVerdict check(const void* new_residual, const void* found) const {
    const int width = cast.row.columns;
    double squares = 0;
    for (int column = 0; column < width; ++column) squares += square(load_number(weights.type, new_residual, column));
    const double factor = 1 / sqrt(squares / width + epsilon);
    const auto exact = [&](int column) {
      return load_number(weights.type, new_residual, column) * factor * weights.at(column);
    };
    RowVerdict verdict;
    const int run = cast.row.by_block() ? kernels::Fp8Row::kBlock : width;  // of columns that share a scale
    for (int first = 0; first < width; first += run) {
      const int end = first + run < width ? first + run : width;
      const double scale = cast.active() ? cast.stored_scale(found, first) : 0;
      if (cast.active()) {
        double largest = 0;
        for (int column = first; column < end; ++column) largest = fmax(largest, fabs(exact(column)));
        const Expected right = expected_scale(cast, stored(largest), scale);
        if (!(fabs(scale - right.value) <= right.tolerance)) return {first, scale, right, verdict.max_error, true};
      }
      for (int column = first; column < end; ++column) {
        const Expected expected = cast.active() ? after_cast(stored(exact(column)), scale) : stored(exact(column));
        const double value = cast.stored_value(weights.type, found, column);
        const double error = fabs(value - expected.value);
        if (!(error <= expected.tolerance)) return {column, value, expected, verdict.max_error};
        verdict.max_error = fmax(verdict.max_error, error);
      }
    }
    return verdict;
  }

 private:
  // The root halves what the sum of the squares loses in fp32. A few more operations follow, and then one rounding.
  MOEBENCH_HOST_DEVICE Expected stored(double value) const {
    const double lost = fabs(value) * (cast.row.columns / 2.0 + 8) * unit_roundoff(DType::fp32);
    return {value, lost + spacing(weights.type, fabs(value) + lost) / 2};
  }
};

}  // namespace moebench::collectives
