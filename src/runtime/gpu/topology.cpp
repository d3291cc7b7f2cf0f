#include "runtime/gpu/topology.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/gpu/cuda.hpp"
#include "runtime/gpu/nvml.hpp"
#include "runtime/gpu_mapping.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

std::vector<cudaDeviceProp> visible_gpus() {
  int count = 0;
  check_cuda(cudaGetDeviceCount(&count), "starting CUDA");
  std::vector<cudaDeviceProp> gpus(count);
  for (int i = 0; i < count; ++i) check_cuda(cudaGetDeviceProperties(&gpus[i], i), "cudaGetDeviceProperties");
  return gpus;
}

int choose_among(const std::vector<cudaDeviceProp>& gpus, const Communicator& host) {
  std::string view;
  for (const cudaDeviceProp& gpu : gpus) view += uuid_text(gpu.uuid);
  return choose_gpu(host.all_gather(view), host.rank(), static_cast<int>(gpus.size()));
}

int device_attribute(cudaDeviceAttr attribute, int ordinal) {
  int value = 0;
  check_cuda(cudaDeviceGetAttribute(&value, attribute, ordinal), "cudaDeviceGetAttribute");
  return value;
}

void start_gpu(const cudaDeviceProp& gpu, GpuTopology& topology) {
  if (gpu.major < 8) throw RunError("{} is sm_{}{}; moebench needs sm_80 or later", gpu.name, gpu.major, gpu.minor);
  check_cuda(cudaSetDevice(topology.ordinal), "cudaSetDevice");
  topology.uuid = uuid_text(gpu.uuid);
  topology.l2_bytes = gpu.l2CacheSize;
  topology.mps = device_attribute(cudaDevAttrMpsEnabled, topology.ordinal) != 0;
  topology.attributes = {.name = gpu.name,
                         .compute_major = gpu.major,
                         .compute_minor = gpu.minor,
                         .sms = gpu.multiProcessorCount,
                         .sm_clock_mhz = device_attribute(cudaDevAttrClockRate, topology.ordinal) / 1e3,
                         .memory_clock_mhz = device_attribute(cudaDevAttrMemoryClockRate, topology.ordinal) / 1e3,
                         .memory_bus_bits = gpu.memoryBusWidth,
                         .memory_bytes = static_cast<double>(gpu.totalGlobalMem)};
  nvml::read_links(topology.uuid, topology.attributes);
}

// A RunError on any rank becomes the same one on all.
template <typename Step>
void on_all_ranks(const World& world, Step step) {
  std::string failure;
  try {
    step();
  } catch (const RunError& error) {
    failure = error.what();
  }
  failure = world.all().first_message(failure);
  if (!failure.empty()) throw RunError("cannot use a GPU: {}", failure);
}

bool has_nvlink_to_its_node(const World& world, const GpuTopology& topology) {
  const std::vector<std::string> uuids = world.node().all_gather(topology.uuid);
  return topology.attributes.nvlink_gbps > 0 && std::none_of(uuids.begin(), uuids.end(), [&](const std::string& other) {
           return nvml::lack_nvlink_between(topology.uuid, other);
         });
}

double mps_visible_percent(bool mps) {
  const char* text = std::getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
  return mps && text != nullptr ? std::clamp(parse_number(text).value_or(100), 1.0, 100.0) : 100;
}

}  // namespace

bool nvidia_driver_present() {
  if (access("/proc/driver/nvidia", F_OK) == 0 || access("/dev/nvidiactl", F_OK) == 0) return true;
  // WSL has no such files. The toolkit's stub library is no driver, and has no version.
  int version = 0;
  return cudaDriverGetVersion(&version) == cudaSuccess && version > 0 && access("/dev/dxg", F_OK) == 0;
}

std::string fabric_of_gpu(const Communicator& host) {
  std::vector<cudaDeviceProp> gpus;
  try {
    gpus = visible_gpus();
  } catch (const RunError&) {  // NOLINT(bugprone-empty-catch): claim_gpu reports it, on all ranks
  }
  if (host.any(gpus.empty())) return "";
  return nvml::fabric(uuid_text(gpus.at(choose_among(gpus, host)).uuid));
}

GpuTopology claim_gpu(const World& world) {
  std::vector<cudaDeviceProp> gpus;
  on_all_ranks(world, [&] { gpus = visible_gpus(); });

  GpuTopology topology;
  topology.ordinal = choose_among(gpus, world.host());
  on_all_ranks(world, [&] { start_gpu(gpus.at(topology.ordinal), topology); });

  const Communicator& all = world.all();
  const std::vector<int> numbers = number_gpus(all.all_gather(topology.uuid));
  topology.placement = {numbers, world.node_of_rank(), !all.any(!has_nvlink_to_its_node(world, topology))};
  topology.l2_bytes = all.max(topology.l2_bytes);  // it sets the number of calls, on which ranks must agree
  topology.sharers = static_cast<int>(std::count(numbers.begin(), numbers.end(), numbers[world.rank()]));
  topology.shared = all.any(topology.sharers > 1);
  topology.sms = static_cast<int>(
      all.min(share_of_sms(topology.attributes.sms, topology.sharers, mps_visible_percent(topology.mps))));
  topology.mps = !all.any(topology.sharers > 1 && !topology.mps);
  return topology;
}

}  // namespace moebench
