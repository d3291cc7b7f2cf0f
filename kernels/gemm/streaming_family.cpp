// The tactics of the streaming kernel (detail/streaming_kernel.cuh), and its heuristic.
#include <algorithm>
#include <cstdio>

#include "kernels/gemm/detail/family.hpp"
#include "kernels/gemm/detail/streaming_shapes.hpp"

namespace moebench::kernels {
namespace {

using streaming::is_for_short_rows;
using streaming::kShortRowTactics;

bool has_short_rows(const GemmShape& shape) {
  const bool is_short = shape.format.four_bit()
                            ? PackedWeights{shape}.packs() <= streaming::ShortPackedBlock::kMostPacks
                            : streaming::short_row_steps(shape) <= streaming::kShortRowSteps;
  return is_short && shape.activation == GemmActivation::none && shape.n % 4 == 0 && shape.n_offset == 0;
}

bool is_implemented(const StreamingTactic& tactic, bool four_bit) {
  if (is_for_short_rows(tactic)) return true;
  const auto nothing = [](auto /*shape*/) {};
  return (four_bit ? streaming::CompiledFor4Bits::visit(tactic, nothing)
                   : streaming::Compiled::visit(tactic, nothing)) &&
         tactic.stages >= 2 && tactic.stages <= streaming::kMostStages;
}

bool fits_shared_memory(const StreamingTactic& tactic, const GemmShape& shape, const Launch& launch) {
  constexpr std::size_t kStaticSharedBytes = 5120;
  if (is_for_short_rows(tactic) && !shape.format.four_bit()) return true;
  const auto bytes = is_for_short_rows(tactic) ? streaming::short_packed_bytes : streaming::ring_bytes;
  return bytes(shape, tactic) + kStaticSharedBytes <= launch.max_shared_bytes;
}

double mean_rows_of(const GemmShape& shape) {
  return static_cast<double>(shape.rows) / shape.experts;
}

// The weight rows that are read, for each multiprocessor. Where they are few, small blocks with deep stages spread them
// out; where they are many, large blocks read the tokens less often.
std::int64_t weight_rows_per_sm(const GemmShape& shape, const Launch& launch) {
  return std::int64_t{std::min(shape.rows, shape.experts)} * shape.weight_columns() / std::max(launch.sms, 1);
}

// The largest block that has at most so many rows, or else the smallest.
StreamingTactic largest_short_rows(std::int64_t most_rows) {
  StreamingTactic best = kShortRowTactics.front();
  for (const StreamingTactic& tactic : kShortRowTactics) {
    if (tactic.rows <= most_rows) best = tactic;
  }
  return best;
}

// Up to a k of 128, wgmma spends its time on starting and ending tiles. A block for short rows of 4 bits multiplies
// only after its copies have ended, so a multiprocessor needs several.
std::optional<StreamingTactic> best_for_4_bits(const GemmShape& shape, const Launch& launch, bool wgmma) {
  const double mean_rows = mean_rows_of(shape);
  const std::int64_t weight_rows = weight_rows_per_sm(shape, launch);
  if (shape.k <= 128 && has_short_rows(shape) && mean_rows <= 24) return largest_short_rows(weight_rows / 3);
  if (shape.k <= 512) {
    if (wgmma && mean_rows >= 0.25) return std::nullopt;
    if (mean_rows < 0.25 && has_short_rows(shape)) return kShortRowTactics.front();
    if (mean_rows <= 9) return StreamingTactic{256, 16, 128, 3};
  }
  if (mean_rows <= 4.5) {
    if (shape.k <= 1024 && weight_rows <= 256) return StreamingTactic{64, 8, 512, 2};
    if (weight_rows <= 64) return StreamingTactic{32, 8, 1024, 3};
    if (weight_rows <= 128) return StreamingTactic{32, 8, 512, 4};
    if (shape.k > 2 * shape.weight_columns()) return StreamingTactic{64, 8, 512, weight_rows <= 768 ? 3 : 4};
    return weight_rows <= 384 ? StreamingTactic{64, 8, 512, 2} : StreamingTactic{128, 8, 256, 3};
  }
  if (wgmma || mean_rows > 96) return std::nullopt;
  return mean_rows <= 9 ? StreamingTactic{256, 16, 128, 3} : StreamingTactic{128, 32, 128, 4};
}

std::optional<StreamingTactic> best_for_fp8(const GemmShape& shape, const Launch& launch, bool wgmma) {
  const double mean_rows = mean_rows_of(shape);
  const std::int64_t weight_rows = weight_rows_per_sm(shape, launch);
  // A thin shard of a shared expert has too few tiles for wgmma to fill the GPU, even with K split.
  if (shape.experts == 1 && shape.k >= 4096 && shape.rows <= 64 && weight_rows * ceil_div(shape.rows, 8) <= 32)
    return StreamingTactic{32, 8, 512, 3};
  // With about one tile for each multiprocessor, wgmma's start and end overlap with nothing.
  if (wgmma && shape.experts > 1 && shape.k > 256 && mean_rows >= 4 && mean_rows <= 10 && weight_rows <= 512)
    return StreamingTactic{128, 64, 64, 3};
  if (wgmma && mean_rows >= (shape.k <= 256 ? 1 : 4)) return std::nullopt;
  if (mean_rows <= 3) {
    if (shape.k <= 256) return StreamingTactic{128, 8, 128, 2};
    if (shape.k >= 8192) return StreamingTactic{32, 8, 256, 5};
    if (shape.k < 4096 && weight_rows <= 128) return StreamingTactic{32, 8, 256, 2};
    if (weight_rows < 32) return StreamingTactic{32, 8, 512, 2};  // each block has a multiprocessor to itself
    if (weight_rows <= 40) return StreamingTactic{16, 8, 256, 4};
    // In between, blocks of 32 rows would need a second wave that is mostly empty.
    if (shape.k >= 4096 && (weight_rows <= 72 || weight_rows > 192)) return StreamingTactic{32, 8, 256, 3};
  }
  if (mean_rows <= 6) return StreamingTactic{64, 16, 128, 3};
  if (mean_rows <= 20) return StreamingTactic{64, 32, 128, 4};
  if (mean_rows <= 48) return StreamingTactic{128, 64, 64, 4};
  return std::nullopt;
}

// Rows of 256 bytes fill two of wgmma's stages, which is then as fast from a few rows an expert on.
std::optional<StreamingTactic> best_for_short_rows(const GemmShape& shape, const Launch& launch, bool wgmma) {
  if (!has_short_rows(shape)) return std::nullopt;
  const bool longest = streaming::short_row_steps(shape) == streaming::kShortRowSteps;
  if (mean_rows_of(shape) > (wgmma && longest && shape.format.fp8() ? 3 : 10)) return std::nullopt;
  return largest_short_rows(weight_rows_per_sm(shape, launch));
}

// A block should hold all rows of nearly every expert, although their numbers scatter around the mean. Short
// weight rows, as tensor parallelism leaves them, would not fill a deep stage. Where wgmma can run, it catches up
// at about ten rows an expert, and does not slow down as they get more.
std::optional<StreamingTactic> best_for(const GemmShape& shape, const Launch& launch) {
  const bool wgmma = wgmma_family().choose(shape, launch).has_value();
  if (shape.format.four_bit()) return best_for_4_bits(shape, launch, wgmma);
  if (const auto tactic = best_for_short_rows(shape, launch, wgmma)) return tactic;
  if (shape.format.fp8()) return best_for_fp8(shape, launch, wgmma);
  constexpr int kLongRow = 8192;
  const double mean_rows = mean_rows_of(shape);
  if (mean_rows <= 3 && shape.k >= kLongRow) return StreamingTactic{32, 8, 256, 5};
  // A block's start costs as much as a short k does, so there a block takes more rows, or leaves room for more blocks.
  const bool short_k = shape.k <= 1024;
  if (mean_rows <= 3 && short_k && weight_rows_per_sm(shape, launch) >= 512) return StreamingTactic{128, 8, 128, 3};
  if (mean_rows <= 3 && shape.k >= 256) return StreamingTactic{32, 8, 256, 3};
  if (mean_rows <= 6) return StreamingTactic{64, 16, 128, 3};
  if (wgmma && mean_rows > 9) return std::nullopt;
  if (mean_rows <= 20) return StreamingTactic{64, 32, 128, short_k ? 3 : 4};
  if (mean_rows <= 48) return StreamingTactic{128, 64, 64, 4};
  return std::nullopt;
}

class StreamingFamily final : public GemmFamily {
 public:
  bool owns(const ExpertTactic& tactic) const override { return std::holds_alternative<StreamingTactic>(tactic); }

