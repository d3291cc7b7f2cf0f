// The wgmma kernel's math warps for fp8.
//
// The tensor cores keep only about 14 bits of an fp8 sum. So a stage is 128 of k, and each of its two halves of 128
// weight columns is multiplied into registers of its own, which are then scaled and added to the tile's sums in fp32.
// While one warpgroup adds, the other has the tensor cores. A gated tile is one block of linear columns and its gates,
// so a warp holds all the values that share a scale when C is cast again.
#include "kernels/gemm/detail/wgmma_consumer.cuh"
#include "kernels/gemm/detail/wgmma_epilogue.cuh"
#include "kernels/gemm/detail/wgmma_fp8_epilogue.cuh"
#include "kernels/gemm/detail/wgmma_fp8_scales.cuh"
#include "kernels/gemm/detail/wgmma_kernel.cuh"

namespace moebench::kernels {

class Fp8MathWarp : Consumer {
 public:
  static constexpr int kWidth = kFp8Width;
  using Operands = PlainOperands<kWidth, WeightOrder::nk, ScaleLoader>;

  __device__ __forceinline__ Fp8MathWarp(Pipeline& pipeline, const GemmPlan& plan, int warp)
      : Consumer(pipeline, plan, warp) {}

  __device__ __forceinline__ void run() {
    for (RingPlace entry;; entry.advance(kTileRing)) {
      const TileRows& rows = wait_for_tile(pipeline_, plan_, entry);
      const int steps = __shfl_sync(kAllLanes, rows.tile.steps, 0);
      if (steps == 0) return;
      const int first_step = __shfl_sync(kAllLanes, rows.tile.first_step, 0);
      cursor_.begin_tile(plan_.args.shape, first_step);
      if (has_rows(rows)) {
        compute(rows, entry.index, steps);
      } else {
        pass_stages(steps);
        cursor_.advance(plan_.args.shape, steps);
      }
      free_tile(entry);
    }
  }

 private:
  static constexpr int kSums = kWidth / 2;
  static constexpr int kHalfSums = kSums / 2;

  __device__ __forceinline__ ScaleMemory& scales() const { return ScaleMemory::of(pipeline_, plan_); }

  __device__ __forceinline__ static void issue(float (&block)[kHalfSums], std::uint64_t a, std::uint64_t b) {
    constexpr int kBytesPerWgmma = 32;
    pin_registers(block);
    wgmma_fence();
#pragma unroll
    for (int byte = 0; byte < kSwizzleBytes; byte += kBytesPerWgmma) {
      wgmma_e4m3(block, a + byte / 16, b + byte / 16, byte > 0);
    }
    wgmma_commit();
  }

  __device__ __forceinline__ void multiply_stage(float (&sums)[kSums], float (&block)[kHalfSums]) {
    // The shuffle tells the compiler that descriptors can live in uniform registers.
    const unsigned stage = __shfl_sync(kAllLanes, pipeline_.stage<kWidth>(stage_.index), 0);
    const std::uint64_t a = swizzled_tile(stage + warp_ / 4 * kHalfTileBytes);
    const std::uint64_t b = swizzled_tile(stage + 2 * kHalfTileBytes);
    wait_for_stage();
    if (gathers_rows(plan_)) fence_async_shared();  // cp.async writes as ordinary stores do
    float row_scales[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      issue(block, a, b + half * kWidth / 2 * kSwizzleBytes / 16);
      if (half == 0) {
        row_scales[0] = load_shared_float(own_scales_ + cursor_.bytes());
        row_scales[1] = load_shared_float(own_scales_ + cursor_.bytes() + 8 * kVectorBytes);
      }
      const float weight_scale = load_shared_float(shared_address(&pipeline_.weight_scales[stage_.index][half]));
      const float factors[2] = {row_scales[0] * weight_scale, row_scales[1] * weight_scale};
      wgmma_wait<0>();
      pin_registers(block);
      if (half == 1) {
        __syncwarp();  // all lanes have read their scales
        free_stage(stage_.index);
      }
#pragma unroll
      for (int i = 0; i < kHalfSums; ++i) {
        sums[half * kHalfSums + i] = fmaf(block[i], factors[i / 2 % 2], sums[half * kHalfSums + i]);
      }
    }
    stage_.advance(plan_.tactic.stages);
  }

  __device__ __forceinline__ void scale_columns(float (&sums)[kSums], int entry) const {
    const auto* own = reinterpret_cast<const float2*>(scales().columns[entry]) + lane_index() % 4;
#pragma unroll
    for (int i = 0; i < kSums; i += 2) {
      const float2 pair = own[i / 4 * 4];
      sums[i] *= pair.x;
      sums[i + 1] *= pair.y;
    }
  }

  __device__ __forceinline__ void compute(const TileRows& rows, int entry, int steps) {
    float sums[kSums] = {};
    float block[kHalfSums];
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      cursor_.advance(plan_.args.shape);
      multiply_stage(sums, block);
    }
    if (warp_ * kRowsPerWarp >= rows.tile.rows) return;
    if (rows.tile.pieces > 1 && !reduce_split_k(plan_, rows.tile, warp_, sums)) return;
    if (scales_by_channel(plan_.args.shape)) scale_columns(sums, entry);
    activate_rows<true>(plan_.args, rows, warp_ * kRowsPerWarp, sums);
    Fp8Epilogue(pipeline_, plan_, rows, warp_).store(sums);
  }

  ScaleCursor cursor_;
  unsigned own_scales_ = kept_in_register(shared_address(scales().rows[0][warp_ * kRowsPerWarp + lane_index() / 4]));
};

cudaError_t launch_wgmma_gemm_fp8(const GemmPlan& plan, const Launch& launch) {
  return launch_wgmma_kernel<Fp8MathWarp>(plan, launch);
}

}  // namespace moebench::kernels
