// The end of a streaming block: it adds the warps' slices, activates, and stores 16-bit values or casts to fp8.
//
// A block has fewer columns than share a scale of fp8-block. The blocks of those columns then form a cluster, and
// tell each other their largest magnitudes through shared memory.
#pragma once

#include <cooperative_groups.h>

#include "kernels/gemm/detail/activation.cuh"
#include "kernels/gemm/detail/streaming_tile.cuh"
#include "kernels/quantize/detail/scale.cuh"

namespace moebench::kernels::streaming {

template <typename S>
class Epilogue {
 public:
  // Before the main loop, whose barriers pass on what this loads.
  __device__ Epilogue(const GroupedGemmArgs& args, const Tile& tile) : args_(args), tokens_(tile.tokens) {
    if (threadIdx.x < tile.tokens)
      destinations()[threadIdx.x] = destination_of(args, tile.first_position + threadIdx.x);
    column_scales_ = S::column_scales(args, tile.expert, column());
    if (args.bias != nullptr) {
      const BiasRow bias(args, tile.expert);
      bias_bits_ = {__ldg(bias.address(0, column())), __ldg(bias.address(args.shape.matrices() - 1, column()))};
    }
    if constexpr (S::kFp8) {
#if __CUDA_ARCH__ >= 900
      // This block has started. A release would wait for its copies.
      if (in_cluster()) asm volatile("barrier.cluster.arrive.relaxed;");
#endif
    }
  }

  // `sums` is [slice][token][weight row]. `parity` alternates between a block's tiles.
  __device__ void run(float* sums, int parity) const {
    if (S::kFp8 && in_cluster()) return cast_by_block(sums, parity);
    if (!inside()) return;
    for (int token = first_token(); token < tokens_; token += tokens_at_once()) {
      const float value = result(sums, token);
      if constexpr (!S::kFp8) {
        store<typename S::Element>(token, value);
      } else if (args_.casts_c) {
        store_fp8(token, value, CastScale::given(args_.c_scaling), column() == 0);
      } else if (args_.type == DType::bf16) {
        store<bf16>(token, value);
      } else {
        store<fp16>(token, value);
      }
    }
  }

 private:
  __device__ static Destination* destinations() {
    __shared__ Destination all[S::kTokens];
    return all;
  }

  __device__ bool in_cluster() const {
    return args_.casts_c && args_.shape.c_row().by_block();
  }
  __device__ int within() const {
    return threadIdx.x & (S::tile_columns(args_.shape) - 1);
  }
  __device__ int column() const {
    return S::first_column(args_.shape) + within();
  }
  __device__ bool inside() const {
    return column() >= 0 && column() < args_.shape.n;
  }
  __device__ int first_token() const {
    return threadIdx.x / S::tile_columns(args_.shape);
  }
  __device__ int tokens_at_once() const {
    return kThreads / S::tile_columns(args_.shape);
  }
  __device__ char* row(int token) const {
    return static_cast<char*>(args_.c) + std::int64_t{destinations()[token].row} * args_.c_pitch;
  }

  __device__ float result(const float* sums, int token) const {
    float values[2] = {};  // linear, gate
#pragma unroll
    for (int slice = 0; slice < S::kSlices; ++slice) {
      const float* partial = sums + (slice * S::kTokens + token) * S::kSumPitch + within();
      values[0] += partial[0];
      if (args_.shape.gated()) values[1] += partial[S::kRows / 2];
    }
    const float2 bias = unpack_as(args_.type, bias_bits_.x | static_cast<unsigned>(bias_bits_.y) << 16);
    values[0] = fmaf(values[0], destinations()[token].scale * column_scales_.x, bias.x);
    values[1] = fmaf(values[1], destinations()[token].scale * column_scales_.y, bias.y);
    activate(args_.shape, values);
    return values[0];
  }

  template <typename T>
  __device__ void store(int token, float value) const {
    reinterpret_cast<T*>(row(token))[column()] = static_cast<T>(value);
  }

  __device__ void store_fp8(int token, float value, const CastScale& cast, bool with_scale) const {
    const Fp8Row layout = args_.shape.c_row();
    row(token)[column()] = static_cast<char>(pack_e4m3(value * cast.factor, 0, 0, 0));
    if (with_scale) reinterpret_cast<float*>(row(token) + layout.scales_at())[layout.scale_of(column())] = cast.scale;
  }

  // A part is the columns of one token that one warp has. Each sends its magnitude to all blocks of the cluster.
  __device__ void cast_by_block([[maybe_unused]] float* sums, [[maybe_unused]] int parity) const {
#if __CUDA_ARCH__ >= 900
    __shared__ float both[2][S::kTokens][kMostClusterBlocks];  // a slower block may still read the previous tile's
    auto& magnitudes = both[parity];
    const cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
    const int part_columns = min(S::tile_columns(args_.shape), kWarpSize);
    const int in_block = (column() + args_.shape.n_offset) % Fp8Row::kBlock;
    const auto target = static_cast<unsigned>(in_block % part_columns);
    cluster.barrier_wait();
    for (int token = first_token(); token - first_token() < tokens_; token += tokens_at_once()) {
      const float value = token < tokens_ && inside() ? result(sums, token) : 0;
      const float largest = largest_of_lanes(fabsf(value), part_columns);
      if (token >= tokens_) continue;
      sums[token * S::kSumPitch + within()] = value;
      if (target < cluster.num_blocks()) {
        *cluster.map_shared_rank(&magnitudes[token][in_block / part_columns], target) = largest;
      }
    }
    cluster.sync();
    for (int token = first_token(); token < tokens_ && inside(); token += tokens_at_once()) {
      float largest = 0;
      for (int part = 0; part * part_columns < cluster.num_blocks() * S::tile_columns(args_.shape); ++part)
        largest = fmaxf(largest, magnitudes[token][part]);
      store_fp8(token, sums[token * S::kSumPitch + within()], CastScale::of_magnitude(args_.c_scaling, largest),
                in_block == 0 || column() == 0);
    }
#endif
  }

  const GroupedGemmArgs& args_;
  int tokens_;
  float2 column_scales_;  // of the linear weights and the gates
  ushort2 bias_bits_{};   // the same; converting them at once would wait for their loads
};

}  // namespace moebench::kernels::streaming
