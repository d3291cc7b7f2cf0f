// The steps of a soak around dispatch and combine. All data is a function of the trip's number, which lies in device
// memory, and consists of small whole numbers, so that every result is exact even through fp8.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernels/dispatch/layout.hpp"

namespace moebench::test {

struct SoakTally {
  std::uint64_t trips;
  std::uint64_t checked;  // elements of y
  std::uint64_t wrong;
};

struct SoakTrip {
  kernels::ExchangeShape shape;
  int rank = 0;
  int tokens = 0;
  SoakTally* tally = nullptr;
  void* x = nullptr;
  std::int32_t* ids = nullptr;
  float* weights = nullptr;
  void* y = nullptr;

  // As in Received, and the experts' answers in the same layout; they may replace the rows.
  const std::byte* rows = nullptr;
  const std::int32_t* counts = nullptr;
  const std::int32_t* local_ids = nullptr;
  const float* local_weights = nullptr;
  std::byte* answers = nullptr;
};

// Starts the next trip, and draws its tokens. This and the experts sometimes dawdle.
cudaError_t soak_draw(const SoakTrip& trip, cudaStream_t stream);
cudaError_t soak_experts(const SoakTrip& trip, cudaStream_t stream);
// Copies the answers to where the lists say, as the second GEMM would store them.
cudaError_t soak_deliver(const SoakTrip& trip, const kernels::RowLists& lists, cudaStream_t stream);
cudaError_t soak_check(const SoakTrip& trip, cudaStream_t stream);

}  // namespace moebench::test
