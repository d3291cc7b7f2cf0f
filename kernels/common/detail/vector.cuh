// 16-byte vectors of bf16, fp16 or fp32, their fp32 form, and the step from a DType to its C++ type.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

#include "kernels/common/dtype.hpp"

namespace moebench::kernels {

using bf16 = __nv_bfloat16;
using fp16 = __half;
enum class e4m3 : unsigned char {};

constexpr int kWarpSize = 32;
constexpr unsigned kAllLanes = 0xffffffffU;
constexpr int kVectorBytes = 16;
template <typename T>
constexpr int kPerVector = kVectorBytes / static_cast<int>(sizeof(T));

__device__ __forceinline__ int lane_index() {
  return static_cast<int>(threadIdx.x % kWarpSize);
}

// The sum of `value` over this lane and the lower ones. By the whole warp.
__device__ __forceinline__ int sum_up_to_lane(int value, int lane) {
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const int below = __shfl_up_sync(kAllLanes, value, distance);
    if (lane >= distance) value += below;
  }
  return value;
}

__device__ __forceinline__ float sum_of_warp(float value) {
#pragma unroll
  for (int step = kWarpSize / 2; step > 0; step /= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

// Consecutive elements that are loaded and stored at once.
template <typename T, int kCount>
struct alignas(sizeof(T) * kCount) Elements {
  T at[kCount];
};

// Eight 16-bit values of a row of any alignment, from `first` on. Those outside [0, length) are zeros.
__device__ __forceinline__ uint4 load_elements(const std::uint16_t* row, int first, int length) {
  uint4 vector{};
#pragma unroll 1
  for (int i = first; i < first + 8; ++i) {
    const unsigned next = i >= 0 && i < length ? __ldcg(row + i) : 0;
    vector = {__funnelshift_r(vector.x, vector.y, 16), __funnelshift_r(vector.y, vector.z, 16),
              __funnelshift_r(vector.z, vector.w, 16), __funnelshift_r(vector.w, next, 16)};
  }
  return vector;
}

// The two 16-bit values in a word, low half first.
template <typename T>
__device__ __forceinline__ float2 unpack_pair(unsigned word) {
  if constexpr (std::is_same_v<T, bf16>) {
    return {__uint_as_float(word << 16), __uint_as_float(word & 0xffff0000U)};
  } else {
    return __half22float2(*reinterpret_cast<const __half2*>(&word));
  }
}

template <typename T>
__device__ __forceinline__ unsigned pack_pair(float low, float high) {
  if constexpr (std::is_same_v<T, bf16>) {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return *reinterpret_cast<const unsigned*>(&pair);
  } else {
    const __half2 pair = __floats2half2_rn(low, high);
    return *reinterpret_cast<const unsigned*>(&pair);
  }
}

// Four values as e4m3, lowest byte first; those beyond +-448 saturate. Before sm_89 there is no such instruction.
__device__ __forceinline__ unsigned pack_e4m3(float a, float b, float c, float d) {
#if __CUDA_ARCH__ >= 890
  unsigned short low, high;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(low) : "f"(b), "f"(a));
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(high) : "f"(d), "f"(c));
  return low | (static_cast<unsigned>(high) << 16);
#else
  const auto convert = [](float value) {
    // Scaling by 2^-120 lines e4m3's exponents, subnormals included, up with fp32's.
    const unsigned bits = __float_as_uint(fminf(fabsf(value), 448.0F) * 0x1p-120F);
    const unsigned magnitude = isnan(value) ? 0x7fU : (bits + 0x7ffffU + ((bits >> 20) & 1U)) >> 20;
    return magnitude | ((__float_as_uint(value) >> 24) & 0x80U);
  };
  return convert(a) | (convert(b) << 8) | (convert(c) << 16) | (convert(d) << 24);
#endif
}

// The elements of one vector of T, held in fp32.
template <typename T>
struct Floats {
  float at[kPerVector<T>];

  __device__ __forceinline__ static Floats unpack(const uint4& vector) {
    const unsigned words[4] = {vector.x, vector.y, vector.z, vector.w};
    Floats values;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if constexpr (std::is_same_v<T, float>) {
        values.at[i] = __uint_as_float(words[i]);
      } else {
        const float2 pair = unpack_pair<T>(words[i]);
        values.at[2 * i] = pair.x;
        values.at[2 * i + 1] = pair.y;
      }
    }
    return values;
  }

  __device__ __forceinline__ uint4 pack() const {
    if constexpr (std::is_same_v<T, float>) {
      return {__float_as_uint(at[0]), __float_as_uint(at[1]), __float_as_uint(at[2]), __float_as_uint(at[3])};
    } else {
      return {pack_pair<T>(at[0], at[1]), pack_pair<T>(at[2], at[3]), pack_pair<T>(at[4], at[5]),
              pack_pair<T>(at[6], at[7])};
    }
  }

  __device__ __forceinline__ void add(const uint4& vector, float weight = 1.0F) {
    const Floats other = unpack(vector);
#pragma unroll
    for (int i = 0; i < kPerVector<T>; ++i) at[i] = fmaf(other.at[i], weight, at[i]);
  }
};

// Calls `function(T{})` with the C++ type of a 16-bit DType.
template <typename Function>
cudaError_t with_16_bit_type(DType type, Function&& function) {
  if (type == DType::bf16) return function(bf16{});
  if (type == DType::fp16) return function(fp16{});
  return cudaErrorInvalidValue;
}

// The same, with fp32 too.
template <typename Function>
cudaError_t with_float_type(DType type, Function&& function) {
  return type == DType::fp32 ? function(float{}) : with_16_bit_type(type, function);
}

}  // namespace moebench::kernels
