#include "benchmarks/links/variants.hpp"
#include "runtime/gpu/gpu.hpp"
#include "runtime/watchdog.hpp"

namespace moebench::links {
namespace {

void enqueue_round_trip(const LinkProblem& problem, ncclComm_t nccl, int set) {
  if (!problem.partner) return;
  const int partner = *problem.partner;
  const auto bytes = static_cast<std::size_t>(problem.sent.bytes());
  cudaStream_t stream = Gpu::of(problem.device).stream();
  for (const bool sends : problem.turns()) {
    if (sends) {
      check_nccl(ncclSend(problem.sent.data(set), bytes, ncclUint8, partner, nccl, stream), "ncclSend");
    } else {
      check_nccl(ncclRecv(problem.received.data(set), bytes, ncclUint8, partner, nccl, stream), "ncclRecv");
    }
  }
}

// NCCL connects two ranks at their first message, which is sent here so that it lies outside any capture.
std::unique_ptr<Runner> prepare_nccl(LinkProblem& problem) {
  ncclComm_t nccl = Gpu::of(problem.device).nccl();
  const Waiting waiting("NCCL's first message between two ranks");
  enqueue_round_trip(problem, nccl, 0);
  problem.device.synchronize();
  return make_runner([&problem, nccl](int set) { enqueue_round_trip(problem, nccl, set); });
}

}  // namespace

Variant nccl_variant() {
  return {
      .name = "nccl", .role = Role::baseline, .prepare = prepare_with<LinkProblem>(prepare_nccl), .uses_nccl = true};
}

}  // namespace moebench::links
