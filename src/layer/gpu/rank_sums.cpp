#include "layer/gpu/rank_sums.hpp"

#include "comm/gpu/band_scatter.hpp"
#include "comm/gpu/reducer.hpp"
#include "kernels/moe/moe_layer.hpp"

namespace moebench {
namespace {

// In a node, the peers read a large array where it lies, which saves a copy.
class AllReduceSum final : public RankSum {
 public:
  AllReduceSum(Gpu& gpu, const LayerWorkload& workload)
      : gpu_(gpu), args_{.type = workload.dtype, .elements = workload.tokens * workload.layer.hidden} {
    constexpr std::int64_t kInPlaceFromBytes = 2 << 20;
    if (gpu.world().nodes() == 1 && gpu.world().size() > 1 && bytes() >= kInPlaceFromBytes) {
      symmetric_ = gpu.symmetric(bytes());
      reducer_ = std::make_unique<NodeCollective>(gpu, kernels::Collective::allreduce_two_shot, bytes());
    } else {
      reducer_ = make_allreduce(gpu, args_.type, args_.elements);
      ordinary_ = Tensor(gpu, args_.type, 1, args_.elements);
    }
  }

  SumMode mode() const override { return SumMode::allreduce; }
  void* partial_sums() const override {
    return symmetric_ ? symmetric_->at<std::byte>(symmetric_->rank) : ordinary_.data();
  }
  void finish(void* y) override {
    args_.input = partial_sums();
    args_.symmetric_input = symmetric_.get();
    args_.output = y;
    reducer_->enqueue(args_);
  }
  void poison() override { gpu_.set_bytes(partial_sums(), kPoisonByte, bytes()); }

 private:
  std::int64_t bytes() const { return args_.elements * size_of(args_.type); }

  Gpu& gpu_;
  kernels::CollectiveArgs args_;
  SymmetricMemory symmetric_;
  Tensor ordinary_;
  std::unique_ptr<Reducer> reducer_;
};

class GemmRsSum final : public RankSum, kernels::MoeBands {
 public:
  GemmRsSum(Gpu& gpu, const BandedRows& rows) : gpu_(gpu), rows_(rows), scatter_(overlapping_scatter(gpu, rows)) {
    if (gpu.world().nodes() == 1) {
      gather_.emplace(gpu, kernels::Collective::all_gather, rows.ranks * rows.slice_bytes());
    } else {
      nccl_ = gpu.nccl();
    }
    slice_ = Tensor(gpu, rows.type, rows.slice_rows(), rows.columns);
  }

  static double memory_bytes(const BandedRows& rows) {
    return band_scatter_bytes(rows) + 2 * static_cast<double>(rows.ranks * rows.slice_bytes());
  }

  SumMode mode() const override { return SumMode::gemm_rs; }
  kernels::MoeBands* bands() override { return this; }

  void finish(void* y) override {
    scatter_->finish(slice_.data());
    const std::int64_t run = rows_.slice_rows() * rows_.columns;
    if (gather_) {
      gather_->enqueue({.type = rows_.type,
                        .elements = rows_.rows * rows_.columns,
                        .input = slice_.data(),
                        .output = y,
                        .run_elements = run});
    } else {
      check_nccl(ncclAllGather(slice_.data(), y, run, nccl_type(rows_.type), nccl_, gpu_.stream()), "ncclAllGather");
    }
  }

  void poison() override {
    scatter_->poison();
    slice_.poison();
  }

 private:
  int columns() const override { return static_cast<int>(rows_.band); }
  kernels::Launch gemm_launch() const override { return scatter_->compute_launch(); }
  Place place(int band) const override {
    const BandScatter::Place found = scatter_->place(band, slice_.data());
    return {found.rows, static_cast<int>(found.columns)};
  }
  void enqueued(int band) override { scatter_->send(band); }

  Gpu& gpu_;
  BandedRows rows_;
  std::unique_ptr<BandScatter> scatter_;
  std::optional<NodeCollective> gather_;
  ncclComm_t nccl_ = nullptr;
  Tensor slice_;
};

BandedRows banded_output(const LayerWorkload& workload) {
  return {workload.dtype, workload.tokens, workload.layer.hidden, usual_band(workload), workload.parts};
}

}  // namespace

std::unique_ptr<RankSum> gpu_rank_sum(Gpu& gpu, const LayerWorkload& workload, SumMode mode) {
  if (mode == SumMode::allreduce) return std::make_unique<AllReduceSum>(gpu, workload);
  return std::make_unique<GemmRsSum>(gpu, banded_output(workload));
}

double gemm_rs_bytes(const LayerWorkload& workload) {
  return GemmRsSum::memory_bytes(banded_output(workload));
}

}  // namespace moebench
