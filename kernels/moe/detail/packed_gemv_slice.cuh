// GemvSlice for packed 4-bit weights: one panel, over some of its packs.
//
// A step is one pack, which goes from global memory into registers and is expanded there. All eight columns of
// mma.sync's operand b hold the vector, so the four lanes of a row get the same four sums, and each half of them
// passes on two.
#pragma once

#include "kernels/gemm/detail/packed_mma.cuh"

namespace moebench::kernels {

template <typename Decoder>
class PackedGemvSlice {
 public:
  static constexpr bool kFp8 = false;
  static constexpr bool kPacked = true;
  static constexpr int kRows = PackedWeights::kPanelRows;
  static constexpr int kLanesPerResult = 2;
  static constexpr int kSecondColumn = 1;
  static constexpr int kStepsInFlight = 4;

  __host__ __device__ static int steps(const GemmShape& shape) { return PackedWeights{shape}.packs(); }
  __host__ __device__ static std::int64_t expert_bytes(const GemmShape& shape) {
    return PackedWeights{shape}.value_bytes();
  }
  __device__ static constexpr int column_step(bool gated) { return gated ? 1 : 2; }

  __device__ __forceinline__ PackedGemvSlice(const GroupedGemmArgs& args, int first_column, int slice, int share)
      : args_(args),
        panel_(layout_.panel_of(first_column)),
        pack_(slice * share),
        end_(min(pack_ + share, layout_.packs())) {}

  // Starts the first loads. A negative expert has no weights.
  __device__ __forceinline__ void start(int expert) {
    if (expert < 0) end_ = 0;
    packs_ = static_cast<const char*>(args_.weights) + layout_.first_pack_at(expert, panel_) +
             pack_ * PackedWeights::kPackBytes + lane_index() * kVectorBytes;
    records_ =
        static_cast<const char*>(args_.weight_scales) + layout_.first_record_at(expert, panel_) + lane_index() / 4 * 4;
    load();
    if (expert < 0) return;
    factor_ = __ldg(matrix_factors(args_, expert, layout_.scale_bytes()) + lane_index() % 2);
  }

  // `vector` is what start_packed_row_copy made of a row of A. Returns a column and its gate, or two columns.
  __device__ __forceinline__ float2 multiply(const std::byte* vector) {
    float sums[8] = {};
#pragma unroll 1
    while (pack_ < end_) {
#pragma unroll
      for (int i = 0; i < kStepsInFlight; ++i) {
        if (i == 0 || pack_ + i < end_) add_pack(sums, i, vector);
      }
      pack_ += kStepsInFlight;
      load();
    }
    const bool later = lane_index() % 4 >= 2;
    const float2 own = args_.shape.gated() ? float2{later ? sums[2] : sums[0], later ? sums[6] : sums[4]}
                                           : float2{later ? sums[4] : sums[0], later ? sums[6] : sums[2]};
    return {own.x * __shfl_sync(kAllLanes, factor_, 0), own.y * __shfl_sync(kAllLanes, factor_, 1)};
  }

 private:
  static constexpr int kMostRecordWords = 3;

  // Lane i of a row's four loads the record of step i. The decoder says which words it needs. Decoding them here would
  // wait for their loads, so add_pack hands them to it again in the same order.
  __device__ __forceinline__ void load() {
    if (const int own = pack_ + lane_index() % 4; own < end_) {
      const char* record = records_ + layout_.record_of(own) * layout_.record_bytes();
      unsigned* kept = record_words_;
      decoder().scales([&](int bytes) { return *kept++ = __ldg(reinterpret_cast<const unsigned*>(record + bytes)); });
    }
#pragma unroll
    for (int i = 0; i < kStepsInFlight; ++i) {
      load_16<true>(words_[i], packs_ + i * PackedWeights::kPackBytes, policy_, pack_ + i < end_);
    }
    packs_ += kStepsInFlight * PackedWeights::kPackBytes;
  }

  __device__ __forceinline__ void add_pack(float (&sums)[8], int i, const std::byte* vector) const {
    const unsigned* kept = record_words_;
    const auto scales = decoder().scales([&](int /*bytes*/) { return __shfl_sync(kAllLanes, *kept++, i, 4); });
    uint4 weights[4];
    expand_pack<Decoder>(words_[i], scales, weights);
    const std::byte* inputs = vector + (pack_ + i) * PackedWeights::kPackInputBytes + lane_index() / 8 * kVectorBytes;
    multiply_pack<typename Decoder::Element>(sums, weights, load_matrices<false>(inputs));
  }

  __device__ __forceinline__ Decoder decoder() const {
    return Decoder(args_.shape.format);
  }

  const GroupedGemmArgs& args_;
  const PackedWeights layout_{args_.shape};
  std::uint64_t policy_ = read_once_policy();
  int panel_;
  int pack_;
  int end_;
  const char* packs_;
  const char* records_;
  float factor_ = 0;  // odd lanes have that of the gates
  uint4 words_[kStepsInFlight] = {};
  unsigned record_words_[kMostRecordWords] = {};
};

}  // namespace moebench::kernels
