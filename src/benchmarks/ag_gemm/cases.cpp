#include "benchmarks/ag_gemm/cases.hpp"

#include <set>

#include "benchmarks/ag_gemm/overlap.hpp"
#include "benchmarks/ag_gemm/plugin_port.hpp"
#include "benchmarks/ag_gemm/variants.hpp"
#include "harness/shape_flags.hpp"
#include "layer/baselines.hpp"
#include "model/quant.hpp"
#include "support/output_file.hpp"
#include "support/text.hpp"

namespace moebench::ag_gemm {
namespace {

TacticChoice tactics_from(const Request& request) {
  TacticChoice choice{request.arguments.list("--tactic"), request.arguments.has("--autotune")};
  if (choice.autotune && !choice.forced.empty()) throw InputError("give either --tactic or --autotune");
  if (!request.gpu && (choice.autotune || !choice.forced.empty())) {
    throw InputError("--tactic and --autotune choose among GPU kernels, and this run is on the CPU");
  }
  if (std::set(choice.forced.begin(), choice.forced.end()).size() < choice.forced.size()) {
    throw InputError("--tactic names one tactic twice");
  }
  return choice;
}

Fields gemm_case_params(const Request& request, const Layer& layer, const AgGemmShape& shape, const Fields& own) {
  Fields params = layer_params(layer, {{"tokens", shape.tokens}, {"experts", shape.experts}, {"top_k", shape.top_k}});
  params.insert(params.end(), own.begin(), own.end());
  if (request.arguments.has("--shard-of")) params.emplace_back("shard_of", std::int64_t{shape.shards});
  if (shape.routing.name != "uniform") params.emplace_back("routing", shape.routing.name);
  return params;
}

std::vector<AgGemmWork> work_of_ranks(const Request& request, const AgGemmShape& shape, const RoutingSummary& routed) {
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  std::vector<AgGemmWork> work;
  for (int rank = 0; rank < shape.ranks; ++rank) {
    double node_tokens = 0;
    double node_ranks = 0;
    for (int other = 0; other < shape.ranks; ++other) {
      if (request.node_of_rank[other] != request.node_of_rank[rank]) continue;
      node_tokens += real(shape.held_tokens(other));
      ++node_ranks;
    }
    work.push_back({real(shape.tokens), real(routed.pairs), real(routed.active_experts), real(shape.k),
                    real(shape.columns(rank)),
                    real(shape.gathers() ? shape.tokens - shape.token_split().count(rank) : 0),
                    (real(shape.tokens) - node_tokens) / node_ranks, shape.format});
  }
  return work;
}

std::string dump_prefix(const Request& request, const AgGemmShape& shape) {
  const std::optional<std::string> folder = request.arguments.text("--dump");
  if (!folder) return {};
  if (folder->empty()) throw InputError("--dump needs a folder");
  std::string prefix =
      fmt::format("{}/ag-gemm-t{}-n{}-k{}-e{}x{}-{}-{}", *folder, shape.tokens, shape.n, shape.k, shape.experts,
                  shape.top_k, dtype_name(shape.type), shape.order == kernels::WeightOrder::nk ? "nk" : "kn");
  if (shape.format.quantized()) prefix += "-" + quant_name(shape.format);
  check_writable(prefix + "-rank0-found.npy");
  return prefix;
}

}  // namespace

Case gemm_case(const Request& request, const Layer& layer, const AgGemmShape& shape, const RoutingSummary& routed) {
  const TacticChoice tactics = tactics_from(request);
  const std::vector<AgGemmWork> work = work_of_ranks(request, shape, routed);
  Case result{.op = "ag_gemm"};
  result.params = gemm_case_params(request, layer, shape,
                                   {{"hidden", shape.k},
                                    {"columns", shape.n},
                                    {"dtype", dtype_name(shape.type)},
                                    {"weights", std::string(shape.order == kernels::WeightOrder::nk ? "nk" : "kn")}});
  add_quant_param(shape.format, result.params);
  if (tactics.autotune) result.params.emplace_back("autotune", true);
  if (tactics.forced.size() == 1) result.params.emplace_back("tactic", tactics.forced.front());
  result.details = routing_details(shape.routing, routed);
  if (shape.ue8m0) result.details.emplace_back("ue8m0_scales", true);
  add_assumed(layer, result.details);
  for (const AgGemmWork& own : work) result.costs.push_back(ag_gemm_cost(own));
  result.set_bytes = AgGemmProblem::set_bytes(shape);
  result.fixed_bytes = AgGemmProblem::fixed_bytes(shape);
  if (shape.n < shape.shards)
    result.skip = fmt::format("N = {} leaves some of {} ranks no column", shape.n, shape.shards);
  result.make_problem = [shape, prefix = dump_prefix(request, shape)](Device& device, int sets) {
    return std::make_unique<AgGemmProblem>(device, shape, sets, prefix);
  };
  result.port = plugin_port(shape);
  if (!request.gpu) result.variants = cpu_ag_gemm_variants(shape);
#if MOEBENCH_HAS_CUDA
  const int nodes = count_nodes(request.node_of_rank);
  if (request.gpu) result.variants = gpu_ag_gemm_variants(shape, nodes, tactics);
#endif
  if (shape.host_link) use_host_link(request, result);
  result.annotate = [form = overlap_form(request, shape, work)](std::vector<Record>& records, const Hardware& hardware,
                                                                const Placement& placement) {
    annotate_overlap(records, form, hardware, placement);
    keep_from_standing_alone(records, kExpandingVariant);
  };
  return result;
}

Case pair_sort_case(const Request& request, const Layer& layer, const AgGemmShape& shape,
                    const RoutingSummary& routed) {
  Case result{.op = "sort", .params = gemm_case_params(request, layer, shape, {})};
  result.details = routing_details(shape.routing, routed);
  add_assumed(layer, result.details);
  result.costs.assign(shape.ranks, pair_sort_cost(static_cast<double>(shape.pairs())));
  result.set_bytes = SortedPairs::bytes(shape) + static_cast<double>(shape.pairs() * size_of(DType::int32));
  result.make_problem = [shape](Device& device, int sets) {
    return std::make_unique<PairSortProblem>(device, shape, sets);
  };
  if (!request.gpu) result.variants = cpu_pair_sort_variants();
#if MOEBENCH_HAS_CUDA
  if (request.gpu) result.variants = gpu_pair_sort_variants();
#endif
  return result;
}

}  // namespace moebench::ag_gemm
