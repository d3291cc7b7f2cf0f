// The decoders that expand packed 4-bit weights in registers. kernels/quantize/detail/packed_bits.hpp explains the
// bits.
//
// `scales(read)` takes a lane's words of a record from `read(bytes)`, which counts from its word in the first plane.
// `expand` turns word 2h + m of a pack into the tensor cores' operand.
#pragma once

#include "kernels/common/detail/vector.cuh"
#include "kernels/gemm/grouped_gemm.hpp"
#include "kernels/quantize/detail/packed_bits.hpp"
#include "kernels/quantize/packed_weights.hpp"

namespace moebench::kernels {

// Arithmetic on pairs. The hardware copies one half of an operand into both for free.
template <typename T>
struct Pairs {
  using Pair = std::conditional_t<std::is_same_v<T, bf16>, __nv_bfloat162, __half2>;
  static constexpr DType kType = std::is_same_v<T, bf16> ? DType::bf16 : DType::fp16;

  __device__ __forceinline__ static Pair of(unsigned word) { return *reinterpret_cast<const Pair*>(&word); }
  __device__ __forceinline__ static unsigned bits(Pair pair) { return *reinterpret_cast<const unsigned*>(&pair); }
  __device__ __forceinline__ static Pair twice(unsigned word, int half) {
    const T value = half == 0 ? of(word).x : of(word).y;
    return {value, value};
  }
};

// mxfp4 and nvfp4. Every product of a value and its scale is exact.
template <typename T>
class E2m1Decoder {
 public:
  using Element = T;
  struct Scales {
    unsigned pairs[4];  // by word of the pack
  };

  __device__ __forceinline__ explicit E2m1Decoder(const WeightFormat& format)
      : bytes_(packed::ByteScales::of(Pairs<T>::kType, format)),
        last_plane_(format.matrix_scale ? PackedWeights::kPlaneBytes : 0) {}

  template <typename Read>
  __device__ __forceinline__ Scales scales(Read&& read) const {
    const unsigned first = read(0);
    const unsigned last = read(last_plane_);
    return {{bytes_.pair(first, 0), bytes_.pair(first, 1), bytes_.pair(last, 0), bytes_.pair(last, 1)}};
  }

  __device__ __forceinline__ static uint4 expand(unsigned word, const Scales& scales, int index) {
    using P = Pairs<T>;
    const auto pair = [&](int which) {
      const unsigned values = packed::e2m1_pair(P::kType, word, which);
      return P::bits(__hmul2(P::of(values), P::twice(scales.pairs[index], which % 2)));
    };
    return {pair(0), pair(1), pair(2), pair(3)};
  }

 private:
  packed::ByteScales bytes_;
  int last_plane_;
};

// int4, with or without zero points. u - z is exact, and its product with the scale is rounded to T.
template <typename T, bool kZeroPoints>
class Uint4Decoder {
 public:
  using Element = T;
  struct Scales {
    unsigned pairs[2];
    unsigned zeros[2];  // with the values' bias
  };

  __device__ __forceinline__ explicit Uint4Decoder(const WeightFormat& /*format*/) {}

  template <typename Read>
  __device__ __forceinline__ Scales scales(Read&& read) const {
    constexpr int kPlane = PackedWeights::kPlaneBytes;
    const int half = lane_index() / 16;
    const unsigned zeros = kZeroPoints ? read(2 * kPlane - half * kPlane / 2) >> (4 * half) & 0x0f0f0f0fU : 0x08080808U;
    return {{read(0), read(kPlane)}, {__byte_perm(zeros, kBias, 0x5250), __byte_perm(zeros, kBias, 0x5351)}};
  }

  __device__ __forceinline__ static uint4 expand(unsigned word, const Scales& scales, int index) {
    using P = Pairs<T>;
    const auto pair = [&](int which) {
      constexpr int kAndOr = 0xea;
      unsigned values;
      asm("lop3.b32 %0, %1, 0x000f000f, %2, %3;" : "=r"(values) : "r"(word >> (4 * which)), "n"(kBias), "n"(kAndOr));
      const auto centred = __hsub2(P::of(values), P::twice(scales.zeros[index % 2], which % 2));
      return P::bits(__hmul2(centred, P::twice(scales.pairs[index % 2], which % 2)));
    };
    return {pair(0), pair(1), pair(2), pair(3)};
  }

 private:
  static constexpr unsigned kBias = packed::uint4_bias(Pairs<T>::kType);
};

// The four operands of a lane's part of a pack.
template <typename Decoder>
__device__ __forceinline__ void expand_pack(const uint4& words, const typename Decoder::Scales& scales,
                                            uint4 (&operands)[4]) {
  operands[0] = Decoder::expand(words.x, scales, 0);
  operands[1] = Decoder::expand(words.y, scales, 1);
  operands[2] = Decoder::expand(words.z, scales, 2);
  operands[3] = Decoder::expand(words.w, scales, 3);
}

// Two factors: on the sums of a lane's own rows 0 and 1, and 2 and 3.
__device__ __forceinline__ const float* matrix_factors(const GroupedGemmArgs& args, int expert,
                                                       std::int64_t scale_bytes) {
  return reinterpret_cast<const float*>(static_cast<const char*>(args.weight_scales) + expert * scale_bytes);
}

// Passes a type that cannot be made on the host to a generic lambda.
template <typename T>
struct TypeTag {
  using Type = T;
};

// Calls `function` with the tag of the format's decoder.
template <typename T, typename Function>
cudaError_t with_decoder(const WeightFormat& format, Function&& function) {
  if (format.values == WeightFormat::Values::e2m1) return function(TypeTag<E2m1Decoder<T>>{});
  if (format.zero_points) return function(TypeTag<Uint4Decoder<T, true>>{});
  return function(TypeTag<Uint4Decoder<T, false>>{});
}

}  // namespace moebench::kernels
