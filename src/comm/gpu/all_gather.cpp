#include "comm/gpu/all_gather.hpp"

#include "comm/gpu/narrow_nccl.hpp"
#include "kernels/gemm/shard_flags.hpp"
#include "runtime/tensor.hpp"

namespace moebench {
namespace {

class NothingToGather final : public AllGather {
 public:
  using AllGather::AllGather;
  const void* gathered(const void* own) const override { return own; }
};

class NcclGather final : public AllGather {
 public:
  NcclGather(Gpu& gpu, const ShardedRows& rows)
      : AllGather(gpu), rows_(rows), ranks_(gpu.nccl()), gathered_(Tensor::scratch(gpu, rows.gathered_bytes())) {}

  const void* gathered(const void* /*own*/) const override { return gathered_.data(); }
  void stage() override { gathered_.poison(); }

  void start(const void* own) override {
    if (rows_.rows % rows_.ranks == 0) {
      check_nccl(ncclAllGather(own, gathered_.data(), rows_.shard_bytes(0), ncclUint8, ranks_, gpu_.stream()),
                 "ncclAllGather");
      return;
    }
    check_nccl(ncclGroupStart(), "ncclGroupStart");
    for (int shard = 0; shard < rows_.ranks && rows_.shard_bytes(shard) > 0; ++shard) {
      check_nccl(ncclBroadcast(own, gathered_.data<char>() + rows_.shard_offset(shard), rows_.shard_bytes(shard),
                               ncclUint8, shard, ranks_, gpu_.stream()),
                 "ncclBroadcast");
    }
    check_nccl(ncclGroupEnd(), "ncclGroupEnd");
  }

 private:
  ShardedRows rows_;
  ncclComm_t ranks_;
  Tensor gathered_;
};

// A millisecond for ranks that start late, and a shard's time at 2 GB/s.
std::uint64_t usual_patience_ns(const ShardedRows& rows) {
  return 1'000'000 + static_cast<std::uint64_t>(rows.shard_bytes(0)) / 2;
}

// Shards arrive in a buffer of symmetric memory, each with a flag behind it. kernels/gemm/shard_flags.hpp has the
// protocol.
class FlaggedGather : public AllGather {
 public:
  const void* gathered(const void* /*own*/) const override { return shard_at(flags_.peers.rank, 0); }
  void stage() override { gpu_.set_bytes(shard_at(flags_.peers.rank, 0), kPoisonByte, rows_.gathered_bytes()); }

  // The rank's own copies come first. A kernel that waited beside them could hold them up, and with them every peer.
  void wait() override {
    if (forked_) wait_for_stream(gpu_.stream(), pushes_.get(), event_);
    check_cuda(kernels::wait_for_shards(flags_, gpu_.launch()), "waiting for the shards");
  }

  void finish() override {
    if (forked_) wait_for_stream(gpu_.stream(), pushes_.get(), event_);
    check_cuda(kernels::close_gather(flags_, gpu_.launch()), "closing the all-gather");
  }

  kernels::GroupedGemmArgs overlapped(const kernels::GroupedGemmArgs& args) const override {
    kernels::GroupedGemmArgs gemm = args;
    gemm.arriving.arrived = flags_.arrived(flags_.peers.rank);
    gemm.arriving.shards = rows_.ranks;
    gemm.arriving.peers = flags_.peers.size;
    gemm.arriving.bound = gpu_.bound();
    gemm.arriving.progress = progress_.data<kernels::ArrivalProgress>();
    gemm.arriving.patience_ns = patience_ns_;
    gemm.arriving.delivered_by_kernels = gpu_.shared();
    return gemm;
  }

  kernels::Launch overlap_launch() const override {
    kernels::Launch launch = gpu_.launch();
    launch.sms -= sms_beside_gemm(gpu_, gpu_.world().nodes() > 1);
    return launch;
  }

  std::int64_t stops() const override {
    return static_cast<std::int64_t>(progress_.download<kernels::ArrivalProgress>().front().stops);
  }

