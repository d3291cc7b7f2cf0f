#include "benchmarks/gemm_rs/cases.hpp"

#include "benchmarks/gemm_rs/plugin_port.hpp"
#include "benchmarks/gemm_rs/variants.hpp"
#include "cost/reduction.hpp"
#include "harness/shape_flags.hpp"
#include "layer/baselines.hpp"
#include "layer/workload_params.hpp"

namespace moebench::gemm_rs {
namespace {

OverlapForm overlap_form(const Request& request, const GemmRsShape& shape, const std::vector<std::int32_t>& choices) {
  const LayerWorkload& workload = shape.workload;
  const BandedRows output = shape.output();
  const std::vector<RankLoad> loads =
      count_loads(workload.layer, Parallel::tp, choices, std::vector<int>(workload.parts));
  const Cost sum = reduction_cost(Reduction::reduce_scatter, static_cast<double>(2 * output.rows * output.columns),
                                  output.ranks, count_nodes(request.node_of_rank));
  OverlapForm form{kScatterVariant, kSequentialVariant, false, shape.host_link};
  for (int rank = 0; rank < request.ranks(); ++rank) {
    form.gemm_costs.push_back(
        second_half_cost(workload.layer, loads[rank].work, static_cast<double>(output.rows_of(rank))));
    form.link_costs.push_back({.wire_bytes = sum.wire_bytes, .network_bytes = sum.network_bytes});
  }
  for (int band = 0; band < output.bands(); ++band) {
    form.gemm_shares.push_back(static_cast<double>(output.width(band)) / static_cast<double>(output.columns));
  }
  form.link_shares = form.gemm_shares;
  return form;
}

}  // namespace

Case gemm_rs_case(const Request& request, const GemmRsShape& shape) {
  const LayerWorkload& workload = shape.workload;
  const std::vector<std::int32_t> choices = draw_choices(workload, workload.seed);
  Case made{.op = "gemm_rs",
            .params = workload_params(workload),
            .details = routing_details(workload.routing, summarize_routing(choices, workload.layer.experts))};
  std::erase_if(made.params, [](const auto& param) { return param.first == "parallel"; });
  if (request.arguments.has("--band")) made.params.emplace_back("band", shape.band);
  if (workload.layer.ue8m0_scales) made.details.emplace_back("ue8m0_scales", true);
  add_assumed(workload.layer, made.details);

  const OverlapForm form = overlap_form(request, shape, choices);
  made.costs = form.gemm_costs;
  for (Cost& cost : made.costs) {
    cost.wire_bytes = form.link_costs.front().wire_bytes;
    cost.network_bytes = form.link_costs.front().network_bytes;
  }
  made.set_bytes = GemmRsProblem::set_bytes(shape);
  made.fixed_bytes = GemmRsProblem::fixed_bytes(shape);
  made.skip = why_impossible(workload);
  made.make_problem = [shape](Device& device, int sets) {
    return std::make_unique<GemmRsProblem>(device, shape, sets);
  };
  if (!request.gpu) made.variants = cpu_gemm_rs_variants();
#if MOEBENCH_HAS_CUDA
  if (request.gpu) made.variants = gpu_gemm_rs_variants(shape, count_nodes(request.node_of_rank));
#endif
  made.port = plugin_port(shape);
  if (shape.host_link) use_host_link(request, made);
  made.annotate = [form](std::vector<Record>& records, const Hardware& hardware, const Placement& placement) {
    annotate_overlap(records, form, hardware, placement);
    keep_from_standing_alone(records, kExpandingVariant);
  };
  return made;
}

}  // namespace moebench::gemm_rs
