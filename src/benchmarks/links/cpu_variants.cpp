#include "benchmarks/links/variants.hpp"

namespace moebench::links {

Variant mpi_variant() {
  const auto prepare = [](LinkProblem& problem) {
    return make_runner([&problem](int set) {
      if (!problem.partner) return;
      const std::int64_t bytes = problem.sent.bytes();
      for (const bool sends : problem.turns()) {
        problem.device.world().all().swap_with(*problem.partner, problem.sent.data(set), sends ? bytes : 0,
                                               problem.received.data(set), sends ? 0 : bytes);
      }
    });
  };
  return {.name = "mpi", .role = Role::baseline, .prepare = prepare_with<LinkProblem>(prepare)};
}

}  // namespace moebench::links
