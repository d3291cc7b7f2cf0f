// The streaming kernel's copies and products for weights that lie in plain rows: 16 bits and fp8.
#pragma once

#include "kernels/gemm/detail/fp8_scales.cuh"
#include "kernels/gemm/detail/streaming_kernel.cuh"
#include "kernels/gemm/detail/streaming_tokens.cuh"

namespace moebench::kernels::streaming {

template <typename S>
class PlainLoader : TokenLoader<S> {
 public:
  __device__ PlainLoader(const GroupedGemmArgs& args, const Tile& tile)
      : TokenLoader<S>(args.shape, tile, S::kFp8 ? args.shape.k_offset : 0) {
    const int tile_columns = S::tile_columns(shape_);
    const std::int64_t first_row = std::int64_t{tile.expert} * shape_.weight_columns();
#pragma unroll
    for (int pass = 0; pass < S::kWeightPasses; ++pass) {
      // The second half of a gated tile holds the gates of the first. Rows outside the matrix repeat the nearest.
      const int row = this->row_ + pass * S::kRowsPerPass;
      const bool gate = row >= tile_columns;
      const int column = min(max(S::first_column(shape_) + (gate ? row - tile_columns : row), 0), shape_.n - 1);
      weights_[pass] =
          static_cast<const char*>(args.weights) + (first_row + (gate ? shape_.n : 0) + column) * this->row_bytes();
    }
  }

  // None for a block that has no column of C, and only makes up its cluster.
  __device__ int steps() const {
    if constexpr (S::kFp8) {
      const int first = S::first_column(shape_);
      const bool has_columns = first < shape_.n && first + S::tile_columns(shape_) > 0;
      return has_columns ? ceil_div(shape_.k + shape_.k_offset, S::kRowBytes) : 0;
    } else {
      return ceil_div(this->row_bytes(), S::kRowBytes);
    }
  }

  __device__ void ask_for_tokens(const GroupedGemmArgs& args, const Tile& tile) {
    TokenLoader<S>::ask_for_tokens(args, tile);
    if (S::kFp8) scaled_index_ = this->index_of_token(args, tile, threadIdx.x % S::kScalesPerBlock);
  }

  __device__ void find_tokens(const GroupedGemmArgs& args, const Tile& tile) {
    TokenLoader<S>::find_tokens(args, tile);
    if constexpr (S::kFp8) {
      const int which = threadIdx.x % S::kScalesPerBlock;
      const int matrix = shape_.gated() && which == S::kTokens + 1 ? 1 : 0;
      const float* of_token = row_scales_of(args, this->row_of_index(args, scaled_index_));
      scales_ = which < S::kTokens ? of_token : weight_scales_of(args, tile.expert, matrix, S::first_column(shape_));
      const bool needed = which < tile.tokens || which >= S::kTokens;
      if (!needed || threadIdx.x >= S::kScaleBlocks * S::kScalesPerBlock) scales_ = nullptr;
    }
  }

  __device__ void copy_weights(unsigned stage, int step) const {
#pragma unroll
    for (int pass = 0; pass < S::kWeightPasses; ++pass)
      this->template copy<true>(stage, pass * S::kRowsPerPass, weights_[pass], step);
  }

  __device__ void copy_tokens(unsigned stage, int step) const {
    TokenLoader<S>::copy_tokens(stage, step);
    if (S::kFp8 && scales_ != nullptr) {
      // Past the end of k the values are zeros, and any of the row's scales will do.
      const int block =
          min(step * S::kScaleBlocks + static_cast<int>(threadIdx.x) / S::kScalesPerBlock, shape_.a_row().scales() - 1);
      cp_async_4(stage + S::kScalesAt + threadIdx.x * sizeof(float), scales_ + block);
    }
  }

 private:
  using TokenLoader<S>::shape_;
  const char* weights_[S::kWeightPasses];
  int scaled_index_ = 0;           // of the token whose scales this thread copies
  const float* scales_ = nullptr;  // the first along k of those that this thread copies, if any
};

// A warp's sums: 16 weight rows by kTokens tokens, over its slice of each stage.
template <typename S>
class PlainAccumulator {
 public:
  __device__ explicit PlainAccumulator(const GemmShape& shape) : shape_(shape) {}

