// The collectives that move plain data and signal with flags: one-shot, two-shot, reduce-scatter, all-gather and
// all-to-all.
//
// A thread owns the same offsets of every slice on every rank, so block b only ever needs block b of its peers:
//
//   stage    ordinary input only: put each peer's slice where that peer will read it (its memory, or ours)
//   barrier
//   reduce   sum this rank's slice over all ranks; for one-shot allreduce the slice is the whole array. A symmetric
//            output gets the sum on every rank, and needs no gather. An all-to-all copies the slices and sums nothing
//   barrier  only before a gather, or to tell peers that their symmetric input has been read or their output written
//   gather   fetch the other ranks' sums
//
// Invariant. Call n uses half n % 2 of the lanes. A rank writes that half again in call n + 2, after it has passed a
// barrier of call n + 1; each peer had by then ended call n, and with it its reads. So no call needs a closing barrier
// for the workspace. A peer's symmetric input is read, and its symmetric output written, only between the two barriers,
// when its earlier kernels have ended and its later ones wait.
//
// Where nothing is staged, the first barrier has no release. Beyond PTX's memory model, that takes a kernel's stores to
// its own GPU's memory to be complete once it has ended.
#include "kernels/collectives/detail/barrier.cuh"
#include "kernels/collectives/detail/pieces.cuh"

namespace moebench::kernels::collectives {
namespace {

constexpr int kStagedThreads = 512;

// Each has a kernel of its own, since the registers would not hold them all. `direct` is an allreduce from a symmetric
// input to a symmetric output.
enum class Job : std::uint8_t { staged, direct, trade };

// A thread has the words of kPeers ranks under way. With kWide there are more ranks, which it takes in groups.
template <Job kJob, int kPeers, bool kAligned, bool kWide>
class StagedCall {
 public:
  __device__ StagedCall(const Call& call, std::uint64_t epoch) : call_(call), epoch_(epoch), rank_(call.peers.rank) {}

  __device__ __forceinline__ void stage() const {
    if (call_.array.ranks == 1) return keep_for_peers(call_.array);
    move_slices([&](int peer, std::int64_t at) { return load_slice<kAligned>(call_.input, call_.array, peer, at); },
                [&](int peer, std::int64_t at, const uint4& word) { *staged(rank_, peer, at) = word; });
  }

  __device__ __forceinline__ void reduce() const {
    const int slice = slice_of(call_, rank_);
    for_each_batch([&](auto&& for_each_word) {
      uint4 words[kBatch][kPeers];
      RunningSum sums[kBatch];
      for (RunningSum& sum : sums) sum = RunningSum(call_.type);
      for (int first = 0; first < (kWide ? call_.peers.size : 1); first += kPeers) {
        for_each_word([&](int i, std::int64_t at) {
#pragma unroll
          for (int j = 0; j < kPeers; ++j) {
            if (first + j < call_.peers.size) words[i][j] = slice_from(first + j, at);
          }
        });
        if constexpr (kWide) {
          for_each_word([&](int i, std::int64_t /*at*/) {
#pragma unroll
            for (int j = 0; j < kPeers; ++j) {
              if (first + j < call_.peers.size) sums[i].add(words[i][j]);
            }
          });
        }
      }
      for_each_word([&](int i, std::int64_t at) {
        const uint4 bias = call_.bias == nullptr ? uint4{} : load_slice<kAligned>(call_.bias, call_.array, slice, at);
        if (kWide && call_.bias != nullptr) sums[i].add(bias);
        deliver(at, kWide ? sums[i].pack() : sum_words(call_, words[i], call_.peers.size, bias));
      });
    });
  }

  __device__ __forceinline__ void trade() const {
    move_slices<0>([&](int peer, std::int64_t at) { return slice_from(peer, at); },
                   [&](int peer, std::int64_t at, const uint4& word) {
                     store_slice<kAligned>(call_.output, call_.array, peer, at, word);
                   });
  }

  // Copies an input that is not dealt into slices to this rank's own lane.
  __device__ __forceinline__ void keep_for_peers(const Slicing& input) const {
    for_each_batch([&](auto&& for_each_word) {
      uint4 words[kBatch];
      for_each_word([&](int i, std::int64_t at) { words[i] = load_slice<kAligned>(call_.input, input, 0, at); });
      for_each_word([&](int i, std::int64_t at) {
        *result(rank_, at) = words[i];
        if (!call_.reduce) store_own_result<kAligned>(call_, at, words[i]);
      });
    });
  }

  __device__ __forceinline__ void gather() const {
    move_slices([&](int peer, std::int64_t at) { return __ldcg(result(peer, at)); },
                [&](int peer, std::int64_t at, const uint4& word) {
                  store_slice<kAligned>(call_.output, call_.array, peer, at, word);
                });
  }

 private:
  static constexpr int kBatch =
      kAligned && !kWide ? 16 / kPeers : 1;  // words of each slice that a thread has in flight

  // A word of this rank's slice of the input of `source`.
  __device__ __forceinline__ uint4 slice_from(int source, std::int64_t at) const {
    const bool in_place = kJob == Job::direct || call_.peer_inputs[0] != nullptr;
    const std::byte* input = !in_place ? call_.input
                             : kWide   ? call_.peer_inputs[0] + source * call_.input_stride
                                       : call_.peer_inputs[source];
    return in_place || source == rank_ ? load_slice<kAligned>(input, call_.array, slice_of(call_, rank_), at)
                                       : __ldcg(staged(source, rank_, at));
  }

