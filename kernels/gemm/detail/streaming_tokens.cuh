// A thread's part of the copies of A into the streaming kernel's stages, and how warps read them back.
#pragma once

#include "kernels/gemm/detail/mma.cuh"
#include "kernels/gemm/detail/streaming_tile.cuh"

namespace moebench::kernels::streaming {

template <typename S>
class TokenLoader {
 public:
  // `lead` bytes of the first stage lie before k = 0.
  __device__ TokenLoader(const GemmShape& shape, const Tile& tile, int lead)
      : shape_(shape),
        tokens_(tile.tokens),
        row_(threadIdx.x / S::kChunks),
        chunk_(threadIdx.x % S::kChunks),
        first_byte_(chunk_ * kVectorBytes - lead) {}

  // Before the weights' copies, behind which these loads would queue.
  __device__ void ask_for_tokens(const GroupedGemmArgs& args, const Tile& tile) {
#pragma unroll
    for (int pass = 0; pass < S::kTokenPasses; ++pass) {
      indices_[pass] = index_of_token(args, tile, row_ + pass * S::kRowsPerPass);
    }
  }

  __device__ void find_tokens(const GroupedGemmArgs& args, const Tile& /*tile*/) {
#pragma unroll
    for (int pass = 0; pass < S::kTokenPasses; ++pass) {
      if (row_ + pass * S::kRowsPerPass >= tokens_) break;
      inputs_[pass] =
          static_cast<const char*>(args.a) + std::int64_t{row_of_index(args, indices_[pass])} * args.a_pitch;
    }
  }

  // Rows past the tile's tokens keep what they held: it reaches only sums that are not stored.
  __device__ void copy_tokens(unsigned stage, int step) const {
#pragma unroll
    for (int pass = 0; pass < S::kTokenPasses; ++pass) {
      if (row_ + pass * S::kRowsPerPass >= tokens_) break;
      copy(stage, S::kFirstTokenRow + pass * S::kRowsPerPass, inputs_[pass], step);
    }
  }

 protected:
  // Its position, or its pair.
  __device__ static int index_of_token(const GroupedGemmArgs& args, const Tile& tile, int token) {
    const int position = tile.first_position + token;
    return args.a_rows == RowOf::sorted || token >= tile.tokens ? position : __ldcg(args.sorted_pairs + position);
  }
  __device__ static int row_of_index(const GroupedGemmArgs& args, int index) {
    return args.a_rows == RowOf::token ? static_cast<unsigned>(index) / args.top_k : index;
  }

  __device__ int row_bytes() const {
    return shape_.k * static_cast<int>(sizeof(typename S::Element));
  }

  // Outside the row it writes zeros.
  template <bool kOnce = false>
  __device__ void copy(unsigned stage, int first_row, const char* row, int step) const {
    const auto byte = static_cast<unsigned>(first_byte_ + step * S::kRowBytes);
    const bool inside = byte < static_cast<unsigned>(row_bytes());
    (kOnce ? cp_async_16_once : cp_async_16)(stage + S::place(first_row + row_, chunk_), row + (inside ? byte : 0),
                                             inside ? kVectorBytes : 0);
  }

  const GemmShape& shape_;
  int tokens_;
  int row_;

 private:
  int chunk_;
  int first_byte_;
  int indices_[S::kTokenPasses];
  const char* inputs_[S::kTokenPasses] = {};
};

// Four chunks of eight tokens, as mma.sync's operand b.
template <typename S>
__device__ uint4 load_tokens(const std::byte* stage, int group, int first_chunk) {
  const int lane = lane_index();
  return load_matrices<false>(stage + S::place(S::kFirstTokenRow + group * 8 + lane % 8, first_chunk + lane / 8));
}

}  // namespace moebench::kernels::streaming
