// The streaming kernel's copies and products for packed 4-bit weights. A warp takes one panel, and a few consecutive
// packs of each stage. It copies those itself, and expands them in registers as mma.sync's operand a.
#include "kernels/gemm/detail/packed_mma.cuh"
#include "kernels/gemm/detail/streaming_kernel.cuh"
#include "kernels/gemm/detail/streaming_tokens.cuh"

namespace moebench::kernels::streaming {
namespace {

template <typename S>
class PackedLoader : public TokenLoader<S> {
 public:
  __device__ PackedLoader(const GroupedGemmArgs& args, const Tile& tile)
      : TokenLoader<S>(args.shape, tile, 2 * PackedWeights{args.shape}.lead()), layout_{args.shape} {
    const int panel = min(static_cast<int>(blockIdx.x) * S::kRowWarps + S::row_warp(), layout_.panels() - 1);
    words_ = static_cast<const char*>(args.weights) + layout_.first_pack_at(tile.expert, panel) +
             lane_index() * kVectorBytes;
    records_ =
        static_cast<const char*>(args.weight_scales) + layout_.first_record_at(tile.expert, panel) + record_byte();
  }

  __device__ int steps() const { return ceil_div(layout_.packs(), S::kSlices * S::kPacks); }

  // Past the last pack it repeats that one. The tokens are zeros there.
  __device__ void copy_weights(unsigned stage, int step) const {
    const int first = (step * S::kSlices + S::slice()) * S::kPacks;
    const int last = layout_.packs() - 1;
#pragma unroll
    for (int i = 0; i < S::kPacks; ++i) {
      cp_async_16_once(stage + S::words_at(i), words_ + min(first + i, last) * PackedWeights::kPackBytes);
    }
    const int own = lane_index() / kLanesPerRecord;
    if (own < S::kPacks && record_byte() < layout_.record_bytes()) {
      cp_async_16_once(stage + S::record_at(own) + record_byte(),
                       records_ + layout_.record_of(min(first + own, last)) * layout_.record_bytes());
    }
  }

 private:
  static constexpr int kLanesPerRecord = 8;
  static_assert(S::kPacks * kLanesPerRecord <= kWarpSize);
  __device__ static int record_byte() {
    return lane_index() % kLanesPerRecord * kVectorBytes;
  }

  PackedWeights layout_;
  const char* words_;
  const char* records_;
};

template <typename S, typename Decoder>
class PackedAccumulator {
 public:
  __device__ explicit PackedAccumulator(const GemmShape& shape) : layout_{shape}, decoder_(shape.format) {}

  __device__ void multiply(const std::byte* stage, int tokens) {
#pragma unroll
    for (int i = 0; i < S::kPacks; ++i) {
      const auto* record = reinterpret_cast<const unsigned*>(stage + S::record_at(i)) + lane_index() / 4;
      const auto scales = decoder_.scales([&](int bytes) { return record[bytes / 4]; });
      uint4 weights[4];
      expand_pack<Decoder>(*reinterpret_cast<const uint4*>(stage + S::words_at(i)), scales, weights);
#pragma unroll
      for (int group = 0; group < kGroups; ++group) {
        if (group > 1 && group * 8 >= tokens) break;
        const uint4 inputs = load_tokens<S>(stage, group, (S::slice() * S::kPacks + i) * 4);
        multiply_pack<typename S::Element>(sums_[group], weights, inputs);
      }
    }
  }

  // As [slice][token][weight row], the gates in the second half of the rows.
  __device__ void store(float* shared) const {
    float* own = shared + (S::slice() * S::kTokens + lane_index() % 4 * 2) * S::kSumPitch;
#pragma unroll
    for (int own_row = 0; own_row < 4; ++own_row) {
      const int row =
          layout_.matrix_of(own_row) * S::kRows / 2 + layout_.column_of(S::row_warp(), lane_index(), own_row);
#pragma unroll
      for (int i = 0; i < 2 * kGroups; ++i)
        own[(i / 2 * 8 + i % 2) * S::kSumPitch + row] = sums_[i / 2][2 * own_row + i % 2];
    }
  }

 private:
  static constexpr int kGroups = S::kTokens / 8;

  PackedWeights layout_;
  Decoder decoder_;
  float sums_[kGroups][8] = {};
};

// A stage holds the token rows, then each warp's packs, then their records.
template <typename Decoder, typename Block>
struct PackedShape : BlockLayout<typename Decoder::Element, Block, PackedWeights::kPanelRows> {
  using Base = BlockLayout<typename Decoder::Element, Block, PackedWeights::kPanelRows>;
  using Loader = PackedLoader<PackedShape>;
  using Accumulator = PackedAccumulator<PackedShape, Decoder>;

  static constexpr int kFirstTokenRow = 0;
  static constexpr int kPacks = Block::kDepth / PackedWeights::kPackDepth / Base::kSlices;  // of a warp in a stage
  static constexpr int kStageBytes = packed_stage_bytes(Block::kRows, Block::kTokens, Block::kDepth);
  static constexpr int kWordsAt = Block::kTokens * Base::kRowBytes;
  static constexpr int kRecordsAt = kWordsAt + kWarps * kPacks * PackedWeights::kPackBytes;

  __device__ static unsigned words_at(int pack) {
    return kWordsAt + (threadIdx.x / kWarpSize * kPacks + pack) * PackedWeights::kPackBytes +
           lane_index() * kVectorBytes;
  }
  __device__ static unsigned record_at(int pack) {
    return kRecordsAt + (threadIdx.x / kWarpSize * kPacks + pack) * PackedWeights::kMostRecordBytes;
  }
  __device__ static float2 column_scales(const GroupedGemmArgs& args, int expert, int /*column*/) {
    return __ldg(
        reinterpret_cast<const float2*>(matrix_factors(args, expert, PackedWeights{args.shape}.scale_bytes())));
  }
};

}  // namespace

cudaError_t launch_4_bit(const GroupedGemmArgs& args, const StreamingTactic& tactic, bool chained,
                         const Launch& launch) {
  return with_16_bit_type(args.type, [&](auto zero) {
    return with_decoder<decltype(zero)>(args.shape.format, [&](auto tag) {
      return launch_as<PackedShape, typename decltype(tag)::Type, CompiledFor4Bits>(args, tactic, chained, launch);
    });
  });
}

}  // namespace moebench::kernels::streaming
