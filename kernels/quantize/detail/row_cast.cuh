// The cast of one row to fp8 by a whole block, of any number of warps.
//
// A thread takes eight consecutive values, so 16 lanes share a block's scale, and has several such loads under way.
// The row goes in chunks from its start, and the scales wait in shared memory until its end. So the output only ever
// overwrites input that has been read, and the cast can work in place.
#pragma once

#include <algorithm>

#include "kernels/quantize/detail/scale.cuh"
#include "kernels/quantize/quantize.hpp"

namespace moebench::kernels {

class RowCast {
 public:
  static constexpr int kPerThread = 8;
  static constexpr int kLoadsInFlight = 4;

  static std::size_t shared_bytes(const Fp8Row& row) { return sizeof(float) * std::max(row.scales(), kWarpSize); }

  // Enough to take a short row in one chunk.
  static int warps_for(const Fp8Row& row) {
    constexpr int kMostWarps = 8;
    return std::min(ceil_div(row.columns + row.offset, kWarpSize * kPerThread * kLoadsInFlight), kMostWarps);
  }

  __device__ __forceinline__ RowCast(const QuantizeArgs& args, std::int64_t row, float* shared)
      : args_(args),
        from_(reinterpret_cast<const std::uint16_t*>(static_cast<const char*>(args.input) + row * args.input_pitch)),
        to_(static_cast<std::uint8_t*>(args.output) + row * args.output_pitch),
        shared_(shared),
        aligned_((reinterpret_cast<std::uintptr_t>(from_) + 2 * args.row.offset) % kVectorBytes == 0 &&
                 args.row.offset % kPerThread == 0) {}

  __device__ __forceinline__ void run() const {
    if (args_.type == DType::bf16) {
      run_as<bf16>();
    } else {
      run_as<fp16>();
    }
  }

 private:
  __device__ __forceinline__ int chunk_columns() const { return blockDim.x * kPerThread * kLoadsInFlight; }
  __device__ __forceinline__ static int column_of(int chunk_start, int load) {
    return chunk_start + static_cast<int>(load * blockDim.x + threadIdx.x) * kPerThread;
  }
  __device__ __forceinline__ bool whole(int column) const {
    return aligned_ && column >= 0 && column + kPerThread <= args_.row.columns;
  }

  // Zeros outside the row.
  __device__ __forceinline__ uint4 load(int column) const {
    if (whole(column)) return __ldcg(reinterpret_cast<const uint4*>(from_ + column));
    return column < args_.row.columns ? load_elements(from_, column, args_.row.columns) : uint4{};
  }

  __device__ __forceinline__ void load_chunk(int start, uint4 (&vectors)[kLoadsInFlight]) const {
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) vectors[i] = load(column_of(start, i));
  }

  __device__ __forceinline__ void store(int column, uint2 bytes) const {
    if (whole(column)) {
      *reinterpret_cast<uint2*>(to_ + column) = bytes;
      return;
    }
#pragma unroll 1
    for (int i = 0; i < kPerThread && column + i < args_.row.columns; ++i) {
      if (column + i >= 0) to_[column + i] = static_cast<std::uint8_t>((i < 4 ? bytes.x : bytes.y) >> (i % 4 * 8));
    }
  }

  template <typename T>
  __device__ __forceinline__ static float largest_in(const uint4& vector) {
    float largest = 0;
#pragma unroll
    for (const float value : Floats<T>::unpack(vector).at) largest = fmaxf(largest, fabsf(value));
    return largest;
  }

  // Goes through the row backwards, so that `vectors` ends with the first chunk.
  template <typename T>
  __device__ __forceinline__ float largest_of_row(uint4 (&vectors)[kLoadsInFlight]) const {
    float largest = 0;
    for (int start = (args_.row.columns - 1) / chunk_columns() * chunk_columns(); start >= 0;
         start -= chunk_columns()) {
      load_chunk(start, vectors);
#pragma unroll
      for (const uint4& vector : vectors) largest = fmaxf(largest, largest_in<T>(vector));
    }
    shared_[threadIdx.x / kWarpSize] = largest_of_lanes(largest, kWarpSize);
    __syncthreads();
    return largest_of_lanes(lane_index() < blockDim.x / kWarpSize ? shared_[lane_index()] : 0, kWarpSize);
  }

  template <typename T>
  __device__ __forceinline__ void run_as() const {
    constexpr int kLanesPerBlock = Fp8Row::kBlock / kPerThread;
    const Fp8Row& row = args_.row;
    const bool by_row = !row.by_block() && !row.by_tensor();
    const int first = row.by_block() ? -row.offset : 0;
    uint4 vectors[kLoadsInFlight];
    CastScale cast{};
    if (by_row) cast = CastScale::of_magnitude(args_.scaling, largest_of_row<T>(vectors));
    if (row.by_tensor()) cast = CastScale::given(args_.scaling);
    for (int start = first; start < row.columns; start += chunk_columns()) {
      if (!by_row || start > 0) load_chunk(start, vectors);
      if (args_.input == args_.output) __syncthreads();
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const int column = column_of(start, i);
        if (row.by_block()) {
          cast = CastScale::of_magnitude(args_.scaling, largest_of_lanes(largest_in<T>(vectors[i]), kLanesPerBlock));
          if (threadIdx.x % kLanesPerBlock == 0 && column < row.columns) shared_[row.scale_of(column)] = cast.scale;
        }
        const Floats<T> values = Floats<T>::unpack(vectors[i]);
        const auto four = [&](const float* at) {
          return pack_e4m3(at[0] * cast.factor, at[1] * cast.factor, at[2] * cast.factor, at[3] * cast.factor);
        };
        store(column, {four(values.at), four(values.at + 4)});
      }
    }
    __syncthreads();
    auto* scales = reinterpret_cast<float*>(to_ + row.scales_at());
    for (int i = threadIdx.x; i < row.scales(); i += blockDim.x) scales[i] = row.by_block() ? shared_[i] : cast.scale;
  }

  const QuantizeArgs& args_;
  const std::uint16_t* from_;
  std::uint8_t* to_;
  float* shared_;
  bool aligned_;
};

// By a whole block, once the previous kernel has ended.
__device__ __forceinline__ void cast_row(const QuantizeArgs& args, int row, void* shared) {
  if (args.valid_rows == nullptr || row < __ldcg(args.valid_rows))
    RowCast(args, row, static_cast<float*>(shared)).run();
}

}  // namespace moebench::kernels