  __device__ __forceinline__ void deliver(std::int64_t at, const uint4& sum) const {
    if (kJob == Job::staged && call_.gather) *result(rank_, at) = sum;
    store_own_result<kAligned>(call_, at, sum);
#pragma unroll 1
    for (int step = 1; kJob == Job::direct && step < call_.peers.size; ++step) {
      const int peer = peer_after(call_.peers, step);
      std::byte* output = kWide ? call_.peer_outputs[0] + peer * call_.output_stride : call_.peer_outputs[peer];
      store_slice<kAligned>(output, call_.array, rank_, at, sum);
    }
  }

  // Where `source` leaves the slice that `owner` reduces.
  __device__ __forceinline__ uint4* staged(int source, int owner, std::int64_t at) const {
    std::byte* lane = call_.push ? call_.lane<kWide>(owner, epoch_, source)
                                 : call_.lane<kWide>(source, epoch_, slice_of(call_, owner));
    return reinterpret_cast<uint4*>(lane + at);
  }

  // A rank stages nothing for itself, so the lane of its own number is free for its result.
  __device__ __forceinline__ uint4* result(int owner, std::int64_t at) const {
    return reinterpret_cast<uint4*>(call_.lane<kWide>(owner, epoch_, slice_of(call_, owner)) + at);
  }

  template <typename Body>
  __device__ __forceinline__ void for_each_batch(Body&& body) const {
    const int stride = gridDim.x * blockDim.x * kVectorBytes;
    std::int64_t first = (blockIdx.x * blockDim.x + threadIdx.x) * kVectorBytes;
    for (; first < call_.array.slice; first += kBatch * stride) {
      body([&](auto&& visit) {
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          if (first + i * stride < call_.array.slice) visit(i, first + i * stride);
        }
      });
    }
  }

  // Of the ranks from kFirstStep places to the right on.
  template <int kFirstStep = 1, typename Load, typename Store>
  __device__ __forceinline__ void move_slices(Load&& load, Store&& store) const {
    const int size = call_.peers.size;
    for_each_batch([&](auto&& for_each_word) {
      for (int first = 0; first < (kWide ? size : 1); first += kPeers) {
        uint4 words[kPeers][kBatch];
        const auto for_each_peer = [&](auto&& visit) {
#pragma unroll
          for (int j = 0; j < kPeers; ++j) {
            if (first + j < kFirstStep || first + j >= size) continue;
            for_each_word([&](int i, std::int64_t at) { visit(peer_after(call_.peers, first + j), at, words[j][i]); });
          }
        };
        for_each_peer([&](int peer, std::int64_t at, uint4& word) { word = load(peer, at); });
        for_each_peer(store);
      }
    });
  }

  const Call& call_;
  std::uint64_t epoch_;
  int rank_;
};

template <Job kJob, int kPeers, bool kAligned, bool kWide = false>
__global__ void __launch_bounds__(kStagedThreads, 1) staged_kernel(const __grid_constant__ Call call) {
  wait_for_previous_kernel();
  const std::uint64_t epoch = share_epoch(request_epoch(call.peers));
  const StagedCall<kJob, kPeers, kAligned, kWide> steps(call, epoch);
  const bool in_place = kJob == Job::direct || call.peer_inputs[0] != nullptr;
  const bool second_barrier = call.gather || in_place;

  if (kJob != Job::staged || call.reduce) {
    if (!in_place && call.peers.size > 1) steps.stage();
    if (!block_barrier(call.peers, 0, epoch, !in_place)) return;
    if (!second_barrier) allow_next_kernel();
    kJob == Job::trade ? steps.trade() : steps.reduce();
  } else {
    steps.keep_for_peers(Slicing::whole(call.array.slice));
  }
  if (!second_barrier || !block_barrier(call.peers, 1, epoch)) return;
  allow_next_kernel();
  if (kJob == Job::staged && call.gather) steps.gather();
}

template <Job kJob>
auto* kernel_for(const Call& call) {
  if constexpr (kJob != Job::direct) {
    if (!call.aligned)
      return call.peers.wide() ? staged_kernel<kJob, kMaxPeers, false, true> : staged_kernel<kJob, kMaxPeers, false>;
  }
  if (call.peers.wide()) return staged_kernel<kJob, kMaxPeers, true, true>;
  if (call.peers.size <= 2) return staged_kernel<kJob, 2, true>;
  return call.peers.size <= 4 ? staged_kernel<kJob, 4, true> : staged_kernel<kJob, kMaxPeers, true>;
}

}  // namespace

cudaError_t launch_staged(const Call& call, const Launch& launch) {
  auto* kernel = call.trade                        ? kernel_for<Job::trade>(call)
                 : call.peer_outputs[0] != nullptr ? kernel_for<Job::direct>(call)
                                                   : kernel_for<Job::staged>(call);
  Grid grid = grid_for(ceil_div(call.array.slice, kVectorBytes), kStagedThreads, launch);
  grid.threads.x = std::max<unsigned>(grid.threads.x, round_up(call.peers.size, kWarpSize));  // for the barriers
  return launch_kernel(kernel, grid, launch, call);
}

}  // namespace moebench::kernels::collectives
