// From a layer as it ships to the parts that the benchmarks compute, and the words for the rest.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model/layer.hpp"
#include "model/layer_file.hpp"
#include "model/quant.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

void note_block(const Layer& shipped, std::vector<std::string>& notes) {
  const SharedExperts& shared = shipped.shared;
  if (shared.intermediate > 0) {
    notes.push_back(shared.count == 0 ? "a dense MLP beside the experts"
                                      : fmt::format("{} shared expert{}", shared.count, shared.count == 1 ? "" : "s"));
  }
  if (shipped.latent.model_hidden > 0) notes.emplace_back("latent projections");
  if (shipped.expert_biases || shipped.router.logit_bias) notes.emplace_back("biases");
}

// fp8-tensor is given its activations' scales.
bool computes_scales(WeightFormat format) {
  return format.fp8() && format != WeightFormat::fp8_tensor();
}

void take_format(const Layer& shipped, WeightFormat format, Layer& part) {
  part.quant = format;
  part.ue8m0_scales = shipped.ue8m0_scales && computes_scales(format);
  if (!shipped.quant.quantized() || shipped.quant == format) return;
  const bool any_fp8 = shipped.quant.fp8() && !format.fp8();
  part.not_measured.push_back(fmt::format("{} weights", any_fp8 ? "fp8" : quant_name(shipped.quant)));
}

void take_nearest_activation(const Layer& shipped, Layer& part) {
  part.activation = shipped.activation;
  if (shipped.activation == Activation::relu) {
    part.activation = Activation::relu2;
    part.not_measured.emplace_back("relu activation (squared ReLU runs)");
  }
  if (shipped.glu.limit > 0) {
    part.not_measured.emplace_back("activation clamp");
  } else if (shipped.glu != GluOptions{}) {
    part.not_measured.emplace_back("the activation's alpha and offset");
  }
}

// Only the sigmoid router of the kernels has groups, a scale and a choice bias.
void take_nearest_router(const Router& shipped, Layer& part) {
  Router& router = part.router;
  router = shipped;
  if (shipped.kind == RouterKind::sqrt_softplus) {
    router.kind = RouterKind::grouped_sigmoid;
    part.not_measured.emplace_back("sqrtsoftplus scores (sigmoid runs)");
  }
  const bool sigmoid = router.kind == RouterKind::grouped_sigmoid;
  const bool lone_experts = router.groups == part.experts && router.group_score == GroupScore::best_one;
  if (router.groups > 1 && (!sigmoid || lone_experts)) drop_groups(part);
  if (router.groups > 1 && router.group_score == GroupScore::best_one) {
    part.not_measured.emplace_back("groups ranked by their best one (the best two rank them)");
  }
  if (!sigmoid && router.scale != 1) {
    part.not_measured.push_back(fmt::format("routing weights scaled by {}", router.scale));
    router.scale = 1;
  }
  if (!sigmoid && router.choice_bias) part.not_measured.emplace_back("a bias on the choice of experts");
  router.group_score = GroupScore::best_two;
  router.choice_bias = sigmoid;
  router.logit_bias = false;
}

// "routing in 3 of 8 groups" also stands for groups that the shape flags broke, which no flag brings back.
bool names_groups_that_fit(const std::vector<std::string>& words, Layer part) {
  if (words.size() != 6 || words[0] != "routing" || words[5] != "groups") return false;
  const auto count = [](const std::string& word) {
    return static_cast<int>(std::clamp<double>(parse_number(word).value_or(1), 1, kMaxExperts));
  };
  part.router = default_router(part.router.kind);
  part.router.top_groups = count(words[2]);
  part.router.groups = count(words[4]);
  return groups_fit(part);
}

// Whether one of the functions above wrote the remark, so that the whole block has what it names.
bool block_has(const std::string& remark, const Layer& part) {
  constexpr std::array kStarts{"a dense MLP beside the experts",
                               "latent projections",
                               "biases",
                               "relu activation (squared",
                               "activation clamp",
                               "the activation's alpha",
                               "sqrtsoftplus scores",
                               "groups ranked by their best one",
                               "routing weights scaled by",
                               "a bias on the choice"};
  if (std::ranges::any_of(kStarts, [&](const char* start) { return remark.starts_with(start); })) return true;
  const std::vector<std::string> words = split(remark, ' ');
  if (words.size() == 3 && words[1] == "shared" && words[2].starts_with("expert")) return true;
  if (words.size() == 2 && words[1] == "weights") {
    // --quant holds with --as-shipped too.
    return !part.quant.quantized() && (words[0] == "fp8" || std::ranges::count(quant_names(), words[0]) > 0);
  }
  return names_groups_that_fit(words, part);
}

}  // namespace

Layer routed_part(const Layer& shipped, WeightFormat format) {
  Layer part{shipped.name, shipped.hidden, shipped.intermediate, shipped.experts, shipped.top_k};
  part.assumed = shipped.assumed;
  part.moe_layers = shipped.moe_layers;
  part.dense_layers = shipped.dense_layers;
  note_block(shipped, part.not_measured);
  take_format(shipped, format, part);
  take_nearest_activation(shipped, part);
  take_nearest_router(shipped.router, part);
  part.not_measured.insert(part.not_measured.end(), shipped.not_measured.begin(), shipped.not_measured.end());
  return part;
}

Layer whole_block(const Layer& shipped, std::optional<WeightFormat> format) {
  Layer block = shipped;
  block.as_shipped = true;
  block.not_measured.clear();
  take_format(shipped, format.value_or(shipped.quant), block);
  if (shipped.shared.intermediate > 0 && shipped.shared.quant == shipped.quant) block.shared.quant = block.quant;
  block.ue8m0_scales = shipped.ue8m0_scales && (computes_scales(block.quant) || computes_scales(block.shared.quant));
  block.not_measured.insert(block.not_measured.end(), shipped.not_measured.begin(), shipped.not_measured.end());
  return block;
}

std::string as_shipped_hint(const std::vector<Layer>& routed_parts) {
  std::string hint = "--as-shipped would add the router GEMM";
  std::vector<std::string> named;
  for (const Layer& part : routed_parts) {
    if (std::ranges::count(named, part.name) > 0) continue;
    named.push_back(part.name);
    std::vector<std::string> additions;
    for (const std::string& remark : part.not_measured) {
      if (block_has(remark, part)) additions.push_back(remark.substr(0, remark.find(" (")));
    }
    if (!additions.empty()) hint += fmt::format("; for {} also {}", part.name, join(additions, ", "));
  }
  return hint + ".";
}

Layer shared_as_layer(const Layer& block) {
  return {.name = block.name,
          .hidden = block.model_hidden(),
          .intermediate = block.shared.intermediate,
          .experts = 1,
          .top_k = 1,
          .activation = block.activation,
          .glu = block.glu,
          .quant = block.shared.quant,
          .ue8m0_scales = block.ue8m0_scales && computes_scales(block.shared.quant)};
}

}  // namespace moebench
