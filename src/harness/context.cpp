#include "harness/context.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "runtime/mpi_library.hpp"

namespace moebench {
namespace {

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts);
  return text.data();
}

// Result files get published, so they never hold the rest of the environment. A private MPS daemon's folders are
// new in each run, and no setting to compare.
Fields library_settings() {
  Fields settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos || !(text.starts_with("NCCL_") || text.starts_with("CUDA_"))) continue;
    if (text.starts_with("CUDA_MPS_PIPE_DIRECTORY=") || text.starts_with("CUDA_MPS_LOG_DIRECTORY=")) continue;
    settings.emplace_back(text.substr(0, equals), text.substr(equals + 1));
  }
  std::sort(settings.begin(), settings.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  return settings;
}

Fields ceilings_of(const Hardware& hardware) {
  if (hardware.name.empty()) return {};
  Fields ceilings{{"name", hardware.name},
                  {"source", hardware.source},
                  {"tensor_tflops", hardware.tensor_tflops},
                  {"fp8_tflops", hardware.fp8_tflops},
                  {"hbm_gbps", hardware.hbm_gbps},
                  {"nvlink_gbps", hardware.nvlink_gbps},
                  {"pcie_gbps", hardware.pcie_gbps},
                  {"network_gbps", hardware.network_gbps}};
  if (hardware.c2c_gbps > 0) ceilings.emplace_back("c2c_gbps", hardware.c2c_gbps);
  return ceilings;
}

}  // namespace

std::vector<RankSite> sites_of_ranks(const Device& device) {
  const Communicator& ranks = device.world().all();
  std::string product;
  for (const auto& [key, value] : device.facts()) {
    if (key == "gpu") product = value;
  }
  const std::vector<std::string> hosts = ranks.all_gather(MpiLibrary::host_name());
  const std::vector<std::string> products = ranks.all_gather(product);
  const std::vector<std::string> uuids = ranks.all_gather(device.uuid());
  std::vector<RankSite> sites;
  for (int rank = 0; rank < ranks.size(); ++rank) sites.push_back({hosts[rank], products[rank], uuids[rank]});
  return sites;
}

Context describe_run(Fields facts, const World& world, const Device* device, const Hardware& hardware) {
  facts.emplace_back("method_version", std::int64_t{kMethodVersion});
  facts.emplace_back("date", utc_now());
  facts.emplace_back("ranks", std::int64_t{world.size()});
  facts.emplace_back("nodes", std::int64_t{world.nodes()});
  facts.emplace_back("mpi", MpiLibrary::version());
  if (device != nullptr) {
    for (auto& fact : device->facts()) facts.emplace_back(std::move(fact));
    if (!device->caveat().empty()) facts.emplace_back("caveat", device->caveat());
  }
  return {std::move(facts), ceilings_of(hardware), library_settings()};
}

}  // namespace moebench
