#include "kernels/gemm/tactic.hpp"

#include <algorithm>

#include "kernels/gemm/detail/family.hpp"
#include "kernels/gemm/detail/streaming_shapes.hpp"
#include "kernels/quantize/packed_weights.hpp"

namespace moebench::kernels {
namespace {

template <typename Tactic>
std::vector<Tactic> listed() {
  std::vector<Tactic> tactics;
  for (const ExpertTactic& tactic : expert_tactics()) {
    if (const auto* own = std::get_if<Tactic>(&tactic)) tactics.push_back(*own);
  }
  return tactics;
}

}  // namespace

const std::vector<const GemmFamily*>& gemm_families() {
  static const std::vector<const GemmFamily*> families{&streaming_family(), &wgmma_family(), &mma_family()};
  return families;
}

const GemmFamily& family_of(const ExpertTactic& tactic) {
  const std::vector<const GemmFamily*>& families = gemm_families();
  return **std::find_if(families.begin(), families.end(),
                        [&](const GemmFamily* family) { return family->owns(tactic); });
}

std::string GemmTactic::name() const {
  const std::string tile = std::to_string(kGemmTileRows) + "x" + std::to_string(width);
  if (!wgmma) return "mma-" + tile;
  return "wgmma-" + tile + "-s" + std::to_string(stages) + "-c" + std::to_string(cluster) + "-b" +
         std::to_string(band) + "-k" + std::to_string(splits);
}

std::string StreamingTactic::name() const {
  return "stream-" + std::to_string(rows) + "x" + std::to_string(tokens) + "x" + std::to_string(depth) + "-s" +
         std::to_string(stages);
}

std::string tactic_name(const ExpertTactic& tactic) {
  return std::visit([](const auto& own) { return own.name(); }, tactic);
}

std::optional<ExpertTactic> parse_expert_tactic(const std::string& name) {
  for (const GemmFamily* family : gemm_families()) {
    if (const std::optional<ExpertTactic> tactic = family->parse(name)) return tactic;
  }
  return std::nullopt;
}

std::vector<ExpertTactic> expert_tactics() {
  return expert_tactics(WeightFormat::none());
}

std::vector<ExpertTactic> expert_tactics(const WeightFormat& format) {
  std::vector<ExpertTactic> all;
  for (const GemmFamily* family : gemm_families()) {
    const std::vector<ExpertTactic> own = family->tactics(format);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

std::optional<std::string> expert_tactic_unfit(const ExpertTactic& tactic, const GemmShape& shape,
                                               const Launch& launch) {
  if (shape.format.quantized() && shape.order != WeightOrder::nk) return "quantised weights must be stored [E, N, K]";
  if (shape.format.four_bit() && !PackedWeights{shape}.valid()) return "no kernel reads this 4-bit format or offset";
  return family_of(tactic).unfit(tactic, shape, launch);
}

ExpertTactic choose_expert_tactic(const GemmShape& shape, const Launch& launch) {
  if (shape.experts < 1) return GemmTactic{};
  for (const GemmFamily* family : gemm_families()) {
    if (const std::optional<ExpertTactic> tactic = family->choose(shape, launch)) return *tactic;
  }
  return GemmTactic{};
}

const std::vector<GemmTactic>& gemm_tactics() {
  static const std::vector<GemmTactic> tactics = listed<GemmTactic>();
  return tactics;
}

std::optional<GemmTactic> parse_gemm_tactic(const std::string& name) {
  const std::optional<ExpertTactic> tactic = parse_expert_tactic(name);
  if (!tactic || !std::holds_alternative<GemmTactic>(*tactic)) return std::nullopt;
  return std::get<GemmTactic>(*tactic);
}

std::optional<std::string> gemm_tactic_unfit(const GemmTactic& tactic, const GemmShape& shape, const Launch& launch) {
  return expert_tactic_unfit(tactic, shape, launch);
}

GemmTactic choose_gemm_tactic(const GemmShape& shape, const Launch& launch) {
  return std::get<GemmTactic>(wgmma_family().choose(shape, launch).value_or(GemmTactic{}));
}

const std::vector<StreamingTactic>& streaming_tactics() {
  static const std::vector<StreamingTactic> tactics = [] {
    std::vector<StreamingTactic> all = listed<StreamingTactic>();
    std::erase_if(all, streaming::is_for_short_rows);
    return all;
  }();
  return tactics;
}

std::optional<std::string> streaming_tactic_unfit(const StreamingTactic& tactic, const GemmShape& shape,
                                                  const Launch& launch) {
  return expert_tactic_unfit(tactic, shape, launch);
}

}  // namespace moebench::kernels
