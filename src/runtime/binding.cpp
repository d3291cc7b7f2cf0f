#include "runtime/binding.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <fstream>
#include <set>
#include <string>

namespace moebench {
namespace {

// The same text for all hardware threads of a core.
std::string core_of(int cpu) {
  std::string siblings = std::to_string(cpu);
  std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >> siblings;
  return siblings;
}

}  // namespace

bool bound_to_one_core() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return false;
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE && cores.size() < 2; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cores.insert(core_of(cpu));
  }
  return cores.size() == 1 && CPU_COUNT(&allowed) < sysconf(_SC_NPROCESSORS_ONLN);
}

}  // namespace moebench
