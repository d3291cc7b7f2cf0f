#include "benchmarks/gather_scatter/cases.hpp"

#include <algorithm>

#include "benchmarks/gather_scatter/plugin_port.hpp"
#include "benchmarks/gather_scatter/variants.hpp"
#include "harness/shape_flags.hpp"
#include "support/text.hpp"

namespace moebench::gather_scatter {
namespace {

// Options appear only where they are set, so the ids of plain cases stay short.
Fields params_of(const Shape& shape) {
  Fields params = layer_params(shape.layer, {{"tokens", shape.tokens},
                                             {"hidden", shape.layer.hidden},
                                             {"experts", shape.layer.experts},
                                             {"top_k", shape.layer.top_k},
                                             {"dtype", dtype_name(shape.type)}});
  if (shape.routing.kind != Routing::Kind::uniform) params.emplace_back("routing", shape.routing.name);
  if (shape.indexed_rows != shape.tokens) params.emplace_back("source_rows", shape.indexed_rows);
  if (shape.index_type != DType::int32) params.emplace_back("index_type", dtype_name(shape.index_type));
  if (shape.collisions != Collisions::none) {
    params.emplace_back("collisions", collision_names()[static_cast<int>(shape.collisions)]);
  }
  if (shape.valid_rows) params.emplace_back("valid_rows", *shape.valid_rows);
  if (shape.scale_bound) params.emplace_back("scale_bound", *shape.scale_bound);
  if (shape.missing > 0) params.emplace_back("missing", shape.missing);
  if (shape.misalign > 0) params.emplace_back("misalign", std::int64_t{shape.misalign});
  return params;
}

}  // namespace

std::vector<std::string> op_names() {
  return {"gather", "scatter_add", "scatter_add_dense", "gather_scale", "gather_scale_quant"};
}

std::vector<std::string> collision_names() {
  return {"none", "random", "all"};
}

Case make_case(const Shape& shape, const Request& request) {
  Case result{.op = op_names()[static_cast<int>(shape.op)], .params = params_of(shape)};
  Traffic traffic{shape.rows(), std::min(shape.tokens, shape.indexed_rows), shape.layer.hidden};
  if (shape.rows() > kMaxRows) {
    result.skip =
        fmt::format("{} rows (tokens x top-k) are more than the {} that can be verified", shape.rows(), kMaxRows);
  } else {
    const Rows rows = draw_rows(shape, request.seed);
    traffic = traffic_of(shape, rows);
    result.details = routing_details(shape.routing, summarize_routing(rows.experts, shape.layer.experts));
  }
  result.details.emplace_back("rows", traffic.rows);
  result.details.emplace_back("distinct_rows", traffic.distinct_rows);
  add_assumed(shape.layer, result.details);
  result.costs.assign(request.ranks(), cost(shape.op, traffic));
  result.set_bytes = RowsProblem::set_bytes(shape);
  result.in_place = is_scatter(shape.op);
  result.make_problem = [shape, seed = request.seed](Device& device, int sets) {
    return std::make_unique<RowsProblem>(device, shape, sets, seed);
  };
  result.port = plugin_port();
  result.variants = {cpu_variant()};
#if MOEBENCH_HAS_CUDA
  if (request.gpu) result.variants = gpu_variants();
#endif
  result.variants.push_back(copy_ceiling(result.costs[0].hbm_bytes));
  return result;
}

}  // namespace moebench::gather_scatter
