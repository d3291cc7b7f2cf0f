// Expert weights whose products an oracle can work out quickly.
//
// One output row of a large layer takes hundreds of millions of multiplications with arbitrary weights. So a weight row
// is woven from a pool of 32 random rows: its columns 0, 4, 8, ... come from one of them, its columns 1, 5, 9, ... from
// a second, and so on, as a hash of (expert, row) chooses. Any 16 bytes of two rows then differ as random data would,
// and a kernel has the same work to do, while the oracle multiplies a vector with the pool alone and then needs four
// additions for each weight row. Of quantised weights the pool holds the values, and pooled_scales.hpp the scales.
#pragma once

#include <array>
#include <cstdint>

#include "layer/pooled_scales.hpp"
#include "oracle/source.hpp"

namespace moebench {

constexpr int kPoolRows = 32;
constexpr int kStrands = 4;

struct PooledWeights {
  Source pool;             // [kPoolRows, depth]
  std::int64_t rows = 0;   // of one expert, in the whole layer
  std::int64_t depth = 0;  // columns, in the whole layer
  PooledScales scales = {};
  Source bias = {0, DType::bf16, 0};  // [experts, rows]; its scale is 0 where there is none

  MOEBENCH_HOST_DEVICE bool biased() const { return bias.scale != 0; }
  MOEBENCH_HOST_DEVICE double bias_at(std::int64_t expert, std::int64_t row) const {
    return biased() ? bias.at(expert * rows + row) : 0;
  }

  // A weight row's choices, for pool_row.
  MOEBENCH_HOST_DEVICE std::uint64_t choices(std::int64_t expert, std::int64_t row) const {
    return random_bits(~pool.key, expert * rows + row);
  }
  MOEBENCH_HOST_DEVICE static int pool_row(std::uint64_t choices, std::int64_t column) {
    return static_cast<int>((choices >> (8 * (column % kStrands))) % kPoolRows);
  }

  // A pool of 4-bit weights has every code equally often, and takes only the key from its Source.
  MOEBENCH_HOST_DEVICE unsigned code(int row_of_pool, std::int64_t column) const {
    return static_cast<unsigned>(random_bits(pool.key, row_of_pool * depth + column) >> 60U);
  }
  // Before its scale, and with a zero point of 8.
  double pool_value(int row_of_pool, std::int64_t column) const {
    if (!scales.format.four_bit()) return pool.at(row_of_pool * depth + column);
    const unsigned bits = code(row_of_pool, column);
    if (scales.format.values == WeightFormat::Values::uint4) return static_cast<int>(bits) - kMiddleCode;
    constexpr std::array kE2m1{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
    return bits < 8 ? kE2m1.at(bits) : -kE2m1.at(bits - 8);
  }

  double at(std::int64_t expert, std::int64_t row, std::int64_t column) const {
    const PooledScales::RowFactor own = scales.of_row(expert, row);
    const int block = PooledScales::block_of(column, scales.format.block_columns);
    const int shift = scales.zero_point(own.pattern, block) - kMiddleCode;
    return (pool_value(pool_row(choices(expert, row), column), column) - shift) * own.factor *
           scales.of_column_block(own.pattern, block);
  }
};

MOEBENCH_HOST_DEVICE inline int offset_in_block(std::int64_t first, int block_side) {
  return block_side == WeightFormat::kWhole ? 0 : static_cast<int>(first % block_side);
}

// The part of the weights that a rank holds, packed as [experts, matrices, rows, columns].
struct WeightSlice {
  PooledWeights weights;
  std::int64_t first_expert = 0;
  std::int64_t experts = 0;
  std::int64_t matrices = 1;  // 2 where the gates follow the linear rows
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  std::int64_t first_column = 0;
  std::int64_t columns = 0;
  bool transposed = false;  // each matrix is stored as [columns, rows]

  MOEBENCH_HOST_DEVICE std::int64_t packed_rows() const { return experts * matrices * rows; }
  // Of slices that share a row's columns, only the first adds its bias.
  MOEBENCH_HOST_DEVICE bool biased() const { return weights.biased() && first_column == 0; }
  // Where a packed row lies in the whole layer.
  MOEBENCH_HOST_DEVICE std::int64_t expert_of(std::int64_t packed_row) const {
    return first_expert + packed_row / rows / matrices;
  }
  MOEBENCH_HOST_DEVICE std::int64_t row_of(std::int64_t packed_row) const {
    return packed_row / rows % matrices * (weights.rows / matrices) + first_row + packed_row % rows;
  }

  // The scales are [experts, matrices, scale_rows, scale_columns]. A slice may begin inside a block, whose rows and
  // columns before it are the offsets.
  MOEBENCH_HOST_DEVICE const WeightFormat& format() const { return weights.scales.format; }
  MOEBENCH_HOST_DEVICE int row_offset() const { return offset_in_block(first_row, format().block_rows); }
  MOEBENCH_HOST_DEVICE int column_offset() const { return offset_in_block(first_column, format().block_columns); }
  MOEBENCH_HOST_DEVICE std::int64_t scale_rows() const { return format().scale_rows(rows + row_offset()); }
  MOEBENCH_HOST_DEVICE std::int64_t scale_columns() const { return format().scale_columns(columns + column_offset()); }
  MOEBENCH_HOST_DEVICE std::int64_t expert_scales() const { return matrices * scale_rows() * scale_columns(); }

  MOEBENCH_HOST_DEVICE float scale_at(std::int64_t index) const {
    const std::int64_t row = index / scale_columns();
    const std::int64_t matrix = row / scale_rows();
    const PooledScales::RowFactor own =
        weights.scales.of_row_block(first_expert + matrix / matrices, matrix % matrices,
                                    PooledScales::block_of(first_row, format().block_rows) + row % scale_rows());
    const std::int64_t block = PooledScales::block_of(first_column, format().block_columns) + index % scale_columns();
    return static_cast<float>(own.factor * weights.scales.of_column_block(own.pattern, block));
  }

  // Writes every `step`-th element of a packed row, from `first` on. `pool` holds the elements of weights.pool.
  template <typename Element>
  MOEBENCH_HOST_DEVICE void weave(const Element* pool, std::int64_t packed_row, Element* packed, std::int64_t first,
                                  std::int64_t step) const {
    const std::int64_t matrix = packed_row / rows;
    const std::uint64_t choices = weights.choices(expert_of(packed_row), row_of(packed_row));
    Element* start = packed + (transposed ? matrix * rows * columns + packed_row % rows : packed_row * columns);
    const std::int64_t stride = transposed ? rows : 1;
    for (std::int64_t i = first; i < columns; i += step) {
      const std::int64_t column = first_column + i;
      start[i * stride] = pool[PooledWeights::pool_row(choices, column) * weights.depth + column];
    }
  }
};

}  // namespace moebench