 protected:
  FlaggedGather(Gpu& gpu, const ShardedRows& rows, std::optional<std::uint64_t> patience_ns)
      : AllGather(gpu),
        rows_(rows),
        memory_(gpu.symmetric(flag_bytes() + rows.gathered_bytes())),
        flags_{*memory_, rows.ranks, rank_},
        patience_ns_(patience_ns.value_or(usual_patience_ns(rows))) {}

  // NCCL connects and kernels load on first use, which must not happen behind a kernel that waits for them.
  void warm_up() {
    const Tensor any_shard = Tensor::scratch(gpu_, rows_.shard_bytes(0));
    start(any_shard.data());
    wait();
    finish();
    gpu_.synchronize();
  }

  // Puts the rank's own shard in its place. From then on `pushes_` may deliver.
  void open(const void* own) {
    copy(flags_.peers.rank, rank_, own, gpu_.stream());
    check_cuda(kernels::open_gather(flags_, gpu_.launch()), "opening the all-gather");
    wait_for_stream(pushes_.get(), gpu_.stream(), event_);
    forked_ = true;
  }

  void deliver(int peer, int shard, const void* from) const {
    copy(peer, shard, from, pushes_.get());
    check_cuda(kernels::announce_shard(flags_, peer, shard, pushes_.get()), "announcing a shard");
  }

  std::int64_t flag_bytes() const { return static_cast<std::int64_t>(kernels::ShardFlags::bytes(rows_.ranks)); }
  char* shard_at(int peer, int shard) const {
    return flags_.peers.at<char>(peer, flag_bytes() + rows_.shard_offset(shard));
  }

  ShardedRows rows_;
  int rank_ = gpu_.world().rank();
  SymmetricMemory memory_;
  kernels::ShardFlags flags_;
  Stream pushes_ = make_stream(true);
  Event event_ = make_event();

 private:
  void copy(int peer, int shard, const void* from, cudaStream_t stream) const {
    if (rows_.shard_bytes(shard) == 0) return;
    check_cuda(cudaMemcpyAsync(shard_at(peer, shard), from, rows_.shard_bytes(shard), cudaMemcpyDefault, stream),
               "copying a shard");
  }

  std::uint64_t patience_ns_;
  bool forked_ = false;
  Tensor progress_ = Tensor::scratch(gpu_, sizeof(kernels::ArrivalProgress));
};

// The shards come in the order in which a node's ranks would push them to rank 0.
class HostGather final : public FlaggedGather {
 public:
  HostGather(Gpu& gpu, const ShardedRows& rows, const void* all_rows)
      : FlaggedGather(gpu, rows, std::nullopt), all_rows_(all_rows), host_(make_pinned(rows.gathered_bytes())) {
    HostGather::stage();
    warm_up();
  }

  void stage() override {
    FlaggedGather::stage();
    gpu_.download(host_.get(), all_rows_, rows_.gathered_bytes());
  }

  void start(const void* own) override {
    open(own);
    for (int shard = rows_.ranks - 1; shard > 0; --shard) {
      deliver(0, shard, static_cast<const char*>(host_.get()) + rows_.shard_offset(shard));
    }
  }

 private:
  const void* all_rows_;
  PinnedMemory host_;
};

// Up to here one kernel is faster than a copy and a flag for each peer in turn.
constexpr std::int64_t kLargestShardOfAKernel = std::int64_t{256} << 10;

// A rank pushes its own shard to its peers, starting with the next one so that no two push to the same. Between nodes
// it swaps shards with the rank at its own place in each other node, and pushes those on too: each shard enters a node
// once.
class PushingGather final : public FlaggedGather {
 public:
  PushingGather(Gpu& gpu, const ShardedRows& rows, const PushOptions& options)
      : FlaggedGather(gpu, rows, options.patience_ns),
        by_kernel_(!options.only_copies && gpu.world().nodes() == 1 && rows.shard_bytes(0) <= kLargestShardOfAKernel &&
                   rows.row_bytes % 2 == 0),
        rail_(gpu.world().nodes() > 1 ? gpu.nccl(Gpu::Group::rail) : nullptr) {
    if (rail_ != nullptr && options.overlaps) {
      narrow_rail_ = narrow_nccl(gpu, Gpu::Group::rail);
      rail_ = narrow_rail_.get();
    }
    warm_up();
  }

