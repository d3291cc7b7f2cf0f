#include "layer/weights.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "layer/checkpoint.hpp"

#if MOEBENCH_HAS_CUDA
#include "layer/gpu/oracle_kernels.hpp"
#include "layer/gpu/repacking.hpp"
#include "runtime/gpu/gpu.hpp"
#endif

namespace moebench {
namespace {

template <typename Element>
void weave_on_host(const WeightSlice& slice, const Tensor& pool, const Tensor& values) {
  for (std::int64_t row = 0; row < slice.packed_rows(); ++row) {
    slice.weave(pool.data<Element>(), row, values.data<Element>(), 0, 1);
  }
}

void weave(Device& device, const WeightSlice& slice, const WeightTensors& into) {
  Tensor pool(device, slice.weights.pool.type, kPoolRows, slice.weights.depth);
  pool.fill(slice.weights.pool);
  auto* scales = into.scales.data<float>();
  if (device.is_gpu()) {
#if MOEBENCH_HAS_CUDA
    check_cuda(weave_weights(slice, pool.data(), into.values.data(), scales, Gpu::of(device).stream()),
               "filling the weights");
#endif
  } else {
    (pool.type() == DType::fp8 ? weave_on_host<std::uint8_t> : weave_on_host<std::uint16_t>)(slice, pool, into.values);
    for (std::int64_t i = 0; i < into.scales.elements(); ++i) scales[i] = slice.scale_at(i);
  }
  device.synchronize();  // before the pool is freed
}

void split_by_expert(Device& device, const Checkpoint& layout, const WeightTensors& from, WeightTensors& into) {
  device.copy(into.values.data(), from.values.data(), from.values.bytes());
  into.scales.zero();
  for (std::int64_t expert = 0; expert < layout.slice.experts; ++expert) {
    char* own = into.scales.data<char>() + expert * layout.scale_bytes();
    for (int part = 0; part < Checkpoint::kParts; ++part) {
      device.copy(own + layout.of_expert(expert).part_at(part), from.scales.data<char>() + layout.part_at(part, expert),
                  layout.part_bytes(part));
    }
  }
}

WeightBytes checkpoint_bytes(const WeightSlice& slice) {
  return {Checkpoint{slice}.value_bytes(), Checkpoint{slice}.scale_bytes()};
}

Tensor bytes_of_experts(Device& device, const WeightSlice& slice, std::int64_t each, int sets) {
  return {device, DType::fp8, slice.experts, each, sets};
}

void fill_bias(const WeightSlice& slice, Tensor& bias) {
  std::vector<std::uint16_t> values(bias.elements());
  for (std::int64_t row = 0; row < bias.elements(); ++row) {
    store_number(bias.type(), values.data(), row, slice.weights.bias_at(slice.expert_of(row), slice.row_of(row)));
  }
  bias.upload(values);
}

// A clamp shows only if the first GEMM's results reach it.
double first_gain(const Layer& layer) {
  return layer.glu.limit > 0 ? std::clamp(std::exp2(std::round(std::log2(0.75 * layer.glu.limit))), 1.0, 8.0) : 1;
}

// `size` is that of the GEMM's results.
PooledWeights with_bias(PooledWeights weights, const LayerWorkload& workload, InputTensor tensor, double size) {
  if (workload.layer.expert_biases) weights.bias = {source_key(workload.seed, tensor), workload.dtype, size / 4};
  return weights;
}

}  // namespace

PooledWeights first_weights(const LayerWorkload& workload) {
  const Layer& layer = workload.layer;
  const PooledWeights weights =
      pooled_weights(source_key(workload.seed, kFirstPool), workload.dtype, layer.quant, layer.gated() ? 2 : 1,
                     layer.intermediate, layer.hidden, first_gain(layer));
  return with_bias(weights, workload, kFirstBias, first_gain(layer));
}

PooledWeights second_weights(const LayerWorkload& workload) {
  const Layer& layer = workload.layer;
  const PooledWeights weights = pooled_weights(source_key(workload.seed, kSecondPool), workload.dtype, layer.quant, 1,
                                               layer.hidden, layer.intermediate);
  return with_bias(weights, workload, kSecondBias, first_gain(layer) * first_gain(layer));
}

WeightSlice weight_slice(const LayerWorkload& workload, Stage gemm, const Share& share) {
  const std::int64_t hidden = workload.layer.hidden;
  WeightSlice slice{.first_expert = share.first_expert, .experts = share.experts, .rows = hidden, .columns = hidden};
  if (gemm == Stage::gemm1) {
    slice.weights = first_weights(workload);
    slice.matrices = workload.layer.gated() ? 2 : 1;
    slice.first_row = share.first_column;
    slice.rows = share.columns;
  } else {
    slice.weights = second_weights(workload);
    slice.first_column = share.first_column;
    slice.columns = share.columns;
  }
  return slice;
}

WeightBytes stored_bytes(const WeightSlice& slice, [[maybe_unused]] bool gpu) {
  if (!slice.format().four_bit()) {
    return {slice.matrices * slice.rows * slice.format().row_bytes(slice.columns),
            slice.expert_scales() * size_of(DType::fp32)};
  }
#if MOEBENCH_HAS_CUDA
  if (gpu) return repacked_bytes(slice);
#endif
  return checkpoint_bytes(slice);
}

WeightTensors::WeightTensors(Device& device, const WeightSlice& slice, int sets) {
  if (slice.biased()) bias = Tensor(device, slice.weights.bias.type, slice.experts, slice.matrices * slice.rows, sets);
  if (slice.format().four_bit()) {
    const WeightBytes each = stored_bytes(slice, device.is_gpu());
    values = bytes_of_experts(device, slice, each.values, sets);
    scales = bytes_of_experts(device, slice, each.scales, sets);
    return;
  }
  values = Tensor(device, slice.weights.pool.type, slice.experts, slice.matrices * slice.rows * slice.columns, sets);
  if (slice.format().fp8()) scales = Tensor(device, DType::fp32, slice.experts, slice.expert_scales(), sets);
}

void WeightTensors::fill(Device& device, const WeightSlice& slice) {
  if (slice.biased()) fill_bias(slice, bias);
  if (slice.format().four_bit()) return repack(device, slice, make_checkpoint(device, slice));
  weave(device, slice, *this);
  values.replicate();
  scales.replicate();
  device.synchronize();
}

void WeightTensors::repack(Device& device, const WeightSlice& slice, const WeightTensors& checkpoint) {
  if (device.is_gpu()) {
#if MOEBENCH_HAS_CUDA
    scales.zero();  // a header has bytes to spare
    enqueue_repacking(Gpu::of(device), slice, checkpoint.at(), *this);
#endif
  } else {
    split_by_expert(device, {slice}, checkpoint, *this);
  }
  values.replicate();
  scales.replicate();
  device.synchronize();  // before the checkpoint is freed
}

WeightTensors make_weights(Device& device, const WeightSlice& slice, int sets) {
  WeightTensors weights(device, slice, sets);
  weights.fill(device, slice);
  return weights;
}

double filling_bytes(const WeightSlice& slice) {
  return slice.format().four_bit() ? static_cast<double>(slice.experts * checkpoint_bytes(slice).total()) : 0;
}

WeightTensors make_checkpoint(Device& device, const WeightSlice& slice, int sets) {
  WeightTensors checkpoint;
  checkpoint.values = bytes_of_experts(device, slice, checkpoint_bytes(slice).values, sets);
  checkpoint.scales = bytes_of_experts(device, slice, checkpoint_bytes(slice).scales, sets);
  fill_checkpoint(device, slice, checkpoint);
  return checkpoint;
}

void fill_checkpoint(Device& device, const WeightSlice& slice, WeightTensors& checkpoint) {
  if (device.is_gpu()) {
#if MOEBENCH_HAS_CUDA
    check_cuda(draw_checkpoint({slice}, checkpoint.values.data(), checkpoint.scales.data(), Gpu::of(device).stream()),
               "filling a checkpoint");
#endif
  } else {
    for (std::int64_t row = 0; row < slice.packed_rows(); ++row) {
      Checkpoint{slice}.draw(row, checkpoint.values.data(), checkpoint.scales.data(), 0, 1);
    }
  }
  checkpoint.values.replicate();
  checkpoint.scales.replicate();
}

}  // namespace moebench
