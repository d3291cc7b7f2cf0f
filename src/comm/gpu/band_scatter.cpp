// The scatters that run a library's or our own reduce-scatter; copying_scatter.cpp has those by copy engines.
#include "comm/gpu/band_scatter.hpp"

#include <algorithm>

#include "comm/gpu/copying_scatter.hpp"
#include "comm/gpu/narrow_nccl.hpp"
#include "comm/gpu/reducer.hpp"

namespace moebench {
namespace {

class NothingToScatter final : public BandScatter {
 public:
  using BandScatter::BandScatter;
  Place place(int band, void* y) const override {
    return {static_cast<std::uint16_t*>(y) + band * rows_.band, rows_.columns};
  }
};

// In a node the partial sums lie in symmetric memory, so that peers read them in place.
class KernelScatter final : public BandScatter {
 public:
  KernelScatter(Gpu& gpu, const BandedRows& rows)
      : BandScatter(gpu, rows.in_one_band()),
        partial_(gpu.symmetric(rows.ranks * rows.slice_bytes())),
        reducer_(make_reduce_scatter(gpu, rows.type, elements())) {}

  Place place(int /*band*/, void* /*y*/) const override { return {own_sums(), rows_.columns}; }
  void finish(void* y) override {
    reducer_->enqueue({.type = rows_.type,
                       .elements = elements(),
                       .input = own_sums(),
                       .output = y,
                       .symmetric_input = partial_.get()});
  }
  int extra_roundings() const override { return reducer_->extra_roundings(); }
  void poison() override { gpu_.set_bytes(own_sums(), kPoisonByte, 2 * elements()); }

 private:
  std::int64_t elements() const { return rows_.ranks * rows_.slice_rows() * rows_.columns; }
  std::byte* own_sums() const { return partial_->at<std::byte>(partial_->rank); }

  SymmetricMemory partial_;
  std::unique_ptr<Reducer> reducer_;
};

// Several bands leave on a stream and a communicator of their own, and are then copied to their columns of y.
class NcclScatter final : public BandScatter {
 public:
  NcclScatter(Gpu& gpu, const BandedRows& rows)
      : BandScatter(gpu, rows),
        narrow_(rows.bands() > 1 ? narrow_nccl(gpu, Gpu::Group::all) : nullptr),
        ranks_(narrow_ ? narrow_.get() : gpu.nccl()),
        partial_(gpu, rows.type, rows.ranks * rows.slice_rows(), rows.columns),
        reduced_(gpu, rows.type, narrow_ ? rows.slice_rows() : 0, rows.columns) {}

  Place place(int band, void* /*y*/) const override { return {band_of(partial_, band), rows_.width(band)}; }

  void send(int band) override {
    if (!narrow_) return;
    wait_for_stream(side_.get(), gpu_.stream(), event_);
    reduce(band, band_of(reduced_, band), side_.get());
  }

  void finish(void* y) override {
    if (!narrow_) return reduce(0, y, gpu_.stream());
    wait_for_stream(gpu_.stream(), side_.get(), event_);
    for (int band = 0; band < rows_.bands(); ++band) {
      const std::int64_t bytes = 2 * rows_.width(band);
      gpu_.copy_rows(static_cast<std::uint16_t*>(y) + band * rows_.band, 2 * rows_.columns, band_of(reduced_, band),
                     bytes, bytes, rows_.slice_rows());
    }
  }

  kernels::Launch compute_launch() const override {
    kernels::Launch launch = gpu_.launch();
    if (narrow_) launch.sms -= sms_beside_gemm(gpu_, true);
    return launch;
  }
  int extra_roundings() const override { return std::max(rows_.ranks - 2, 0); }
  void poison() override {
    partial_.poison();
    reduced_.poison();
  }

 private:
  std::uint16_t* band_of(const Tensor& bands, int band) const {
    return bands.data<std::uint16_t>() + band * rows_.band * bands.rows();
  }
  void reduce(int band, void* to, cudaStream_t stream) const {
    check_nccl(ncclReduceScatter(band_of(partial_, band), to, rows_.slice_rows() * rows_.width(band),
                                 nccl_type(rows_.type), ncclSum, ranks_, stream),
               "ncclReduceScatter");
  }

  NarrowNccl narrow_;
  ncclComm_t ranks_;
  Tensor partial_, reduced_;  // band after band
  Stream side_ = make_stream(true);
  Event event_ = make_event();
};

}  // namespace

std::unique_ptr<BandScatter> overlapping_scatter(Gpu& gpu, const BandedRows& rows) {
  if (rows.ranks == 1) return std::make_unique<NothingToScatter>(gpu, rows);
  if (gpu.all_peers_missing() || rows.ranks > kMostCopyingRanks) return std::make_unique<NcclScatter>(gpu, rows);
  return pushing_scatter(gpu, rows);
}

std::unique_ptr<BandScatter> kernel_scatter(Gpu& gpu, const BandedRows& rows) {
  if (rows.ranks == 1) return nccl_scatter(gpu, rows);
  return std::make_unique<KernelScatter>(gpu, rows);
}

std::unique_ptr<BandScatter> nccl_scatter(Gpu& gpu, const BandedRows& rows) {
  if (rows.ranks == 1) return std::make_unique<NothingToScatter>(gpu, rows.in_one_band());
  return std::make_unique<NcclScatter>(gpu, rows.in_one_band());
}

double band_scatter_bytes(const BandedRows& rows) {
  return rows.ranks == 1 ? 0 : 3 * static_cast<double>(rows.ranks * rows.slice_bytes());
}

}  // namespace moebench
