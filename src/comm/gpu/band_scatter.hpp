// Ways to reduce-scatter a matrix whose bands of columns become ready one after another.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "comm/banded_rows.hpp"
#include "runtime/gpu/gpu.hpp"

namespace moebench {

// For each band in turn, a call writes the rank's partial sums to `place` and then calls `send`; `finish` ends it. All
// go to Gpu::stream(). `y` is [slice_rows, columns], the same throughout a call.
class BandScatter {
 public:
  struct Place {
    void* rows = nullptr;
    std::int64_t columns = 0;  // from row to row
  };

  BandScatter(Gpu& gpu, const BandedRows& rows) : gpu_(gpu), rows_(rows) {}
  virtual ~BandScatter() = default;

  const BandedRows& rows() const { return rows_; }
  virtual Place place(int band, void* y) const = 0;
  virtual void send(int /*band*/) {}
  virtual void finish(void* /*y*/) {}

  // The part of the GPU that the kernels between the sends may fill.
  virtual kernels::Launch compute_launch() const { return gpu_.launch(); }
  // How often a sum of several ranks is rounded before the result is.
  virtual int extra_roundings() const { return 0; }
  // So that no earlier call's sums can pass for this one's.
  virtual void poison() {}

 protected:
  Gpu& gpu_;
  BandedRows rows_;
};

// Under --link host, the other ranks as rank 0 sees them. Matrices are whole and in the order of their rows.
class HostScatter : public BandScatter {
 public:
  using BandScatter::BandScatter;

  // What `rank` sends in each call: [rows_of(0), columns].
  virtual void set_incoming(int rank, const std::vector<std::uint16_t>& sums) = 0;
  // What the last call sent to the others: the rows from first_row(1) on.
  virtual std::vector<std::uint16_t> outgoing() const = 0;
};

// All are collective. With one rank the sums go straight to `y`.
//
// Each band leaves at once: by copy engines in a node, and else by NCCL on a few multiprocessors.
std::unique_ptr<BandScatter> overlapping_scatter(Gpu& gpu, const BandedRows& rows);
// One band, and then our reduce-scatter, which needs HierarchicalReducer::obstacle to find none; or NCCL's.
std::unique_ptr<BandScatter> kernel_scatter(Gpu& gpu, const BandedRows& rows);
std::unique_ptr<BandScatter> nccl_scatter(Gpu& gpu, const BandedRows& rows);
// For a job of one rank. It has the flags and the order of overlapping_scatter in a node.
std::unique_ptr<HostScatter> host_scatter(Gpu& gpu, const BandedRows& rows);

constexpr int kMostCopyingRanks = 32;  // of a scatter by copy engines, whose sum takes a lane of a warp for each
// The most memory that any of them takes.
double band_scatter_bytes(const BandedRows& rows);

}  // namespace moebench
