#include <cuda_bf16.h>

#include "kernels/common/detail/signal.cuh"
#include "support/random.hpp"
#include "tests/comm/reducer/gpu/traffic.hpp"

namespace moebench::test {
namespace {

constexpr int kThreads = 256;
constexpr int kBlocks = 16;

// One draw holds the values of all ranks, four bits each. One rank's is raised so far that it and the sum need bf16's
// lowest bit.
__device__ int value_of(std::uint64_t draw, int rank) {
  return static_cast<int>(draw >> (4 * (rank % 16)) & 15U) - 8 + (static_cast<int>(draw >> 61) == rank ? 192 : 0);
}

__global__ void next_round(TrafficState* state) {
  ++state->round;
}

__global__ void produce(const TrafficState* state, __nv_bfloat16* input, std::int64_t elements, int rank) {
  const std::uint64_t key = random_bits(0, state->round);
  for (std::int64_t i = blockIdx.x * kThreads + threadIdx.x; i < elements; i += gridDim.x * kThreads) {
    input[i] = static_cast<float>(value_of(random_bits(key, i), rank));
  }
}

__global__ void delay(const TrafficState* state, std::uint64_t key, int most_us) {
  const std::uint64_t end = kernels::clock_ns() + random_bits(key, state->round) % (most_us * 1000ULL);
  while (kernels::clock_ns() < end) {
  }
}

__global__ void check(TrafficState* state, const __nv_bfloat16* output, const SumSpan* spans, int span_count,
                      int ranks) {
  const std::uint64_t key = random_bits(0, state->round);
  for (int s = 0; s < span_count; ++s) {
    const SumSpan span = spans[s];
    const int start = (blockIdx.x + s) % gridDim.x * kThreads + threadIdx.x;
    for (std::int64_t i = start; i < span.count; i += gridDim.x * kThreads) {
      const std::uint64_t draw = random_bits(key, span.from + i);
      int sum = 0;
      for (int rank = 0; rank < ranks; ++rank) sum += value_of(draw, rank);
      if (!(static_cast<float>(output[span.at + i]) == static_cast<float>(__int2bfloat16_rn(sum))))
        atomicAdd(&state->wrong, 1ULL);
    }
  }
  if (blockIdx.x == 0 && threadIdx.x == 0) state->checked += span_count;
}

}  // namespace

void produce_round(TrafficState* state, void* input, std::int64_t elements, int rank, cudaStream_t stream) {
  next_round<<<1, 1, 0, stream>>>(state);
  produce<<<4 * kBlocks, kThreads, 0, stream>>>(state, static_cast<__nv_bfloat16*>(input), elements, rank);
}

void delay_randomly(const TrafficState* state, std::uint64_t key, int most_us, cudaStream_t stream) {
  delay<<<1, 1, 0, stream>>>(state, key, most_us);
}

void check_round(TrafficState* state, const void* output, const SumSpan* spans, int span_count, int ranks,
                 cudaStream_t stream) {
  check<<<4 * kBlocks, kThreads, 0, stream>>>(state, static_cast<const __nv_bfloat16*>(output), spans, span_count,
                                              ranks);
}

}  // namespace moebench::test
