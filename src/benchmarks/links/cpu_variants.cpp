#include "benchmarks/links/variants.hpp"

namespace moebench::links {

Variant mpi_variant() {
  const auto prepare = [](LinkProblem& problem) {
    return make_runner([&problem](int set) {
      if (!problem.partner) return;
      problem.device.world().all().swap_with(*problem.partner, problem.sent.data(set), problem.received.data(set),
                                             problem.sent.bytes());
    });
  };
  return {.name = "mpi", .role = Role::baseline, .prepare = prepare_with<LinkProblem>(prepare)};
}

}  // namespace moebench::links
