#include "layer/gpu/cublas_gemm.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/gather_scatter/gather_scatter.hpp"
#include "layer/baselines.hpp"

namespace moebench {
namespace {

std::vector<std::int64_t> rows_for_cublas(const WeightFormat& format, std::vector<std::int64_t> counts) {
  if (format.four_bit()) std::erase(counts, 0);  // the expanded weights have no gaps
  for (std::int64_t& count : counts) count = round_up(count, format.fp8() ? ExpertGemms::kFp8Multiple : 1);
  return counts;
}

ExpertGemms gemms_for(DType type, const WeightSlice& slice, const std::vector<std::int64_t>& counts, bool adds_bias) {
  ExpertGemms gemms = cublas_gemms(type, slice, rows_for_cublas(slice.format(), counts));
  for (std::int64_t expert = 0; adds_bias && slice.biased() && expert < std::ssize(counts); ++expert) {
    if (counts[expert] > 0 || !slice.format().four_bit()) gemms.bias_rows.push_back(expert);
  }
  return gemms;
}

}  // namespace

CublasGemm::CublasGemm(Gpu& gpu, DType type, const WeightSlice& slice, const std::vector<std::int64_t>& counts,
                       bool adds_bias)
    : gpu_(&gpu), slice_(slice), gemms_(gemms_for(type, slice, counts, adds_bias)), products_(gpu, gemms_) {
  std::vector<PaddedPlace> places;
  std::vector<std::int32_t> active;
  for (std::int32_t expert = 0; expert < std::ssize(counts); ++expert) {
    const auto first = static_cast<std::int32_t>(rows_);
    const auto padded = static_cast<std::int32_t>(gemms_.fp8() ? gemms_.rows[expert] : counts[expert]);
    for (std::int32_t row = 0; row < counts[expert]; ++row) places.push_back({first + row, expert, first, padded});
    if (padded > 0) active.push_back(expert);
    rows_ += padded;
  }
  positions_ = static_cast<int>(places.size());
  if (gemms_.fp8() || slice.weights.biased()) {
    places_ = Tensor::scratch(gpu, positions_ * static_cast<std::int64_t>(sizeof(PaddedPlace)));
    places_.upload(places);
  }
  if (gemms_.fp8()) {
    a_scales_ = Tensor(gpu, DType::fp32, rows_, gemms_.row_scales());
    a_scales_.zero();
  } else if (slice.format().four_bit()) {
    active_ = Tensor(gpu, DType::int32, 1, std::ssize(active));
    active_.upload(active);
    expanded_ = Tensor(gpu, type, std::ssize(active), gemms_.n * gemms_.k);
  }
}

SkipReason CublasGemm::unsupported(Device& device, DType type, const WeightSlice& slice, bool adds_bias) {
  constexpr int kMultiple = ExpertGemms::kFp8Multiple;
  if (!slice.format().fp8()) return std::nullopt;
  if (slice.rows % kMultiple != 0 || slice.columns % kMultiple != 0 || slice.column_offset() % kMultiple != 0) {
    return fmt::format("cuBLASLt's fp8 needs widths that are multiples of {}, and the weights are {} x {}", kMultiple,
                       slice.rows, slice.columns);
  }
  return LtGemms::unsupported(Gpu::of(device), gemms_for(type, slice, {kMultiple}, adds_bias));
}

double CublasGemm::expansion_bytes(const WeightSlice& slice, std::int64_t pairs) {
  if (!slice.format().four_bit()) return 0;
  return static_cast<double>(2 * std::min(slice.experts, pairs) * slice.matrices * slice.rows * slice.columns);
}

void CublasGemm::gather(const void* x, std::int64_t x_rows, int pitch, const SortedOrder& order, void* a) const {
  const kernels::GatherArgs plain{x, x_rows, {order.tokens}, a, positions_, static_cast<int>(gemms_.k)};
  check_cuda(gemms_.fp8() ? gather_fp8(x, pitch, order, padded_rows(a), gpu_->launch())
                          : kernels::gather(plain, gpu_->launch()),
             "launching the gather");
}

void CublasGemm::activate(ActivationArgs args, const kernels::Fp8Scaling& scaling, const WeightPointers& first) const {
  args.bias = first.bias;
  args.places = places_.data<PaddedPlace>();
  const auto* tensor_scales = gemms_.scales == Fp8Scales::tensor ? static_cast<const float*>(first.scales) : nullptr;
  check_cuda(gemms_.fp8() ? activate_to_fp8({args, scaling, tensor_scales}, padded_rows(args.out), gpu_->launch())
                          : apply_activation(args, gpu_->launch()),
             "launching the activation");
}

void CublasGemm::enqueue(const void* a, const WeightPointers& weights, void* c) {
  if (!slice_.format().four_bit()) {
    return products_.enqueue(
        {a, weights.values, c, a_scales_.data<float>(), static_cast<const float*>(weights.scales), weights.bias});
  }
  const ExpandArgs args{
      {slice_}, weights, active_.data<std::int32_t>(), static_cast<int>(active_.elements()), expanded_.data()};
  check_cuda(expand_weights(args, gpu_->launch()), "expanding the weights");
  products_.enqueue({.a = a, .weights = expanded_.data(), .c = c, .bias = weights.bias});
}

void CublasGemm::poison() {
  a_scales_.poison();
  expanded_.poison();
}

Fields CublasGemm::details(const std::string& prefix) const {
  const LtGemms::Choice choice = products_.choice();
  return {{prefix + "streams", std::int64_t{choice.streams}}, {prefix + "algorithm", std::int64_t{choice.algorithm}}};
}

PaddedFp8Rows CublasGemm::padded_rows(void* a) const {
  return {{slice_.format(), static_cast<int>(slice_.columns), slice_.column_offset()},
          places_.data<PaddedPlace>(),
          positions_,
          static_cast<int>(gemms_.k),
          static_cast<std::uint8_t*>(a),
          a_scales_.data<float>()};
}

void note_stronger_baseline(Fields& details) {
  if (const auto note = LtGemms::stronger_baseline()) details.emplace_back(kStrongerBaseline, *note);
}

}  // namespace moebench