  std::vector<ExpertTactic> tactics(const WeightFormat& format) const override {
    const std::vector<StreamingTactic> plain{
        {16, 8, 256, 3},  {16, 8, 256, 4},  {32, 8, 256, 2},   {32, 8, 256, 3},   {32, 8, 256, 5},  {32, 16, 256, 3},
        {64, 16, 128, 3}, {64, 16, 128, 5}, {64, 16, 256, 2},  {64, 32, 128, 3},  {64, 32, 128, 4}, {64, 64, 128, 3},
        {128, 64, 64, 3}, {128, 64, 64, 4}, {128, 64, 128, 2}, {128, 64, 128, 4}, {128, 8, 128, 2}, {128, 8, 128, 3},
        {128, 8, 128, 4}, {32, 8, 512, 2},  {32, 8, 512, 3}};
    const std::vector<StreamingTactic> packed{
        {32, 8, 512, 4},   {32, 8, 512, 6},   {32, 8, 1024, 2},  {32, 8, 1024, 3}, {32, 8, 1024, 5}, {64, 8, 256, 2},
        {64, 8, 256, 4},   {64, 8, 512, 2},   {64, 8, 512, 3},   {64, 8, 512, 4},  {128, 8, 256, 2}, {128, 8, 256, 3},
        {128, 16, 256, 2}, {128, 16, 256, 4}, {256, 16, 128, 3}, {128, 32, 128, 4}};
    const std::vector<StreamingTactic>& own = format.four_bit() ? packed : plain;
    std::vector<ExpertTactic> all(own.begin(), own.end());
    all.insert(all.end(), kShortRowTactics.begin(), kShortRowTactics.end());
    return all;
  }

