// Allreduce, reduce-scatter, all-gather and all-to-all over up to kMaxDomainPeers ranks, through peer memory.
//
// Sums run over the ranks in order and then the bias, in fp32, and round once, so every rank gets the same bits on
// every run. All ranks must make the same calls on a workspace, in the same order and with the same Launch::sms.
// Calls of any sizes may follow each other with no barrier between them.
#pragma once

#include <cstdint>

#include "kernels/common/dtype.hpp"
#include "kernels/common/launch.hpp"
#include "kernels/common/peers.hpp"

namespace moebench::kernels {

enum class Collective : std::uint8_t {
  allreduce_one_shot,
  allreduce_two_shot,
  allreduce_low_latency,
  allreduce_low_latency_two_shot,
  reduce_scatter_one_shot,
  reduce_scatter_push,
  reduce_scatter_low_latency,
  all_gather,
  all_to_all,  // slice s of rank r's input becomes slice r of rank s's output
};

constexpr bool uses_packets(Collective collective) {
  return collective == Collective::allreduce_low_latency || collective == Collective::allreduce_low_latency_two_shot ||
         collective == Collective::reduce_scatter_low_latency;
}

// A workspace serves one Collective, for arrays of up to `max_bytes`. After a fault on any rank the ranks are out of
// step, and all must zero it before its next call.
struct CollectiveWorkspace {
  Collective collective = Collective::allreduce_one_shot;
  std::int64_t max_bytes = 0;
  Peers peers;  // of collective_workspace_bytes()
};
std::int64_t collective_workspace_bytes(Collective collective, std::int64_t max_bytes, int ranks);

// A workspace starts with a 64-bit word that counts calls, in steps of this.
constexpr std::uint64_t kTicksPerCall = 1024;

struct CollectiveArgs {
  DType type = DType::bf16;     // bf16, fp16 or fp32
  std::int64_t elements = 0;    // of the whole array
  const void* input = nullptr;  // the whole array; for all_gather, this rank's slice
  void* output = nullptr;       // the whole array; for a reduce-scatter, this rank's slice. Apart from the input.
  const void* bias = nullptr;   // optional: the whole array, the same on all ranks

  // Set where `input` lies in this symmetric allocation, at the same offset on all ranks; peers then read it in place.
  // It may be overwritten as soon as the call has ended on this rank.
  const Peers* symmetric_input = nullptr;

  // Reduce-scatter and all-gather: the array is dealt to the ranks in turn, in runs of this many elements; 0 means one
  // run each. With one run each, the array may end early: a reduce-scatter then pads with zeros.
  std::int64_t run_elements = 0;

  // As symmetric_input, for `output`. With both, the peers of allreduce_two_shot write their sums straight into it, and
  // a bias must be aligned to 16 bytes.
  const Peers* symmetric_output = nullptr;
};

cudaError_t run_collective(const CollectiveWorkspace& workspace, const CollectiveArgs& args, const Launch& launch);

// data += bias, for a library collective that has no bias of its own.
cudaError_t add_bias(void* data, const void* bias, std::int64_t elements, DType type, const Launch& launch);

}  // namespace moebench::kernels
