// A matrix that is summed over the ranks and dealt to them by rows, and whose columns are computed band by band.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/common/arithmetic.hpp"
#include "kernels/common/dtype.hpp"

namespace moebench {

// As in a reduce-scatter, every rank has room for as many rows, and the last ones may get fewer.
struct BandedRows {
  DType type = DType::bf16;  // of 16 bits
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t band = 0;  // columns; the last band may have fewer
  int ranks = 1;

  std::int64_t slice_rows() const { return ceil_div(rows, ranks); }
  std::int64_t first_row(int rank) const { return std::min(rows, rank * slice_rows()); }
  std::int64_t rows_of(int rank) const { return first_row(rank + 1) - first_row(rank); }
  std::int64_t slice_bytes() const { return 2 * slice_rows() * columns; }

  int bands() const { return static_cast<int>(ceil_div(columns, band)); }
  std::int64_t width(int index) const { return std::min(band, columns - index * band); }
  BandedRows in_one_band() const { return {type, rows, columns, columns, ranks}; }
};

}  // namespace moebench
