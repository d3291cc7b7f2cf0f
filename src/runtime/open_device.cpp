#include "runtime/open_device.hpp"

#include <cstdlib>

#include "runtime/cpu.hpp"

#if MOEBENCH_HAS_CUDA
#include "runtime/gpu/cublas_api.hpp"
#include "runtime/gpu/gpu.hpp"
#include "runtime/gpu/nccl_api.hpp"
#endif

namespace moebench {
namespace {

// Returns why they cannot be loaded, or "". No library is left to be loaded while kernels wait or calls are timed.
std::string load_gpu_libraries() {
#if MOEBENCH_HAS_CUDA
  try {
    nccl_library();
    cublas_library();
  } catch (const RunError& error) {
    return error.what();
  }
#endif
  return "";
}

}  // namespace

std::string why_no_gpu() {
#if MOEBENCH_HAS_CUDA
  return nvidia_driver_present() ? "" : "no NVIDIA driver is installed";
#else
  return "this moebench was built without CUDA";
#endif
}

std::string find_usable_fabric([[maybe_unused]] const Communicator& host) {
#if MOEBENCH_HAS_CUDA
  const char* across_hosts = std::getenv("NCCL_MNNVL_ENABLE");
  const bool usable = (across_hosts == nullptr || std::string(across_hosts) != "0") && why_no_gpu().empty() &&
                      load_gpu_libraries().empty() && NcclWindow::why_no_peer_pointers().empty();
  if (!host.any(!usable)) return fabric_of_gpu(host);
#endif
  return "";
}

std::unique_ptr<Device> open_device(const World& world, bool gpu) {
  if (!gpu) return std::make_unique<Cpu>(world);
  const std::string obstacle = world.all().first_message(why_no_gpu().empty() ? load_gpu_libraries() : why_no_gpu());
#if MOEBENCH_HAS_CUDA
  if (obstacle.empty()) return std::make_unique<Gpu>(world);
#endif
  throw RunError("cannot use a GPU: {}", obstacle);
}

}  // namespace moebench
