#include "benchmarks/shuffling/gpu/row_list_baseline.hpp"

#include "kernels/common/detail/launch.cuh"

namespace moebench::shuffling {
namespace {

constexpr int kRowThreads = 256;
constexpr int kWordsInFlight = 4;

// A block to a row.
template <typename Word>
__global__ void __launch_bounds__(kRowThreads)
    move_rows_kernel(const Word* __restrict__ in, Word* __restrict__ out, const RowMove* moves, int words) {
  kernels::allow_next_kernel();
  kernels::wait_for_previous_kernel();
  const RowMove move = moves[blockIdx.x];
  in += std::int64_t{move.from} * words;
  out += std::int64_t{move.to} * words;
  for (int first = threadIdx.x; first < words; first += kWordsInFlight * kRowThreads) {
    Word loaded[kWordsInFlight];
#pragma unroll
    for (int i = 0; i < kWordsInFlight; ++i) {
      if (first + i * kRowThreads < words) loaded[i] = in[first + i * kRowThreads];
    }
#pragma unroll
    for (int i = 0; i < kWordsInFlight; ++i) {
      if (first + i * kRowThreads < words) out[first + i * kRowThreads] = loaded[i];
    }
  }
}

}  // namespace

cudaError_t move_listed_rows(const void* in, void* out, const RowMove* moves, int count, int row_bytes,
                             const kernels::Launch& launch) {
  if (count == 0) return cudaSuccess;
  const auto move = [&](auto word) {
    using Word = decltype(word);
    return kernels::launch_kernel(move_rows_kernel<Word>, {static_cast<unsigned>(count), kRowThreads}, launch,
                                  static_cast<const Word*>(in), static_cast<Word*>(out), moves,
                                  row_bytes / static_cast<int>(sizeof(Word)));
  };
  return row_bytes % sizeof(uint4) == 0 && kernels::aligned_16(in, out) ? move(uint4{}) : move(std::uint16_t{});
}

}  // namespace moebench::shuffling
