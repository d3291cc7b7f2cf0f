// Copy engines push each rank's slice of a band into that rank's inbox, with a flag behind it. The owner then adds the
// slices in the order of the ranks, in fp32. The flags are those of kernels/gemm/shard_flags.hpp, where the slice of
// band b from rank s is shard b x ranks + s.
//
// Progress. The wait for band b follows the rank's own pushes and flags of that band, and may run beside later ones.
// It needs only the peers' pushes and flags of band b, and those follow no wait but for earlier bands. So no order of
// the streams can stall.
#include "comm/gpu/copying_scatter.hpp"

#include <algorithm>

#include "comm/gpu/narrow_nccl.hpp"
#include "kernels/gemm/shard_flags.hpp"
#include "kernels/moe/weighted_sum.hpp"
#include "runtime/tensor.hpp"

namespace moebench {
namespace {

// `Interface` is BandScatter, or one derived from it. A band's memory holds a slice for each rank, and then the inbox
// with one from each.
template <typename Interface>
class CopyingScatter : public Interface {
 public:
  using Place = BandScatter::Place;

  Place place(int band, void* /*y*/) const override { return {slice(flags_.peers.rank, band, 0), rows_.width(band)}; }

  void send(int band) override {
    if (band == 0) check_cuda(kernels::open_gather(flags_, gpu_.launch()), "opening the reduce-scatter");
    wait_for_stream(pushes_.get(), gpu_.stream(), event_);
    exchange(band);
    if (band > 0) announce(flags_.peers.rank, band, rank_);
    check_cuda(cudaEventRecord(sent_[band].get(), announcements_.get()), "cudaEventRecord");
  }

  void finish(void* y) override {
    kernels::ShardFlags so_far = flags_;
    for (int band = 0; band < rows_.bands(); ++band) {
      check_cuda(cudaStreamWaitEvent(gpu_.stream(), sent_[band].get()), "cudaStreamWaitEvent");
      so_far.shards = (band + 1) * rows_.ranks;
      check_cuda(kernels::wait_for_shards(so_far, gpu_.launch()), "waiting for a band");
      check_cuda(kernels::weighted_sum({.dtype = rows_.type,
                                        .rows = slice(flags_.peers.rank, band, 0),
                                        .slots = addends_.data<std::int32_t>(),
                                        .out = static_cast<std::uint16_t*>(y) + band * rows_.band,
                                        .tokens = rows_.rows_of(rank_),
                                        .top_k = rows_.ranks,
                                        .hidden = static_cast<int>(rows_.width(band)),
                                        .out_columns = static_cast<int>(rows_.columns)},
                                       gpu_.launch()),
                 "adding a band");
    }
    check_cuda(kernels::close_gather(flags_, gpu_.launch()), "closing the reduce-scatter");
  }

  kernels::Launch compute_launch() const override {
    kernels::Launch launch = gpu_.launch();
    if (gpu_.shared() && rows_.bands() > 1) launch.sms -= sms_beside_gemm(gpu_, false);
    return launch;
  }

  void poison() override { gpu_.set_bytes(slice(flags_.peers.rank, 0, 0), kPoisonByte, data_bytes()); }

 protected:
  using Interface::gpu_;
  using Interface::rows_;

  CopyingScatter(Gpu& gpu, const BandedRows& rows)
      : Interface(gpu, rows),
        memory_(gpu.symmetric(flag_bytes() + data_bytes())),
        flags_{*memory_, rows.bands() * rows.ranks, rank_},
        addends_(gpu, DType::int32, rows.slice_rows(), rows.ranks),
        sent_(rows.bands()) {
    std::vector<std::int32_t> addends;
    for (std::int64_t row = 0; row < rows.slice_rows(); ++row) {
      for (int source = 0; source < rows.ranks; ++source) {
        addends.push_back(
            static_cast<std::int32_t>((source == rank_ ? rank_ : inbox(source)) * rows.slice_rows() + row));
      }
    }
    addends_.upload(addends);
    std::ranges::generate(sent_, [] { return make_event(); });
  }

  // Enqueues the band's copies, and after all of them its flags.
  virtual void exchange(int band) = 0;

  int inbox(int source) const { return rows_.ranks + source; }
  // From the first band's start, among `slices` of each band.
  std::int64_t offset(int band, int index, int slices) const {
    return 2 * rows_.slice_rows() * (band * rows_.band * slices + index * rows_.width(band));
  }
  char* slice(int peer, int band, int index) const {
    return flags_.peers.at<char>(peer, flag_bytes() + offset(band, index, 2 * rows_.ranks));
  }
  // Of the rows that `owner` has.
  void copy(void* to, const void* from, int band, int owner, cudaStream_t stream) const {
    const std::int64_t bytes = 2 * rows_.rows_of(owner) * rows_.width(band);
    if (bytes > 0) check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copying a band");
  }
  void announce(int peer, int band, int source) const {
    check_cuda(kernels::announce_shard(flags_, peer, band * rows_.ranks + source, announcements_.get()),
               "announcing a band");
  }