  __device__ void multiply(const std::byte* stage, int tokens) {
    constexpr int kSliceChunks = S::kChunks / S::kSlices;
#pragma unroll
    for (int chunk = 0; chunk < kSliceChunks; chunk += 4) {
      const int first = S::slice() * kSliceChunks + chunk;
      const uint4 near =
          load_matrices<false>(stage + S::place(first_row() + lane_index() % 16, first + lane_index() / 16));
      const uint4 far =
          load_matrices<false>(stage + S::place(first_row() + lane_index() % 16, first + 2 + lane_index() / 16));
      if constexpr (S::kFp8) {
        add_scaled(stage, first, tokens, Fp8Fragment(near), Fp8Fragment(far));
      } else {
#pragma unroll
        for (int group = 0; group < kGroups; ++group) {
          if (group > 0 && group * 8 >= tokens) break;
          const uint4 inputs = load_tokens<S>(stage, group, first);
          mma<typename S::Element>(sums_[group], near, inputs.x, inputs.y);
          mma<typename S::Element>(sums_[group], far, inputs.z, inputs.w);
        }
      }
    }
  }

  // As [slice][token][weight row].
  __device__ void store(float* shared) const {
    float* own =
        shared + (S::slice() * S::kTokens + lane_index() % 4 * 2) * S::kSumPitch + first_row() + lane_index() / 4;
#pragma unroll
    for (int group = 0; group < kGroups; ++group) {
#pragma unroll
      for (int i = 0; i < 4; ++i) own[(group * 8 + i % 2) * S::kSumPitch + i / 2 * 8] = sums_[group][i];
    }
  }

 private:
  static constexpr int kGroups = S::kTokens / 8;

  __device__ static int first_row() {
    return S::row_warp() * 16;
  }

  // Four chunks are half a block of scales.
  __device__ void add_scaled(const std::byte* stage, int first_chunk, int tokens, const Fp8Fragment& near,
                             const Fp8Fragment& far) {
    const float* scales = reinterpret_cast<const float*>(stage + S::kScalesAt) + first_chunk / 8 * S::kScalesPerBlock;
    float weight_scales[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int gate = first_row() + 8 * half >= S::kRows / 2 ? 1 : 0;
      weight_scales[half] = scales_by_channel(shape_) ? 1 : scales[S::kTokens + gate];
    }
#pragma unroll
    for (int group = 0; group < kGroups; ++group) {
      if (group > 0 && group * 8 >= tokens) break;
      const uint4 inputs = load_tokens<S>(stage, group, first_chunk);
      const float2 token_scales = reinterpret_cast<const float2*>(scales)[group * 4 + lane_index() % 4];
      float part[4] = {};
      near.multiply(part, widen(inputs.x), widen(inputs.y));
      far.multiply(part, widen(inputs.z), widen(inputs.w));
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        sums_[group][i] += part[i] * (weight_scales[i / 2] * (i % 2 == 0 ? token_scales.x : token_scales.y));
      }
    }
  }

  const GemmShape& shape_;
  float sums_[kGroups][4] = {};
};

// A stage holds the weight rows, then the token rows, then fp8's scales. Those are, for each 128 of k, the tokens', the
// linear weights' and the gates'.
template <typename T, typename Block>
struct PlainShape : BlockLayout<T, Block, 16> {
  using Base = BlockLayout<T, Block, 16>;
  using Loader = PlainLoader<PlainShape>;
  using Accumulator = PlainAccumulator<PlainShape>;

  static constexpr int kFirstTokenRow = Block::kRows;
  static constexpr int kWeightPasses = Block::kRows / Base::kRowsPerPass;
  static constexpr int kStageBytes = stage_bytes(Block::kRows, Block::kTokens, Block::kDepth, Base::kFp8);
  static constexpr int kScalesAt = (Block::kRows + Block::kTokens) * Base::kRowBytes;
  static constexpr int kScaleBlocks = Base::kRowBytes / Fp8Row::kBlock;
  static constexpr int kScalesPerBlock = Block::kTokens + 2;
  static_assert(Block::kRows % Base::kRowsPerPass == 0 && kScaleBlocks * kScalesPerBlock <= kThreads);

  // On the sums of a column's linear weights and of its gates.
  __device__ static float2 column_scales(const GroupedGemmArgs& args, int expert, int column) {
    if (!Base::kFp8 || !scales_by_channel(args.shape)) return {1, 1};
    return {__ldg(weight_scales_of(args, expert, 0, column)),
            __ldg(weight_scales_of(args, expert, args.shape.matrices() - 1, column))};
  }
};

}  // namespace moebench::kernels::streaming
