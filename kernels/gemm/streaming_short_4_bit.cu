// The streaming GEMM for short rows of packed 4-bit weights. A block's panels lie side by side in memory and are small,
// so it copies them all to shared memory at once, while the previous kernel still runs. Each warp then takes whole
// panels against up to 16 tokens, and stores its sums straight from its registers.
#include "kernels/gemm/detail/activation.cuh"
#include "kernels/gemm/detail/packed_mma.cuh"
#include "kernels/gemm/detail/short_rows_kernel.cuh"

namespace moebench::kernels::streaming {
namespace {

template <typename Decoder>
class ShortPackedRows {
  using T = typename Decoder::Element;
  static constexpr int kGroups = kShortRowTokens / 8;
  static constexpr int kThreadsPerToken = kThreads / kShortRowTokens;

 public:
  static constexpr int kBlocksPerSm = 4;

  struct Memory {
    Destination destinations[kShortRowTokens];
  };

  __device__ ShortPackedRows(const GroupedGemmArgs& args, const Tile& tile, int first_column, int end_column,
                             Memory& memory)
      : args_(args),
        tile_(tile),
        memory_(memory),
        first_panel_(first_column / PackedWeights::kPanelRows),
        places_{layout_, ceil_div(end_column - first_column, PackedWeights::kPanelRows)} {}

  __device__ void run() const {
    extern __shared__ __align__(128) std::byte copies[];
    // Before the weights' copies, behind which these loads would queue.
    const int token = threadIdx.x / kThreadsPerToken;
    const int row_of_a = token < tile_.tokens ? row_of(args_, args_.a_rows, tile_.first_position + token) : -1;
    const float factor = __ldg(matrix_factors(args_, tile_.expert, layout_.scale_bytes()));
    copy_weights(copies, args_.weights, layout_.first_pack_at(tile_.expert, first_panel_), places_.records_at());
    copy_weights(copies + places_.records_at(), args_.weight_scales,
                 layout_.first_record_at(tile_.expert, first_panel_), places_.tokens_at() - places_.records_at());
    if (threadIdx.x < tile_.tokens) {
      const Destination own = destination_of(args_, tile_.first_position + threadIdx.x);
      memory_.destinations[threadIdx.x] = {own.row, own.scale * factor};
    }
    if (!args_.beside) wait_for_previous_kernel();
    start_packed_row_copy(copies + places_.tokens_at() + token * places_.token_pitch(),
                          static_cast<const char*>(args_.a) + std::int64_t{max(row_of_a, 0)} * args_.a_pitch,
                          row_of_a < 0 ? 0 : args_.shape.k, layout_, threadIdx.x % kThreadsPerToken, kThreadsPerToken);
    cp_async_commit();
    cp_async_wait<0>();
    __syncthreads();
#pragma unroll 1
    for (int panel = threadIdx.x / kWarpSize; panel < places_.panels; panel += kWarps) {
      float sums[kGroups][8] = {};
      multiply(sums, copies, panel);
      store(sums, (first_panel_ + panel) * PackedWeights::kPanelRows + lane_index() / 4 * 4);
    }
  }

 private:
  __device__ static void copy_weights(std::byte* to, const void* all, std::int64_t first, int bytes) {
    const char* from = static_cast<const char*>(all) + first;
#pragma unroll 2
    for (int at = threadIdx.x * kVectorBytes; at < bytes; at += kThreads * kVectorBytes) {
      cp_async_16_once(shared_address(to + at), from + at);
    }
  }

  __device__ void multiply(float (&sums)[kGroups][8], const std::byte* copies, int panel) const {
    const Decoder decoder(args_.shape.format);
    const std::byte* words = copies + panel * layout_.packs() * PackedWeights::kPackBytes + lane_index() * kVectorBytes;
    const std::byte* records = copies + places_.records_at() + panel * layout_.records() * layout_.record_bytes();
    const std::byte* tokens =
        copies + places_.tokens_at() + lane_index() % 8 * places_.token_pitch() + lane_index() / 8 * kVectorBytes;
#pragma unroll 1
    for (int pack = 0; pack < layout_.packs(); ++pack) {
      const auto* record =
          reinterpret_cast<const unsigned*>(records + layout_.record_of(pack) * layout_.record_bytes());
      const auto scales = decoder.scales([&](int bytes) { return record[lane_index() / 4 + bytes / 4]; });
      uint4 weights[4];
      expand_pack<Decoder>(*reinterpret_cast<const uint4*>(words + pack * PackedWeights::kPackBytes), scales, weights);
#pragma unroll
      for (int group = 0; group < kGroups; ++group) {
        if (group > 0 && group * 8 >= tile_.tokens) break;
        const std::byte* row = tokens + group * 8 * places_.token_pitch() + pack * PackedWeights::kPackInputBytes;
        multiply_pack<T>(sums[group], weights, load_matrices<false>(row));
      }
    }
  }

  // The lane's own rows are the four columns from `column` on.
  __device__ void store(const float (&sums)[kGroups][8], int column) const {
    if (column >= args_.shape.n) return;
    float bias[4] = {};
    if (args_.bias != nullptr) {
#pragma unroll
      for (int row = 0; row < 4; ++row) bias[row] = BiasRow(args_, tile_.expert).at(0, column + row);
    }
#pragma unroll
    for (int i = 0; i < 2 * kGroups; ++i) {
      const int token = i / 2 * 8 + lane_index() % 4 * 2 + i % 2;
      if (token >= tile_.tokens) break;
      const Destination to = memory_.destinations[token];
      const auto value = [&](int row) { return fmaf(sums[i / 2][2 * row + i % 2], to.scale, bias[row]); };
      *reinterpret_cast<uint2*>(static_cast<char*>(args_.c) + std::int64_t{to.row} * args_.c_pitch + 2 * column) = {
          pack_pair<T>(value(0), value(1)), pack_pair<T>(value(2), value(3))};
    }
  }

  const GroupedGemmArgs& args_;
  const PackedWeights layout_{args_.shape};
  const Tile& tile_;
  Memory& memory_;
  int first_panel_;
  ShortPackedBlock places_;
};

}  // namespace

cudaError_t launch_short_4_bit(const GroupedGemmArgs& args, const StreamingTactic& tactic, bool chained,
                               const Launch& launch) {
  return with_16_bit_type(args.type, [&](auto zero) {
    return with_decoder<decltype(zero)>(args.shape.format, [&](auto tag) {
      return launch_with_short_rows<ShortPackedRows<typename decltype(tag)::Type>>(
          args, tactic.rows, short_packed_bytes(args.shape, tactic), chained, launch);
    });
  });
}

}  // namespace moebench::kernels::streaming