  int rank_ = gpu_.world().rank();
  Stream pushes_ = make_stream(true);
  Stream announcements_ = make_stream(true);  // a flag between two copies would leave the link idle
  Event event_ = make_event();

 private:
  std::int64_t flag_bytes() const {
    return static_cast<std::int64_t>(kernels::ShardFlags::bytes(rows_.bands() * rows_.ranks));
  }
  std::int64_t data_bytes() const { return 2 * rows_.ranks * rows_.slice_bytes(); }

  SymmetricMemory memory_;
  kernels::ShardFlags flags_;
  Tensor addends_;  // for each of the rank's rows, where each rank's part lies in a band's memory
  std::vector<Event> sent_;
};

// A rank starts with the next one, so that no two push to the same. Each owner is some rank's last, so the flags can as
// well follow all of the band's copies.
class PushingScatter final : public CopyingScatter<BandScatter> {
 public:
  PushingScatter(Gpu& gpu, const BandedRows& rows) : CopyingScatter(gpu, rows) {}

 private:
  void exchange(int band) override {
    for (int distance = 1; distance < rows_.ranks; ++distance) {
      const int owner = (rank_ + distance) % rows_.ranks;
      copy(slice(owner, band, inbox(rank_)), slice(rank_, band, owner), band, owner, pushes_.get());
    }
    wait_for_stream(announcements_.get(), pushes_.get(), event_);
    for (int distance = 1; distance < rows_.ranks; ++distance) {
      announce((rank_ + distance) % rows_.ranks, band, rank_);
    }
  }
};

// The other ranks keep step with this one: their slices of a band set out when its own do.
class ScatterOverHost final : public CopyingScatter<HostScatter> {
 public:
  ScatterOverHost(Gpu& gpu, const BandedRows& rows)
      : CopyingScatter(gpu, rows),
        incoming_(make_pinned(rows.ranks * rows.slice_bytes())),
        outgoing_(make_pinned(rows.ranks * rows.slice_bytes())) {}

  void set_incoming(int rank, const std::vector<std::uint16_t>& sums) override {
    for_each_run(incoming_, rank, rows_.rows_of(0),
                 [&](std::uint16_t* run, std::int64_t at, std::int64_t width) { std::copy_n(&sums[at], width, run); });
  }

  std::vector<std::uint16_t> outgoing() const override {
    std::vector<std::uint16_t> sums((rows_.rows - rows_.first_row(1)) * rows_.columns);
    for (int owner = 1; owner < rows_.ranks; ++owner) {
      const std::int64_t first = (rows_.first_row(owner) - rows_.first_row(1)) * rows_.columns;
      for_each_run(
          outgoing_, owner, rows_.rows_of(owner),
          [&](std::uint16_t* run, std::int64_t at, std::int64_t width) { std::copy_n(run, width, &sums[first + at]); });
    }
    return sums;
  }

  void poison() override {
    CopyingScatter::poison();
    std::fill_n(static_cast<std::uint8_t*>(outgoing_.get()), rows_.ranks * rows_.slice_bytes(), kPoisonByte);
  }

 private:
  std::uint16_t* on_host(const PinnedMemory& memory, int band, int rank) const {
    return static_cast<std::uint16_t*>(memory.get()) + offset(band, rank, rows_.ranks) / 2;
  }

  // Each row of each band of a rank's slice, with its place in a whole matrix.
  template <typename Visit>
  void for_each_run(const PinnedMemory& memory, int rank, std::int64_t rows, Visit visit) const {
    for (int band = 0; band < rows_.bands(); ++band) {
      const std::int64_t width = rows_.width(band);
      for (std::int64_t row = 0; row < rows; ++row) {
        visit(on_host(memory, band, rank) + row * width, row * rows_.columns + band * rows_.band, width);
      }
    }
  }

  void exchange(int band) override {
    wait_for_stream(arrivals_.get(), gpu_.stream(), event_);
    for (int distance = 1; distance < rows_.ranks; ++distance) {
      const int source = rows_.ranks - distance;
      copy(on_host(outgoing_, band, distance), slice(0, band, distance), band, distance, pushes_.get());
      copy(slice(0, band, inbox(source)), on_host(incoming_, band, source), band, 0, arrivals_.get());
    }
    wait_for_stream(announcements_.get(), arrivals_.get(), event_);
    wait_for_stream(announcements_.get(), pushes_.get(), event_);
    for (int source = 1; source < rows_.ranks; ++source) announce(0, band, source);
  }

  PinnedMemory incoming_, outgoing_;  // band after band, with a slice for each rank
  Stream arrivals_ = make_stream(true);
};

}  // namespace

std::unique_ptr<BandScatter> pushing_scatter(Gpu& gpu, const BandedRows& rows) {
  return std::make_unique<PushingScatter>(gpu, rows);
}

std::unique_ptr<HostScatter> host_scatter(Gpu& gpu, const BandedRows& rows) {
  return std::make_unique<ScatterOverHost>(gpu, rows);
}

}  // namespace moebench
