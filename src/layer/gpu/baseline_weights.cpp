#include "layer/gpu/baseline_weights.hpp"

#include "layer/gpu/baseline_kernels.hpp"

namespace moebench {
namespace {

// Where a block of cuBLASLt's would span two of the slice's, each row gets scales of its own.
Fp8Scales cublas_scales(const WeightSlice& slice) {
  const WeightFormat& format = slice.format();
  if (format.block_rows == WeightFormat::kWhole) return Fp8Scales::tensor;
  if (format.block_columns == WeightFormat::kWhole) return Fp8Scales::channels;
  const bool aligned = slice.row_offset() == 0 && (slice.matrices == 1 || slice.rows % format.block_rows == 0);
  return aligned ? Fp8Scales::blocks : Fp8Scales::strips;
}

std::int64_t padded_depth(const WeightSlice& slice) {
  return round_up(slice.column_offset() + slice.columns, 16);
}

// With fp8-tensor cuBLASLt takes the linear weights' scale for the gates too. Theirs follows it, for the activation.
std::vector<float> in_cublas_order(const WeightSlice& slice, const ExpertGemms& gemms, const std::vector<float>& ours) {
  std::vector<float> scales(slice.experts * gemms.expert_scales());
  const bool by_tensor = gemms.scales == Fp8Scales::tensor;
  const std::int64_t step = by_tensor ? slice.rows : gemms.scales == Fp8Scales::blocks ? ExpertGemms::kFp8Block : 1;
  for (std::int64_t expert = 0; expert < slice.experts; ++expert) {
    for (std::int64_t row = 0; row < gemms.n; row += step) {
      const std::int64_t matrix = row / slice.rows;
      const std::int64_t scale_row =
          (expert * slice.matrices + matrix) * slice.scale_rows() +
          PooledScales::block_of(row % slice.rows + slice.row_offset(), slice.format().block_rows);
      for (std::int64_t block = 0; block < gemms.row_scales(); ++block) {
        scales[expert * gemms.expert_scales() + (by_tensor ? matrix : gemms.scale_index(row, block))] =
            ours[scale_row * slice.scale_columns() + block];
      }
    }
  }
  return scales;
}

}  // namespace

ExpertGemms cublas_gemms(DType type, const WeightSlice& slice, std::vector<std::int64_t> rows) {
  ExpertGemms gemms{type, std::move(rows), slice.matrices * slice.rows, slice.columns,
                    slice.transposed ? kernels::WeightOrder::kn : kernels::WeightOrder::nk};
  if (!slice.format().fp8()) return gemms;
  gemms.k = padded_depth(slice);
  gemms.scales = cublas_scales(slice);
  return gemms;
}

BaselineWeights::BaselineWeights(Gpu& gpu, const WeightSlice& slice, const WeightTensors& ours, Form form)
    : gpu_(&gpu), form_(form), ours_(ours), own_(ours) {
  const int sets = ours.values.sets();
  const DType type = slice.weights.scales.type;
  const ExpertGemms gemms = cublas_gemms(type, slice, {});
  if (gemms.fp8()) {
    own_.scales = Tensor(gpu, DType::fp32, slice.experts, gemms.expert_scales(), sets);
    if (gemms.k != slice.columns) own_.values = Tensor(gpu, DType::fp8, slice.packed_rows(), gemms.k, sets);
    update_fp8(slice);
  } else if (form == Form::expanded) {
    own_.scales = {};
    own_.values = Tensor(gpu, type, slice.packed_rows(), slice.columns, sets);
    update_expanded(slice);
  } else if (slice.format().four_bit()) {
    own_ = make_checkpoint(gpu, slice, sets);
    own_.bias = ours.bias;
  }
}

double BaselineWeights::memory_bytes(const WeightSlice& slice, Form form) {
  if (form == Form::expanded) return static_cast<double>(2 * slice.packed_rows() * slice.columns);
  if (!slice.format().fp8()) return filling_bytes(slice);
  const ExpertGemms gemms = cublas_gemms({}, slice, {});
  const std::int64_t copied = gemms.k != slice.columns ? gemms.n * gemms.k : 0;
  return static_cast<double>(slice.experts * (copied + size_of(DType::fp32) * gemms.expert_scales()));
}

void BaselineWeights::update(const WeightSlice& slice) {
  if (slice.format().fp8()) {
    update_fp8(slice);
  } else if (form_ == Form::expanded) {
    update_expanded(slice);
  } else if (slice.format().four_bit()) {
    fill_checkpoint(*gpu_, slice, own_);
  }
}

void BaselineWeights::update_fp8(const WeightSlice& slice) {
  if (slice.experts == 0) return;
  const ExpertGemms gemms = cublas_gemms({}, slice, {});
  own_.scales.upload(in_cublas_order(slice, gemms, ours_.scales.download<float>()));
  if (gemms.k == slice.columns) return;
  own_.values.zero();
  gpu_->copy_rows(own_.values.data<char>() + slice.column_offset(), gemms.k, ours_.values.data(), slice.columns,
                  slice.columns, slice.packed_rows());
  own_.values.replicate();
}

void BaselineWeights::update_expanded(const WeightSlice& slice) {
  const WeightTensors checkpoint = make_checkpoint(*gpu_, slice);
  const ExpandArgs args{{slice}, checkpoint.at(), nullptr, static_cast<int>(slice.experts), own_.values.data()};
  check_cuda(expand_weights(args, gpu_->launch()), "expanding the weights");
  own_.values.replicate();
  gpu_->synchronize();  // before the checkpoint is freed
}

}  // namespace moebench
