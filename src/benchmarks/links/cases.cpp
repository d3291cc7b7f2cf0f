#include "benchmarks/links/cases.hpp"

#include "benchmarks/links/variants.hpp"

namespace moebench::links {
namespace {

// The job's transport and limit are those of all its ranks: without a switch, a pair has only its own links.
void describe_pair(std::vector<Record>& records, const LinkShape& shape, const Cost& cost, const Hardware& hardware,
                   const Placement& placement) {
  const bool one_gpu = placement.gpu[shape.rank] == placement.gpu[shape.peer];
  const bool one_node = placement.node[shape.rank] == placement.node[shape.peer];
  const SpeedOfLight limit =
      speed_of_light({cost, cost}, hardware, {{0, one_gpu ? 0 : 1}, {0, one_node ? 0 : 1}, placement.nvlink});
  for (Record& record : records) {
    record.sol_us = (one_gpu || limit.bound == "hbm" ? 1 : 2) * limit.us;  // a link's two directions take turns
    record.bound = limit.bound;
    if (record.transport == "network" && one_node) record.transport = placement.nvlink ? "nvlink" : "pcie";
  }
}

}  // namespace

Case link_case(const Request& request, const LinkShape& shape) {
  const auto bytes = static_cast<double>(shape.bytes);
  const bool between_nodes = request.node_of_rank[shape.rank] != request.node_of_rank[shape.peer];
  const Cost cost{.hbm_bytes = 2 * bytes, .wire_bytes = bytes, .network_bytes = between_nodes ? bytes : 0};
  Case made{.op = "link",
            .params = {{"bytes", shape.bytes}, {"rank", std::int64_t{shape.rank}}, {"peer", std::int64_t{shape.peer}}},
            .details = {{"between_nodes", between_nodes}},
            .costs = std::vector<Cost>(request.ranks()),
            .logical_bytes = 2 * bytes,
            .set_bytes = 2 * bytes};
  made.costs[shape.rank] = made.costs[shape.peer] = cost;
  made.make_problem = [shape](Device& device, int sets) { return std::make_unique<LinkProblem>(device, shape, sets); };
  made.variants = {mpi_variant()};
#if MOEBENCH_HAS_CUDA
  if (request.gpu) made.variants = {nccl_variant()};
#endif
  made.annotate = [shape, cost](std::vector<Record>& records, const Hardware& hardware, const Placement& placement) {
    describe_pair(records, shape, cost, hardware, placement);
  };
  return made;
}

}  // namespace moebench::links
