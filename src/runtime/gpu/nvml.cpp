#include "runtime/gpu/nvml.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <vector>

#include "support/text.hpp"

namespace moebench::nvml {
namespace {

// nvml.h is not part of every toolkit. Each function used here takes integers and pointers, and returns 0 on success.
template <typename... Arguments>
bool call(const char* name, Arguments... arguments) {
  static void* const library = [] {
    void* handle = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    const auto start = reinterpret_cast<int (*)()>(handle == nullptr ? nullptr : dlsym(handle, "nvmlInit_v2"));
    return start != nullptr && start() == 0 ? handle : nullptr;
  }();
  const auto function = reinterpret_cast<int (*)(Arguments...)>(library == nullptr ? nullptr : dlsym(library, name));
  return function != nullptr && function(arguments...) == 0;
}

void* device_with(const std::string& uuid) {
  void* device = nullptr;
  return call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device) ? device : nullptr;
}

}  // namespace

std::string driver_version() {
  std::array<char, 96> text{};
  call("nvmlSystemGetDriverVersion", text.data(), static_cast<unsigned>(text.size()));
  return text.data();
}

void read_links(const std::string& uuid, GpuAttributes& gpu) {
  void* device = device_with(uuid);
  if (device == nullptr) return;
  constexpr unsigned kMostLinks = 18;
  const double gbps_per_link = gpu.compute_major >= 10 ? 50 : 25;  // each way; doubled with Blackwell
  for (unsigned link = 0; link < kMostLinks; ++link) {
    int active = 0;
    if (call("nvmlDeviceGetNvLinkState", device, link, &active) && active != 0) gpu.nvlink_gbps += gbps_per_link;
  }
  constexpr std::array kGbpsPerLane{0.0, 0.25, 0.5, 0.985, 1.969, 3.938, 7.563};  // by PCIe generation
  unsigned generation = 0;
  unsigned lanes = 0;
  if (call("nvmlDeviceGetMaxPcieLinkGeneration", device, &generation) &&
      call("nvmlDeviceGetMaxPcieLinkWidth", device, &lanes) && generation < kGbpsPerLane.size()) {
    gpu.pcie_gbps = kGbpsPerLane[generation] * lanes;
  }
}

bool lack_nvlink_between(const std::string& uuid, const std::string& other_uuid) {
  constexpr int kNvlinkCapability = 2;
  void* device = device_with(uuid);
  void* other = device_with(other_uuid);
  int status = 0;
  return device != nullptr && other != nullptr && device != other &&
         call("nvmlDeviceGetP2PStatus", device, other, kNvlinkCapability, &status) && status != 0;
}

std::string fabric(const std::string& uuid) {
  struct Info {  // version 2 of nvmlGpuFabricInfo
    unsigned version = sizeof(Info) | 2U << 24U;
    std::array<unsigned char, 16> cluster{};
    int status = 0;
    unsigned clique = 0;
    unsigned char state = 0;
    unsigned health = 0;
  } info;
  static_assert(sizeof(Info) == 36);
  constexpr unsigned char kRegistered = 3;
  void* device = device_with(uuid);
  if (device == nullptr || !call("nvmlDeviceGetGpuFabricInfoV", device, &info)) return {};
  // The switches inside a single host register its GPUs too, with a cluster of zeros.
  if (info.state != kRegistered || info.status != 0 || info.cluster == Info().cluster) return {};
  std::string name;
  for (const unsigned char byte : info.cluster) name += fmt::format("{:02x}", byte);
  return fmt::format("{}.{}", name, info.clique);
}

std::string throttling(const std::string& uuid) {
  constexpr std::uint64_t kPowerCapOrBrake = 0x04 | 0x80;
  constexpr std::uint64_t kThermal = 0x20 | 0x40;
  constexpr std::uint64_t kHardwareSlowdown = 0x08;
  void* device = device_with(uuid);
  std::uint64_t reasons = 0;
  if (device == nullptr || !call("nvmlDeviceGetCurrentClocksThrottleReasons", device, &reasons)) return {};
  std::vector<std::string> causes;
  if ((reasons & kPowerCapOrBrake) != 0) causes.emplace_back("power");
  if ((reasons & kThermal) != 0) causes.emplace_back("temperature");
  if ((reasons & kHardwareSlowdown) != 0) causes.emplace_back("hardware");
  return join(causes, "+");
}

}  // namespace moebench::nvml
