// The C API's layer and grouped GEMM.
#include "kernels/c_api/router.hpp"
#include "kernels/c_api/weights.hpp"
#include "kernels/common/detail/driver.hpp"
#include "kernels/moe/moe_layer.hpp"

namespace moebench::c_api {
namespace {

kernels::MoeShape layer_shape(const mbk_layer_args& args) {
  const kernels::GemmShape first = shape_of(args.first, args.activation);
  const kernels::GemmShape second = shape_of(args.second);
  require(first.activation != kernels::GemmActivation::none, "a layer needs an activation");
  require(!second.gated(), "the second weights must be ungated");
  require(first.format == second.format, "the first and the second weights must have one format");
  in_range("second.experts", second.experts, first.experts, first.experts);
  in_range("second.n", second.n, first.k, first.k);
  in_range("second.k", second.k, first.n, first.n);
  const int top_k = in_range("top_k", args.top_k, 1, kMostChoices);
  return {.tokens = in_range("tokens", args.tokens, 0, kMostRows / top_k),
          .hidden = first.k,
          .intermediate = first.n,
          .experts = first.experts,
          .top_k = top_k,
          .activation = first.activation,
          .format = first.format,
          .glu = first.glu};
}

// But for the tactics.
kernels::MoeArgs layer_args(const mbk_layer_args& args, const kernels::MoeShape& shape) {
  check_data(args.first, shape.format);
  check_data(args.second, shape.format);
  require_data("x", args.x, 2);
  require_data("y", args.y, 2);
  return {.type = dtype_16_bit(args.dtype),
          .shape = shape,
          .x = args.x,
          .first_weights = args.first.values,
          .second_weights = args.second.values,
          .y = args.y,
          .weights_scale_input = args.weights_scale_input != 0,
          .workspace = workspace_of(args.workspace, kernels::moe_workspace(shape).bytes),
          .first_scales = args.first.scales,
          .second_scales = args.second.scales,
          .x_scaling = input_scaling(args.first),
          .intermediate_scaling = input_scaling(args.second),
          .first_bias = args.first.bias,
          .second_bias = args.second.bias,
          .addend = args.addend};
}

kernels::RouteArgs router_of(const mbk_layer_args& args, const kernels::MoeShape& shape) {
  const kernels::RouteArgs router = route_args(*args.router);
  require(args.ids == nullptr && args.weights == nullptr, "a layer with a router takes no ids or weights");
  in_range("the router's number of tokens", router.tokens, shape.tokens, shape.tokens);
  in_range("the router's top_k + shared_experts", router.choices(), shape.top_k, shape.top_k);
  in_range("the router's experts + shared_experts", router.experts + router.shared_experts, shape.experts,
           shape.experts);
  return router;
}

// Such a stream has only some of the device's multiprocessors.
bool in_green_context(cudaStream_t stream) {
  constexpr unsigned kFirstVersion = 12040;
  static auto* const query = kernels::driver_function<int(cudaStream_t, void**)>("cuStreamGetGreenCtx", kFirstVersion);
  void* context = nullptr;
  return query != nullptr && query(stream, &context) == 0 && context != nullptr;
}

cudaError_t run_layer(const mbk_layer_args& args, void* stream) {
  const kernels::MoeShape shape = layer_shape(args);
  if (shape.tokens == 0) return cudaSuccess;
  kernels::MoeArgs layer = layer_args(args, shape);
  const int pairs = shape.tokens * shape.top_k;
  const int expected = args.expected_pairs == 0 ? pairs : in_range("expected_pairs", args.expected_pairs, 0, pairs);
  const bool routes = args.router != nullptr;
  const kernels::RouteArgs router = routes ? router_of(args, shape) : kernels::RouteArgs{};
  require(routes || (args.ids != nullptr && args.weights != nullptr), "a layer needs a router, or ids and weights");

  const kernels::Launch launch = launch_on(stream);
  layer.tactics = {tactic_for(args.first, shape.first_gemm(), expected, launch),
                   tactic_for(args.second, shape.second_gemm(), expected, launch),
                   !names_tactic(args.first) && !names_tactic(args.second) && kernels::suits_gemv(shape, expected),
                   !names_tactic(args.second) && kernels::suits_summing(shape, expected, launch) &&
                       !in_green_context(launch.stream)};
  return routes ? kernels::moe_layer(router, layer, launch)
                : kernels::moe_experts({args.ids, args.weights}, layer, launch);
}

cudaError_t run_gemm(const mbk_gemm_args& args, void* stream) {
  kernels::GemmShape shape = shape_of(args.weights, args.activation);
  const int top_k = in_range("top_k", args.top_k, 1, kMostChoices);
  const int rows = in_range("rows", args.rows, 0, kMostRows / top_k);
  if (rows == 0) return cudaSuccess;
  shape.rows = rows * top_k;
  const bool fp8 = shape.format.fp8();
  const bool sorted = args.sorted_pairs == nullptr;
  require(!sorted || top_k == 1, "a top_k above 1 needs sorted_pairs");
  check_data(args.weights, shape.format);
  require_data("a", args.a, 2);
  require_data("offsets", args.offsets);
  require_data("c", args.c, 2);
  if (fp8) require_data("cast_rows", args.cast_rows, 16);
  const kernels::GroupedGemmArgs gemm{
      .type = dtype_16_bit(args.dtype),
      .shape = shape,
      .a = fp8 ? args.cast_rows : args.a,
      .weights = args.weights.values,
      .c = args.c,
      .offsets = args.offsets,
      .sorted_pairs = args.sorted_pairs,
      .top_k = top_k,
      .a_rows = sorted ? kernels::RowOf::sorted : kernels::RowOf::token,
      .c_rows = sorted ? kernels::RowOf::sorted : kernels::RowOf::pair,
      .workspace = workspace_of(args.workspace, kernels::grouped_gemm_workspace_bytes()),
      .weight_scales = args.weights.scales,
      .bias = args.weights.bias};

  const kernels::Launch launch = launch_on(stream);
  const kernels::ExpertTactic tactic = tactic_for(args.weights, shape, shape.rows, launch);
  if (fp8) {
    const kernels::QuantizeArgs cast{.type = gemm.type,
                                     .row = shape.a_row(),
                                     .scaling = input_scaling(args.weights),
                                     .rows = rows,
                                     .input = args.a,
                                     .input_pitch = 2 * shape.k,
                                     .output = args.cast_rows,
                                     .output_pitch = shape.a_row().bytes()};
    if (const cudaError_t error = kernels::quantize(cast, launch); error != cudaSuccess) return error;
  }
  return kernels::expert_gemm(gemm, tactic, false, launch);
}

}  // namespace
}  // namespace moebench::c_api

using namespace moebench;
using namespace moebench::c_api;

mbk_status mbk_layer(const mbk_layer_args* args, void* stream) {
  return guarded(args, [&](const mbk_layer_args& given) { return run_layer(given, stream); });
}

mbk_status mbk_layer_workspace_bytes(const mbk_layer_args* args, int64_t* bytes) {
  return measured(args, bytes,
                  [](const mbk_layer_args& given) { return kernels::moe_workspace(layer_shape(given)).bytes; });
}

mbk_status mbk_grouped_gemm(const mbk_gemm_args* args, void* stream) {
  return guarded(args, [&](const mbk_gemm_args& given) { return run_gemm(given, stream); });
}

mbk_status mbk_gemm_workspace_bytes(const mbk_gemm_args* args, int64_t* bytes) {
  return measured(args, bytes, [](const mbk_gemm_args& /*given*/) { return kernels::grouped_gemm_workspace_bytes(); });
}
