#include "layer/formats.hpp"

#include <algorithm>
#include <cmath>

#include "model/quant.hpp"

namespace moebench {
namespace {

// So that the outliers are e4m3's largest number.
constexpr double kFp8Deviation = kFp8Max / 7;

// What fp8-tensor's given scales reach. As after a real calibration, a few values lie beyond and saturate.
constexpr float kCalibratedToken = 12;
constexpr float kCalibratedIntermediate = 40;

// The root mean square of a weight before its scale.
double deviation_of_values(WeightFormat format) {
  if (format.fp8()) return kFp8Deviation;
  if (format.values == WeightFormat::Values::e2m1) return 2.9;
  return format.zero_points ? 6.5 : 4.6;
}

}  // namespace

void add_quant_param(WeightFormat format, Fields& params) {
  if (format.quantized()) params.emplace_back("quant", quant_name(format));
}

PooledWeights pooled_weights(std::uint64_t key, DType dtype, WeightFormat format, int matrices, std::int64_t rows,
                             std::int64_t depth, double gain) {
  const double size = gain / std::sqrt(static_cast<double>(depth));
  if (!format.quantized()) return {{key, dtype, size}, matrices * rows, depth};
  double unit = std::exp2(std::round(std::log2(size / deviation_of_values(format))));
  // The least scale is an eighth of the unit, and must be a normal number of fp16.
  if (format.scales == WeightFormat::Scales::float16) unit = std::max(unit, 0x1p-11);
  const Source pool = format.fp8() ? Source{key, DType::fp8, kFp8Deviation, Source::Pattern::outliers} : Source{key};
  return {pool, matrices * rows, depth, {format, source_key(key, 0), unit, static_cast<int>(rows), dtype}};
}

kernels::GluForm glu_form(const Layer& layer) {
  const GluOptions& glu = layer.glu;
  return {static_cast<float>(glu.limit), static_cast<float>(glu.alpha), static_cast<float>(glu.linear_offset)};
}

Source activation_source(std::uint64_t key, DType dtype, WeightFormat format, std::int64_t columns) {
  return {key, dtype, 1, format.quantized() ? Source::Pattern::uneven : Source::Pattern::normal, columns};
}

OperandCast token_cast(WeightFormat format, bool ue8m0, std::int64_t columns) {
  return {{format, static_cast<int>(columns)}, ue8m0, kCalibratedToken / 448};
}

OperandCast input_cast(const LayerWorkload& workload, Stage gemm, const Share& share) {
  const Layer& layer = workload.layer;
  if (gemm == Stage::gemm1) return token_cast(layer.quant, layer.ue8m0_scales, layer.hidden);
  const int offset = offset_in_block(share.first_column, layer.quant.block_columns);
  return {{layer.quant, static_cast<int>(share.columns), offset}, layer.ue8m0_scales, kCalibratedIntermediate / 448};
}

OperandCast output_cast(const LayerWorkload& workload, Stage gemm, const Share& share) {
  if (gemm == Stage::gemm1) return input_cast(workload, Stage::gemm2, share);
  return token_cast(WeightFormat::none(), false, workload.layer.hidden);
}

}  // namespace moebench