  void start(const void* own) override {
    if (by_kernel_) {
      check_cuda(kernels::push_own_shard(flags_, own, flag_bytes() + rows_.shard_offset(rank_),
                                         static_cast<int>(rows_.shard_bytes(rank_)), gpu_.launch()),
                 "pushing the shard");
      return;
    }
    open(own);
    push_to_peers(rank_, own);
    if (rail_ != nullptr) wait_for_stream(network_.get(), gpu_.stream(), event_);
    for (int distance = 1; distance < gpu_.world().nodes(); ++distance) {
      const int shard = swap_with_nodes(distance, own);
      wait_for_stream(pushes_.get(), network_.get(), event_);
      push_to_peers(shard, shard_at(flags_.peers.rank, shard));
    }
  }

 private:
  void push_to_peers(int shard, const void* from) const {
    for (int distance = 1; distance < flags_.peers.size; ++distance) {
      deliver((flags_.peers.rank + distance) % flags_.peers.size, shard, from);
    }
  }

  // Returns the shard that comes in.
  int swap_with_nodes(int distance, const void* own) const {
    const Communicator& rail = gpu_.world().rail();
    const int to = (rail.rank() + distance) % rail.size();
    const int from = (rail.rank() + rail.size() - distance) % rail.size();
    const int shard = from * flags_.peers.size + flags_.peers.rank;
    check_nccl(ncclGroupStart(), "ncclGroupStart");
    check_nccl(ncclSend(own, rows_.shard_bytes(rank_), ncclUint8, to, rail_, network_.get()), "ncclSend");
    check_nccl(
        ncclRecv(shard_at(flags_.peers.rank, shard), rows_.shard_bytes(shard), ncclUint8, from, rail_, network_.get()),
        "ncclRecv");
    check_nccl(ncclGroupEnd(), "ncclGroupEnd");
    check_cuda(kernels::announce_shard(flags_, flags_.peers.rank, shard, network_.get()), "announcing a shard");
    return shard;
  }

  bool by_kernel_;
  ncclComm_t rail_;
  NarrowNccl narrow_rail_;
  Stream network_ = make_stream(true);
};

}  // namespace

void AllGather::overlap(const kernels::GroupedGemmArgs& args, const kernels::ExpertTactic& tactic) {
  kernels::GroupedGemmArgs gemm = overlapped(args);
  check_cuda(kernels::expert_gemm(gemm, tactic, false, overlap_launch()), "the grouped GEMM");
  if (gemm.arriving.progress == nullptr) return;
  wait();
  gemm.arriving.arrived = nullptr;
  gemm.arriving.resume = true;
  check_cuda(kernels::expert_gemm(gemm, tactic, false, overlap_launch()), "the rest of the grouped GEMM");
}

std::unique_ptr<AllGather> nccl_all_gather(Gpu& gpu, const ShardedRows& rows) {
  if (rows.ranks == 1) return std::make_unique<NothingToGather>(gpu);
  return std::make_unique<NcclGather>(gpu, rows);
}

std::unique_ptr<AllGather> pushing_all_gather(Gpu& gpu, const ShardedRows& rows, const PushOptions& options) {
  if (rows.ranks == 1) return std::make_unique<NothingToGather>(gpu);
  return std::make_unique<PushingGather>(gpu, rows, options);
}

std::unique_ptr<AllGather> host_all_gather(Gpu& gpu, const ShardedRows& rows, const void* all_rows) {
  return std::make_unique<HostGather>(gpu, rows, all_rows);
}

std::optional<std::string> pushing_unsupported(Device& device) {
  if (!device.world().regular()) return "needs nodes of equal size that hold consecutive ranks";
  return Gpu::of(device).node_peers_missing();
}

}  // namespace moebench
