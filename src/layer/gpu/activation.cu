// A thread activates 16 bytes of a row, or one element where rows are not aligned.
#include "layer/gpu/activation.hpp"

#include "kernels/common/detail/launch.cuh"
#include "kernels/common/detail/vector.cuh"
#include "kernels/gemm/detail/activation.cuh"

namespace moebench {
namespace {

constexpr int kActivationThreads = 256;

template <typename T, int kCount>
__global__ void __launch_bounds__(kActivationThreads) activation_kernel(const ActivationArgs args) {
  using Run = kernels::Elements<T, kCount>;
  const int runs = args.shape.n / kCount;
  const std::int64_t index = std::int64_t{blockIdx.x} * kActivationThreads + threadIdx.x;
  const std::int64_t row = index / runs;
  kernels::wait_for_previous_kernel();
  if (row >= args.shape.rows) return;
  const auto* sums = static_cast<const Run*>(args.sums) + index + (args.shape.gated() ? row * runs : 0);
  const Run linear = sums[0];
  const Run gate = sums[args.shape.gated() ? runs : 0];
  const float scale = args.pair_scales == nullptr ? 1 : args.pair_scales[args.sorted_pairs[row]];
  Run linear_bias{}, gate_bias{};
  if (args.bias != nullptr) {
    const Run* bias = static_cast<const Run*>(args.bias) +
                      std::int64_t{args.places[row].expert} * args.shape.matrices() * runs + (index - row * runs);
    linear_bias = bias[0];
    gate_bias = bias[args.shape.gated() ? runs : 0];
  }
  Run result;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    float values[2] = {fmaf(linear.at[i], scale, linear_bias.at[i]), fmaf(gate.at[i], scale, gate_bias.at[i])};
    kernels::activate(args.shape, values);
    result.at[i] = static_cast<T>(values[0]);
  }
  static_cast<Run*>(args.out)[index] = result;
}

}  // namespace

cudaError_t apply_activation(const ActivationArgs& args, const kernels::Launch& launch) {
  if (args.shape.rows == 0) return cudaSuccess;
  return kernels::with_16_bit_type(args.type, [&](auto zero) {
    using T = decltype(zero);
    constexpr int kWide = kernels::kPerVector<T>;
    const bool wide = args.shape.n % kWide == 0 && kernels::aligned_16(args.sums, args.out, args.bias);
    const std::int64_t runs = std::int64_t{args.shape.rows} * (wide ? args.shape.n / kWide : args.shape.n);
    const kernels::Grid grid{static_cast<unsigned>(ceil_div(runs, kActivationThreads)), kActivationThreads};
    return kernels::launch_kernel(wide ? activation_kernel<T, kWide> : activation_kernel<T, 1>, grid, launch, args);
  });
}

}  // namespace moebench