  std::optional<ExpertTactic> parse(const std::string& name) const override {
    StreamingTactic tactic;
    // NOLINTNEXTLINE(cert-err34-c): four digits cannot overflow, and the name is spelt out again to check it
    const int read = std::sscanf(name.c_str(), "stream-%4dx%4dx%4d-s%4d", &tactic.rows, &tactic.tokens, &tactic.depth,
                                 &tactic.stages);
    if (read <= 0 || tactic.name() != name || !(is_implemented(tactic, false) || is_implemented(tactic, true)))
      return std::nullopt;
    return tactic;
  }

  std::optional<ExpertTactic> choose(const GemmShape& shape, const Launch& launch) const override {
    std::optional<StreamingTactic> best = best_for(shape, launch);
    // Some GPUs give a block only 99 KB.
    while (best && best->stages > 2 && !fits_shared_memory(*best, shape, launch)) --best->stages;
    if (!best || unfit(*best, shape, launch)) return std::nullopt;
    return *best;
  }

  // Its many small blocks must not wait for other ranks.
  bool accepts(const GroupedGemmArgs& args) const override {
    return aligned_16(args.a, args.weights) && args.a_pitch % 16 == 0 && args.arriving.arrived == nullptr &&
           !args.arriving.resume && args.columns == 0;
  }

  // The kernels for short rows store whole vectors.
  ExpertTactic as_run(const ExpertTactic& tactic, const GroupedGemmArgs& args) const override {
    const bool aligned = aligned_16(args.c) && args.c_pitch % 8 == 0;
    if (aligned || !is_for_short_rows(std::get<StreamingTactic>(tactic))) return tactic;
    return StreamingTactic{args.shape.format.four_bit() ? 256 : 64, 16, 128, 2};
  }

  std::optional<std::string> unfit(const ExpertTactic& any, const GemmShape& shape,
                                   const Launch& launch) const override {
    const auto& tactic = std::get<StreamingTactic>(any);
    if (!is_implemented(tactic, shape.format.four_bit())) return "there is no such kernel for this weight format";
    if (shape.order != WeightOrder::nk) return "it needs weights stored [experts, n, k]";
    const int per_vector = shape.format.fp8() ? 16 : 8;
    if (shape.k % per_vector != 0) return "it needs rows of a multiple of 16 bytes";
    if (shape.k_offset % per_vector != 0) return "it needs a shard that begins a multiple of 16 bytes into its block";
    if (is_for_short_rows(tactic) && !has_short_rows(shape)) {
      return "it needs rows of at most 256 bytes, a multiple of 4 of them, and no activation";
    }
    if (!fits_shared_memory(tactic, shape, launch)) return "it needs more shared memory";
    return std::nullopt;
  }

  cudaError_t run(const GroupedGemmArgs& args, const ExpertTactic& tactic, bool chained,
                  const Launch& launch) const override {
    const auto& own = std::get<StreamingTactic>(tactic);
    if (is_for_short_rows(own)) {
      return (args.shape.format.four_bit() ? streaming::launch_short_4_bit : streaming::launch_short_rows)(
          args, own, chained, launch);
    }
    const auto launch_kernel = args.shape.format.fp8()        ? streaming::launch_fp8
                               : args.shape.format.four_bit() ? streaming::launch_4_bit
                                                              : streaming::launch_16_bit;
    return launch_kernel(args, own, chained, launch);
  }

  // A cluster needs free SMs side by side, which a rank's small share of a GPU may not have.
  bool casts(const ExpertTactic& tactic, const GemmShape& shape, const Launch& launch) const override {
    if (is_for_short_rows(std::get<StreamingTactic>(tactic))) return false;
    if (!shape.c_row().by_block()) return shape.c_row().by_tensor();
    const int cluster = streaming::blocks_per_scale(shape, std::get<StreamingTactic>(tactic));
    return launch.allows_clusters() && cluster <= std::min(streaming::kMostClusterBlocks, launch.sms / 4);
  }
};

}  // namespace

const GemmFamily& streaming_family() {
  static const StreamingFamily family;
  return family;
}

}  // namespace moebench::kernels
