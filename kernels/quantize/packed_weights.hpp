// The sizes and places of 4-bit weights after `repack`. This header needs no CUDA.
//
// The weights lie in the order in which the tensor cores take them from registers. A panel is the 32 weight rows of one
// warp: 32 columns of C, or 16 and their gates. A pack is 32 of k of one panel, 16 bytes for each lane. A record holds
// the scales of one panel for one or more packs.
//
//   values   [experts, panels, packs, 512 bytes]
//   scales   [experts]: a header with an fp32 factor for each matrix, then [panels, records, record_bytes]
//
// What the bits mean may change between releases, so repack after loading a checkpoint and do not store the result.
#pragma once

#include <cstdint>

#include "kernels/gemm/shape.hpp"

namespace moebench::kernels {

struct PackedWeights {
  static constexpr int kPanelRows = 32;
  static constexpr int kPackDepth = 32;
  static constexpr int kPackBytes = kPanelRows * kPackDepth / 2;
  static constexpr int kPackInputBytes = 2 * kPackDepth;  // of a row of A
  static constexpr int kHeaderBytes = 32;
  static constexpr int kPlaneBytes = 32;  // a record has planes of one word for every four lanes
  static constexpr int kMostRecordBytes = 2 * kPlaneBytes + kPlaneBytes / 2;  // zero points take half a plane

  const GemmShape& shape;

  // Whether the format is one of the four that the kernels read, and the shard begins inside its first group.
  constexpr bool valid() const {
    const WeightFormat& format = shape.format;
    const int group = format.block_columns;
    const bool int4 =
        (group == 32 || group == 64 || group == 128) && format == WeightFormat::int4(group, format.zero_points);
    return (int4 || format == WeightFormat::mxfp4() || format == WeightFormat::nvfp4()) &&
           shape.order == WeightOrder::nk && shape.n_offset == 0 && shape.k_offset >= 0 && shape.k_offset < group;
  }

  // Of one expert.
  MOEBENCH_HOST_DEVICE constexpr std::int64_t value_bytes() const {
    return std::int64_t{panels()} * packs() * kPackBytes;
  }
  MOEBENCH_HOST_DEVICE constexpr std::int64_t scale_bytes() const {
    return kHeaderBytes + std::int64_t{panels()} * records() * record_bytes();
  }

  MOEBENCH_HOST_DEVICE constexpr int panel_columns() const { return shape.gated() ? kPanelRows / 2 : kPanelRows; }
  MOEBENCH_HOST_DEVICE constexpr int panel_of(int column) const {
    return shape.gated() ? column / (kPanelRows / 2) : column / kPanelRows;
  }
  MOEBENCH_HOST_DEVICE constexpr int panels() const { return panel_of(shape.n - 1) + 1; }
  // Where a shard begins inside a group, so many places of the first pack lie before k = 0.
  MOEBENCH_HOST_DEVICE constexpr int lead() const { return shape.k_offset % kPackDepth; }
  MOEBENCH_HOST_DEVICE constexpr int packs() const { return ceil_div(lead() + shape.k, kPackDepth); }
  MOEBENCH_HOST_DEVICE constexpr int input_bytes() const { return packs() * kPackInputBytes; }
  // Groups of 64 and 128 span 2 and 4 packs.
  MOEBENCH_HOST_DEVICE constexpr int record_of(int pack) const {
    return (pack + shape.k_offset / kPackDepth) >> (shape.format.block_columns >> 6);
  }
  MOEBENCH_HOST_DEVICE constexpr int records() const { return record_of(packs() - 1) + 1; }
  MOEBENCH_HOST_DEVICE constexpr int record_bytes() const {
    if (shape.format.zero_points) return kMostRecordBytes;
    return kPlaneBytes * (shape.format.scales == WeightFormat::Scales::e8m0 ? 1 : 2);
  }

  // In bytes from the start of all experts' values, and of their scales.
  MOEBENCH_HOST_DEVICE constexpr std::int64_t first_pack_at(int expert, int panel) const {
    return expert * value_bytes() + std::int64_t{panel} * packs() * kPackBytes;
  }
  MOEBENCH_HOST_DEVICE constexpr std::int64_t first_record_at(int expert, int panel) const {
    return expert * scale_bytes() + kHeaderBytes + std::int64_t{panel} * records() * record_bytes();
  }

  // A lane has rows 0 to 3 of its own in a panel. Without gates those are four consecutive columns of C. With gates
  // they are two columns and then their gates. So a lane can store its results as they are.
  MOEBENCH_HOST_DEVICE constexpr int matrix_of(int own_row) const { return shape.gated() ? own_row / 2 : 0; }
  MOEBENCH_HOST_DEVICE constexpr int column_of(int panel, int lane, int own_row) const {
    return panel * panel_columns() + (shape.gated() ? lane / 4 * 2 + own_row % 2 : lane / 4 * 4 + own_row);
  }
};

}  // namespace moebench::kernels
