// Expert e answers x + e + 1. Each kernel takes one row per block.
#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include "support/random.hpp"
#include "tests/comm/exchange/gpu/soak_kernels.hpp"

namespace moebench::test {
namespace {

constexpr int kThreads = 256;
constexpr int kLargest = 14;  // in every block of channels, which makes the fp8 scale 1/32
enum Draw { kValue, kId, kWeight, kDelayBefore, kDelayBetween };

__device__ std::uint32_t draw(const SoakTrip& trip, Draw what, int index) {
  return random_bits(random_bits(trip.tally->trips, trip.rank * 8 + what), index) >> 32;
}

__device__ void dawdle(const SoakTrip& trip, Draw what) {
  if (draw(trip, what, 0) % 16 == 0) __nanosleep(draw(trip, what, 1) % 40'000);
}

__global__ void start_kernel(const SoakTrip trip) {
  ++trip.tally->trips;
  dawdle(trip, kDelayBefore);
}

// Ids may repeat or be missing, and every eighth trip they crowd on two experts.
__global__ void draw_kernel(const SoakTrip trip) {
  const int hidden = trip.shape.hidden;
  for (int column = threadIdx.x; column < hidden; column += kThreads) {
    const int index = blockIdx.x * hidden + column;
    const int value = column % kernels::kScaleChannels == 0 ? kLargest : draw(trip, kValue, index) % 29 - kLargest;
    static_cast<__nv_bfloat16*>(trip.x)[index] = static_cast<float>(value);
  }
  if (threadIdx.x >= trip.shape.top_k) return;
  const int pair = blockIdx.x * trip.shape.top_k + threadIdx.x;
  const int experts = trip.tally->trips % 8 == 0 ? 2 : trip.shape.experts;
  trip.ids[pair] = static_cast<int>(draw(trip, kId, pair) % (experts + 1)) - 1;
  trip.weights[pair] = draw(trip, kWeight, pair) % 2 == 0 ? 1.0F : -1.0F;
}

__device__ float received_value(const kernels::ExchangeShape& shape, const std::byte* row, int column) {
  if (!shape.fp8) return reinterpret_cast<const __nv_bfloat16*>(row)[column];
  const float scale = reinterpret_cast<const float*>(row + shape.scale_offset())[column / kernels::kScaleChannels];
  return rintf(static_cast<float>(reinterpret_cast<const __nv_fp8_e4m3*>(row)[column]) * scale);
}

__global__ void experts_kernel(const SoakTrip trip) {
  extern __shared__ float values[];
  const kernels::ExchangeShape& shape = trip.shape;
  const int bin = blockIdx.y;
  const int first_expert = shape.expert_split().first(trip.rank);
  dawdle(trip, kDelayBetween);
  for (int position = blockIdx.x; position < trip.counts[bin]; position += gridDim.x) {
    const std::int64_t row = bin * shape.bin_rows() + position;
    float gain = shape.low_latency() ? 1 : 0;
    float shift = shape.low_latency() ? first_expert + bin + 1 : 0;
    for (int choice = 0; !shape.low_latency() && choice < shape.top_k; ++choice) {
      const float weight = trip.local_weights[row * shape.top_k + choice];
      gain += weight;
      shift += weight * (first_expert + trip.local_ids[row * shape.top_k + choice] + 1);
    }
    for (int column = threadIdx.x; column < shape.hidden; column += kThreads) {
      values[column] = received_value(shape, trip.rows + row * shape.row_pitch(), column);
    }
    __syncthreads();  // the answer may overwrite the row
    for (int column = threadIdx.x; column < shape.hidden; column += kThreads) {
      reinterpret_cast<__nv_bfloat16*>(trip.answers + row * shape.row_pitch())[column] = gain * values[column] + shift;
    }
  }
}

__global__ void deliver_kernel(const SoakTrip trip, const kernels::RowLists lists, int bins) {
  for (int position = blockIdx.x; position < lists.offsets[bins]; position += gridDim.x) {
    const std::byte* from = trip.answers + std::int64_t{lists.rows[position]} * trip.shape.row_pitch();
    std::byte* to = lists.base + std::int64_t{lists.answers[position]} * lists.unit;
    for (int byte = threadIdx.x; byte < 2 * trip.shape.hidden; byte += kThreads) to[byte] = from[byte];
  }
}

__global__ void check_kernel(const SoakTrip trip) {
  const int top_k = trip.shape.top_k;
  for (int column = threadIdx.x; column < trip.shape.hidden; column += kThreads) {
    const int index = blockIdx.x * trip.shape.hidden + column;
    const float value = static_cast<const __nv_bfloat16*>(trip.x)[index];
    float sum = 0;
    for (int pair = blockIdx.x * top_k; pair < (blockIdx.x + 1) * top_k; ++pair) {
      if (trip.ids[pair] >= 0) sum += trip.weights[pair] * (value + trip.ids[pair] + 1);
    }
    if (static_cast<float>(static_cast<const __nv_bfloat16*>(trip.y)[index]) != sum) {
      atomicAdd(reinterpret_cast<unsigned long long*>(&trip.tally->wrong), 1);
    }
  }
  if (threadIdx.x == 0) atomicAdd(reinterpret_cast<unsigned long long*>(&trip.tally->checked), trip.shape.hidden);
}

}  // namespace

cudaError_t soak_draw(const SoakTrip& trip, cudaStream_t stream) {
  start_kernel<<<1, 1, 0, stream>>>(trip);
  if (trip.tokens > 0) draw_kernel<<<trip.tokens, kThreads, 0, stream>>>(trip);
  return cudaGetLastError();
}

cudaError_t soak_experts(const SoakTrip& trip, cudaStream_t stream) {
  const int bins = trip.shape.bin_split().count(trip.rank);
  if (bins > 0) {
    experts_kernel<<<dim3(ceil_div(96, bins), bins), kThreads, sizeof(float) * trip.shape.hidden, stream>>>(trip);
  }
  return cudaGetLastError();
}

cudaError_t soak_deliver(const SoakTrip& trip, const kernels::RowLists& lists, cudaStream_t stream) {
  deliver_kernel<<<96, kThreads, 0, stream>>>(trip, lists, trip.shape.bin_split().count(trip.rank));
  return cudaGetLastError();
}

cudaError_t soak_check(const SoakTrip& trip, cudaStream_t stream) {
  if (trip.tokens > 0) check_kernel<<<trip.tokens, kThreads, 0, stream>>>(trip);
  return cudaGetLastError();
}

}  // namespace moebench::test
