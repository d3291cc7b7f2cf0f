// Ways to bring every rank's shard of a matrix to all ranks, and a grouped GEMM that runs while they arrive.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "kernels/gemm/grouped_gemm.hpp"
#include "runtime/gpu/gpu.hpp"

namespace moebench {

// The rows are dealt evenly to the ranks. With one rank there is nothing to gather.
struct ShardedRows {
  std::int64_t rows = 0;
  std::int64_t row_bytes = 0;
  int ranks = 1;

  std::int64_t shard_offset(int shard) const { return EvenSplit<std::int64_t>{rows, ranks}.first(shard) * row_bytes; }
  std::int64_t shard_bytes(int shard) const { return EvenSplit<std::int64_t>{rows, ranks}.count(shard) * row_bytes; }
  // Of the buffer that an all-gather holds.
  std::int64_t gathered_bytes() const { return ranks == 1 ? 0 : rows * row_bytes; }
};

// A call is `start`; then `wait` and the work that reads the rows, or `overlap`; then `finish`. All go to
// Gpu::stream(). `own` is this rank's shard.
class AllGather {
 public:
  explicit AllGather(Gpu& gpu) : gpu_(gpu) {}
  virtual ~AllGather() = default;

  // Where all rows will lie.
  virtual const void* gathered(const void* own) const = 0;
  virtual void start(const void* /*own*/) {}
  virtual void wait() {}
  virtual void finish() {}
  // Untimed, after the inputs have changed. Poisons the gathered rows, so that no earlier call's can pass.
  virtual void stage() {}

  // The GEMM as `overlap` runs it. `args.arriving` must have its tiles and its number of shards.
  virtual kernels::GroupedGemmArgs overlapped(const kernels::GroupedGemmArgs& args) const { return args; }
  // The part of the GPU that such a GEMM may fill.
  virtual kernels::Launch overlap_launch() const { return gpu_.launch(); }
  // Runs the GEMM on the shards as they arrive. It ends whether or not the GPU runs the all-gather beside it.
  void overlap(const kernels::GroupedGemmArgs& args, const kernels::ExpertTactic& tactic);
  // How often such a GEMM has stopped because a shard was late, and done the rest after the all-gather.
  virtual std::int64_t stops() const { return 0; }

 protected:
  Gpu& gpu_;
};

// Both are collective.
std::unique_ptr<AllGather> nccl_all_gather(Gpu& gpu, const ShardedRows& rows);

struct PushOptions {
  bool overlaps = false;                     // whether `overlap` will be used
  std::optional<std::uint64_t> patience_ns;  // of its GEMM; by default far more than a shard takes on any link
  bool only_copies = false;                  // even for shards so small that one kernel is faster
};
// Copy engines in a node, or one kernel for small shards, and NCCL between nodes.
std::unique_ptr<AllGather> pushing_all_gather(Gpu& gpu, const ShardedRows& rows, const PushOptions& options = {});
std::optional<std::string> pushing_unsupported(Device& device);

// For a job of one rank, which plays rank 0 of `rows.ranks`. `stage` copies the other shards of `all_rows` to pinned
// host memory, from where a copy engine brings them in each call.
std::unique_ptr<AllGather> host_all_gather(Gpu& gpu, const ShardedRows& rows, const void* all_rows);

}  // namespace moebench
