// The tactics of the wgmma kernel (detail/wgmma_kernel.cuh), and its heuristic.
#include <algorithm>
#include <array>
#include <cstdio>

#include "kernels/gemm/detail/family.hpp"
#include "kernels/gemm/detail/plan.hpp"

namespace moebench::kernels {
namespace {

// The widths that the kernel is built for, with the stages that fit an H100.
struct Width {
  int columns;
  int stages;
};
constexpr std::array<Width, 4> kWidths{{{256, 4}, {192, 5}, {176, 5}, {128, 6}}};

constexpr int kUsualBand = 16;
constexpr int kUsualSplits = 8;
constexpr int kMaxBand = 1024;
constexpr GemmTactic kPackedTactic{true, kPackedWidth, kMaxGemmStages, 1, kUsualBand, kUsualSplits};

bool is_implemented(const GemmTactic& tactic) {
  return std::any_of(kWidths.begin(), kWidths.end(), [&](Width width) { return width.columns == tactic.width; }) &&
         tactic.stages >= 2 && tactic.stages <= kMaxGemmStages && (tactic.cluster == 1 || tactic.cluster == 2) &&
         tactic.band > 0 && tactic.band <= kMaxBand && tactic.band % tactic.cluster == 0 && tactic.splits > 0 &&
         tactic.splits <= kMaxGemmSplits;
}

// In units of one weight column of one row tile. Each column tile loads the rows of A again, which is what makes narrow
// tiles slower than their share of the arithmetic.
int cost_of_row_tile(const GemmShape& shape, int width) {
  constexpr int kColumnsWorthOfRows = 48;
  return ceil_div(shape.weight_columns(), width) * (width + kColumnsWorthOfRows);
}

// Only experts with several row tiles have weights to share. An odd number of column tiles can leave a block idle for
// each expert, which matters when an expert has few tiles.
bool suits_clusters(const GemmShape& shape, int width) {
  constexpr int kEnoughTiles = 4;
  const int column_tiles = ceil_div(shape.weight_columns(), width);
  const std::int64_t row_tiles = shape.rows / std::max(shape.experts, 1) / kGemmTileRows;
  return row_tiles >= 1 && (column_tiles % 2 == 0 || row_tiles * column_tiles >= kEnoughTiles);
}

class WgmmaFamily final : public GemmFamily {
 public:
  bool owns(const ExpertTactic& tactic) const override {
    return std::holds_alternative<GemmTactic>(tactic) && std::get<GemmTactic>(tactic).wgmma;
  }

  std::vector<ExpertTactic> tactics(const WeightFormat& format) const override {
    if (format.four_bit()) return {kPackedTactic};
    std::vector<ExpertTactic> all;
    for (const Width width : kWidths) {
      if (format.fp8() && width.columns != kFp8Width) continue;
      for (const int cluster : {1, 2}) {
        all.emplace_back(GemmTactic{true, width.columns, width.stages, cluster, kUsualBand, kUsualSplits});
      }
    }
    all.emplace_back(GemmTactic{true, kWidths[0].columns, kWidths[0].stages, 2, kUsualBand / 2, kUsualSplits});
    all.emplace_back(GemmTactic{true, kWidths[0].columns, kWidths[0].stages, 2, kUsualBand, 1});
    return all;
  }

  std::optional<ExpertTactic> parse(const std::string& name) const override {
    GemmTactic tactic{true};
    // NOLINTNEXTLINE(cert-err34-c): four digits cannot overflow, and the name is spelt out again to check it
    const int read = std::sscanf(name.c_str(), "wgmma-128x%4d-s%4d-c%4d-b%4d-k%4d", &tactic.width, &tactic.stages,
                                 &tactic.cluster, &tactic.band, &tactic.splits);
    if (read <= 0 || tactic.name() != name || !is_implemented(tactic)) return std::nullopt;
    return tactic;
  }

