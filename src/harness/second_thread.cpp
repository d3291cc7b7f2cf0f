#include "harness/second_thread.hpp"

#include <algorithm>
#include <set>

#include "runtime/binding.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

std::vector<std::string> second_threads(const World& world, const std::vector<PlannedCase>& cases, bool gpu) {
  std::set<std::string> threads;
  for (const PlannedCase& planned : cases) {
    // Between nodes our own variants go through NCCL too.
    const bool crosses_nodes =
        gpu && std::ranges::any_of(planned.definition.costs, [](const Cost& cost) { return cost.network_bytes > 0; });
    for (const Variant& variant : planned.definition.variants) {
      if (crosses_nodes || (variant.uses_nccl && world.size() > 1)) threads.insert("NCCL's proxy thread");
      if (variant.second_thread != nullptr) threads.insert(variant.second_thread);
    }
  }
  return {threads.begin(), threads.end()};
}

}  // namespace

std::string warning_of_binding(const World& world, const std::vector<PlannedCase>& cases, bool gpu) {
  const std::vector<int> is_bound = world.all().all_gather(bound_to_one_core() ? 1 : 0);
  std::vector<int> bound;
  for (int rank = 0; rank < world.size(); ++rank) {
    if (is_bound[rank] != 0) bound.push_back(rank);
  }
  const std::vector<std::string> threads = second_threads(world, cases, gpu);
  if (bound.empty() || threads.empty()) return "";
  return fmt::format(
      "{} {} bound to one core, which {} must share with a thread that spins, so times may be too long. Launch with "
      "mpirun --bind-to none (or numa), or srun --cpus-per-task 4",
      ranks_text(bound), bound.size() == 1 ? "is" : "are each", join(threads, " and "));
}

}  // namespace moebench
