#include "kernels/c_api/weights.hpp"

#include <cmath>

#include "kernels/common/format_names.hpp"
#include "kernels/quantize/repack.hpp"
#include "kernels/shuffling/sort_pairs.hpp"

namespace moebench::c_api {
namespace {

using kernels::CheckpointLayout;
using kernels::GemmActivation;

WeightFormat format_named(const char* name) {
  return named<WeightFormat>("format", name, kNamedFormats);
}

kernels::GemmShape packed_shape(const mbk_weights& weights) {
  const kernels::GemmShape shape = shape_of(weights);
  require(shape.format.four_bit(), "only 4-bit formats are repacked");
  return shape;
}

// All rows, until the caller says which.
kernels::CheckpointMatrices checkpoint_of(const mbk_repack_args& args, const WeightFormat& format) {
  kernels::CheckpointMatrices from{
      .layout = named<CheckpointLayout>("layout", args.layout,
                                        {{"fp4", CheckpointLayout::fp4},
                                         {"compressed-tensors", CheckpointLayout::compressed_tensors},
                                         {"gptq", CheckpointLayout::gptq},
                                         {"gptq-v2", CheckpointLayout::gptq_v2},
                                         {"awq", CheckpointLayout::awq}}),
      .rows = static_cast<int>(args.rows),
      .columns = static_cast<int>(args.columns),
      .values = args.values,
      .scales = args.scales,
      .zero_points = args.zero_points,
      .matrix_scales = args.matrix_scales};
  const bool fp4 = format.values == WeightFormat::Values::e2m1;
  require(fp4 == (from.layout == CheckpointLayout::fp4), "the layout fp4 is for mxfp4 and nvfp4, and only for them");
  if (!fp4) from.scale_type = dtype_float("scale_dtype", args.scale_dtype);
  require_data("values", args.values);
  require_data("scales", args.scales, fp4 ? 1 : static_cast<int>(size_of(from.scale_type)));
  if (format.zero_points) require_data("zero_points", args.zero_points);
  if (format.matrix_scale) require_data("matrix_scales", args.matrix_scales);
  return from;
}

kernels::RepackArgs repack_args(const mbk_repack_args& args) {
  enum class Order : std::uint8_t { gate_first, linear_first, interleaved, ungated };
  const auto order = named<Order>("order", args.order,
                                  {{"gate-first", Order::gate_first},
                                   {"linear-first", Order::linear_first},
                                   {"interleaved", Order::interleaved},
                                   {"ungated", Order::ungated}});
  const bool gated = order != Order::ungated;
  const int rows = in_range("rows", args.rows, 1, kMostWidth);
  require(!gated || rows % 2 == 0, "gated weights need an even number of rows");
  const int n = gated ? rows / 2 : rows;
  const kernels::GemmShape shape =
      packed_shape({args.format, args.experts, n, in_range("columns", args.columns, 1, kMostWidth), gated});
  const kernels::CheckpointMatrices from = checkpoint_of(args, shape.format);
  if (gated && shape.format.matrix_scale) require_data("gate_matrix_scales", args.gate_matrix_scales);
  require_data("packed_values", args.packed_values, 16);
  require_data("packed_scales", args.packed_scales, 16);

  kernels::RepackArgs repack{dtype_16_bit(args.dtype), shape, from, from, args.packed_values, args.packed_scales};
  repack.gate.matrix_scales = args.gate_matrix_scales;
  if (order == Order::gate_first) repack.linear.first_row = n;
  if (order == Order::linear_first) repack.gate.first_row = n;
  if (order == Order::interleaved) {
    repack.linear.first_row = 1;
    repack.linear.row_step = repack.gate.row_step = 2;
  }
  return repack;
}

}  // namespace

kernels::GemmShape shape_of(const mbk_weights& weights) {
  return {.n = in_range("n", weights.n, 1, kMostWidth),
          .k = in_range("k", weights.k, 1, kMostWidth),
          .experts = in_range("experts", weights.experts, 1, kernels::kMaxSortedExperts),
          .activation = weights.gated != 0 ? GemmActivation::swiglu : GemmActivation::none,
          .format = format_named(weights.format)};
}

kernels::GemmShape shape_of(const mbk_weights& weights, const mbk_activation& activation) {
  kernels::GemmShape shape = shape_of(weights);
  shape.activation = named<GemmActivation>("the activation", activation.name,
                                           {{"swiglu", GemmActivation::swiglu},
                                            {"geglu", GemmActivation::geglu},
                                            {"relu2", GemmActivation::relu2},
                                            {"relu", GemmActivation::relu},
                                            {"none", GemmActivation::none}});
  require(shape.gated() == (weights.gated != 0), "swiglu and geglu need gated weights, and the others ungated ones");
  require(activation.limit >= 0 && std::isfinite(activation.linear_offset),
          "the activation's limit must be at least 0, and its linear_offset finite");
  shape.glu = {activation.limit, 1, activation.linear_offset};
  require(shape.gated() || !shape.glu.changes_inputs(), "only a gated activation has a limit or a linear_offset");
  if (shape.activation == GemmActivation::swiglu) {
    require(activation.alpha > 0 && std::isfinite(activation.alpha), "swiglu's alpha must be above 0; usually it is 1");
    shape.glu.alpha = activation.alpha;
  }
  return shape;
}

void check_data(const mbk_weights& weights, const WeightFormat& format) {
  require_data("the weights' values", weights.values, format.four_bit() ? 16 : format.value_bits() / 8);
  if (format.quantized()) require_data("the weights' scales", weights.scales, format.four_bit() ? 16 : 4);
  const bool by_tensor = format == WeightFormat::fp8_tensor();
  require(by_tensor == (weights.input_scale != nullptr),
          "fp8-tensor needs an input_scale, and no other format has one");
  require(weights.power_of_two_scales == 0 || (format.fp8() && !by_tensor),
          "power_of_two_scales is only for fp8-block and fp8-channel");
}

kernels::Fp8Scaling input_scaling(const mbk_weights& weights) {
  return {weights.input_scale, weights.power_of_two_scales != 0};
}

bool names_tactic(const mbk_weights& weights) {
  return weights.tactic != nullptr && *weights.tactic != '\0';
}

kernels::ExpertTactic tactic_for(const mbk_weights& weights, kernels::GemmShape shape, int expected_rows,
                                 const kernels::Launch& launch) {
  if (!names_tactic(weights)) {
    shape.rows = expected_rows;
    return kernels::choose_expert_tactic(shape, launch);
  }
  const std::string name = weights.tactic;
  const std::optional<kernels::ExpertTactic> tactic = kernels::parse_expert_tactic(name);
  if (!tactic) refuse("there is no tactic '" + name + "'");
  if (const auto reason = kernels::expert_tactic_unfit(*tactic, shape, launch)) {
    refuse("the tactic " + name + " cannot run this GEMM: " + *reason);
  }
  return *tactic;
}

}  // namespace moebench::c_api

using namespace moebench;
using namespace moebench::c_api;

mbk_status mbk_repack(const mbk_repack_args* args, void* stream) {
  return guarded(args, [&](const mbk_repack_args& given) {
    const kernels::RepackArgs repack = repack_args(given);
    return kernels::repack(repack, launch_on(stream));
  });
}

mbk_status mbk_packed_value_bytes(const mbk_weights* weights, int64_t* bytes) {
  return measured(weights, bytes,
                  [](const mbk_weights& given) { return kernels::PackedWeights{packed_shape(given)}.value_bytes(); });
}

mbk_status mbk_packed_scale_bytes(const mbk_weights* weights, int64_t* bytes) {
  return measured(weights, bytes,
                  [](const mbk_weights& given) { return kernels::PackedWeights{packed_shape(given)}.scale_bytes(); });
}

mbk_status mbk_cast_row_bytes(const mbk_weights* weights, int64_t* bytes) {
  return measured(weights, bytes, [](const mbk_weights& given) {
    const kernels::GemmShape shape = shape_of(given);
    return shape.format.fp8() ? shape.a_row().bytes() : 0;
  });
}