  std::optional<ExpertTactic> choose(const GemmShape& shape, const Launch& launch) const override {
    if (shape.format.four_bit() && !unfit(kPackedTactic, shape, launch)) return kPackedTactic;
    std::optional<GemmTactic> best;
    for (const Width width : kWidths) {
      const GemmTactic tactic{true, width.columns, width.stages, 1, kUsualBand, kUsualSplits};
      if (unfit(tactic, shape, launch)) continue;
      if (!best || cost_of_row_tile(shape, tactic.width) < cost_of_row_tile(shape, best->width)) best = tactic;
    }
    if (!best) return std::nullopt;
    if (launch.allows_clusters() && launch.sms > 1 && !shape.format.four_bit() && suits_clusters(shape, best->width))
      best->cluster = 2;
    return *best;
  }

  bool accepts(const GroupedGemmArgs& args) const override {
    return aligned_16(args.a, args.weights, args.c, args.bias) && args.a_pitch % 16 == 0 && args.c_pitch % 16 == 0;
  }

  bool casts(const ExpertTactic& /*tactic*/, const GemmShape& shape, const Launch& /*launch*/) const override {
    return shape.n % 16 == 0 && (shape.c_row().by_block() || shape.c_row().by_tensor());
  }

  std::optional<std::string> unfit(const ExpertTactic& any, const GemmShape& shape,
                                   const Launch& launch) const override {
    const auto& tactic = std::get<GemmTactic>(any);
    if (!is_implemented(tactic)) return "no kernel implements it";
    if (!launch.allows_wgmma()) return "wgmma needs a Hopper GPU and the native path";
    const bool fp8 = shape.format.fp8();
    if (fp8 && (tactic.width != kFp8Width || tactic.stages > kMaxFp8Stages)) {
      return "the fp8 kernel has a width of 256 and at most 4 stages";
    }
    if (fp8 && (shape.k % 16 != 0 || shape.k_offset % 16 != 0 || shape.n_offset % 16 != 0)) {
      return "TMA needs K, and a shard's place in its block, to be multiples of 16 in fp8";
    }
    if (shape.format.four_bit() && (tactic.width != kPackedWidth || tactic.cluster != 1)) {
      return "the 4-bit kernel has a width of 256 and no clusters";
    }
    if (shape.k_offset % 8 != 0) return "TMA needs a shard that begins a multiple of 8 columns into its group";
    const std::size_t shared_bytes = wgmma_shared_bytes(tactic, shape.format);
    if (shared_bytes > launch.max_shared_bytes) {
      return "it needs " + std::to_string(shared_bytes) + " bytes of shared memory, and a block can have " +
             std::to_string(launch.max_shared_bytes);
    }
    if (shape.n % 8 != 0 || shape.k % 8 != 0) return "TMA needs N and K to be multiples of 8";
    if (shape.order == WeightOrder::kn && tactic.width % 128 != 0) {
      return "weights [E, K, N] need a width of 128 or 256";
    }
    if (tactic.cluster > 1 && !launch.allows_clusters()) return "it needs clusters";
    if (tactic.cluster > launch.sms) return "its cluster is larger than this rank's share of the GPU";
    return std::nullopt;
  }

  cudaError_t run(const GroupedGemmArgs& args, const ExpertTactic& tactic, bool /*chained*/,
                  const Launch& launch) const override {
    GemmPlan plan;
    const cudaError_t error = plan_gemm(args, std::get<GemmTactic>(tactic), launch, &plan);
    if (error != cudaSuccess) return error;
    if (args.shape.format.fp8()) return launch_wgmma_gemm_fp8(plan, launch);
    if (args.shape.format.four_bit()) {
      return (args.type == DType::bf16 ? launch_wgmma_gemm_4_bit_bf16 : launch_wgmma_gemm_4_bit_fp16)(plan, launch);
    }
    return args.type == DType::bf16 ? launch_wgmma_gemm_bf16(plan, launch) : launch_wgmma_gemm_fp16(plan, launch);
  }
};

}  // namespace

const GemmFamily& wgmma_family() {
  static const WgmmaFamily family;
  return family;
}

}  // namespace moebench::kernels
