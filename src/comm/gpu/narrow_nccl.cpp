#include "comm/gpu/narrow_nccl.hpp"

#include <algorithm>
#include <exception>

#include "runtime/watchdog.hpp"

namespace moebench {

int sms_beside_gemm(const Gpu& gpu, bool for_nccl) {
  constexpr int kForNccl = 8;
  constexpr int kForCopies = 2;
  return std::min(for_nccl ? kForNccl : kForCopies, gpu.launch().sms / 4);
}

void end_narrow_nccl(ncclComm_t communicator) {
  const Waiting waiting("ncclCommDestroy");
  (std::uncaught_exceptions() > 0 ? ncclCommAbort : ncclCommDestroy)(communicator);
}

NarrowNccl narrow_nccl(Gpu& gpu, Gpu::Group group) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.cgaClusterSize = 0;
  config.minCTAs = 1;
  config.maxCTAs = std::max(sms_beside_gemm(gpu, true), 1);
  ncclComm_t wide = gpu.nccl(group);
  ncclComm_t narrow = nullptr;
  const Waiting waiting("ncclCommSplit");
  check_nccl(ncclCommSplit(wide, 0, gpu.world().rank(), &narrow, &config), "ncclCommSplit");
  return NarrowNccl(narrow);
}

}  // namespace moebench
