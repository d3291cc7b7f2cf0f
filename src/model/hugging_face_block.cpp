// The activation, router, biases and shared experts of a Hugging Face config. A rule that Layer cannot hold is named
// in not_measured, and its nearest kin stands in.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/hugging_face_parts.hpp"
#include "model/layer_file.hpp"
#include "model/layer_keys.hpp"

namespace moebench {
namespace {

// The activation of that name, if Layer has it.
std::optional<Activation> activation_called(const std::string& word, bool gated) {
  if (word == "relu2" || word == "squared_relu") return Activation::relu2;
  if (!gated) return word == "relu" ? std::optional(Activation::relu) : std::nullopt;
  if (word.starts_with("gelu") || word.starts_with("geglu")) return Activation::geglu;
  if (word == "silu" || word == "swish" || word == "swiglu" || word == "swigluoai") return Activation::swiglu;
  return std::nullopt;
}

void read_activation(const Family& family, ConfigKeys& keys, Layer& layer) {
  const std::string word = keys.word("activation", {"ffn_act_fn", "mlp_hidden_act", "hidden_activation", "hidden_act",
                                                    "activation_function", "dense_act_fn", "activation"})
                               .value_or("");
  const std::optional<bool> said_gated = keys.boolean("activation", {"is_gated_act"});
  const bool gated = said_gated.value_or(layer.gated());
  if (word == "swigluoai") layer.glu = {7, 1.702, 1};  // that of gpt-oss
  if (const std::optional<Activation> activation = activation_called(word, gated)) {
    layer.activation = *activation;
  } else if (!word.empty()) {
    layer.activation = gated ? Activation::swiglu : Activation::relu2;
    layer.not_measured.push_back(fmt::format("{} activation ({} runs)", word, gated ? "SwiGLU" : "squared ReLU"));
    // The remark covers the activation's own settings, such as activation_situ_beta.
    for (const std::string& name : keys.names()) {
      if (name.starts_with("activation_" + word)) keys.pass_over({name});
    }
  }
  if (said_gated && *said_gated != layer.gated()) keys.assume("activation", "'is_gated_act' says otherwise");
  if (!family.known() && (word.empty() || (word == "relu" && !said_gated))) keys.assume("activation", family.doubt);

  layer.glu.limit =
      keys.number("activation", {"swiglu_limit", "swiglu_limits", "expert_swiglu_limit_list"}, kMaxGluLimit)
          .value_or(layer.glu.limit);
  const double alpha = keys.number("activation", {"swiglu_alpha"}, kMaxFactor).value_or(0);
  if (alpha >= kMinFactor) layer.glu.alpha = alpha;
}

// The commonest keys have one meaning, so a value outside it is a slip in the file and not a layout of its own.
void check_router_keys(const JsonFields& model) {
  for (const char* key : {"norm_topk_prob", "moe_renormalize"}) model.boolean(key);
  model.number("routed_scaling_factor", kMinFactor, kMaxFactor);
  for (const char* key : {"n_group", "num_expert_group"}) {
    const std::int64_t groups = model.integer(key, 0, kMaxExperts).value_or(1);
    if (groups > 1) model.integer("topk_group", 1, groups);
  }
}

void read_scores(const Family& family, const std::string& method, ConfigKeys& keys, Layer& layer) {
  std::string word = keys.word("router", {"scoring_func", "score_function", "score_func", "moe_router_activation_func",
                                          "moe_router_activation", "gate_activation", "expert_selection_fn"})
                         .value_or("");
  if (keys.boolean("router", {"moe_router_use_sigmoid"}).value_or(false) && word.empty()) word = "sigmoid";
  Router& router = layer.router;
  RouterKind kind = router.kind;
  if (word == "softmax") {
    kind = RouterKind::softmax;
  } else if (word == "sqrtsoftplus") {
    kind = RouterKind::sqrt_softplus;
  } else if (word == "sigmoid" || (method == "noaux_tc" && kind == RouterKind::softmax)) {
    if (kind != RouterKind::input_sigmoid) kind = RouterKind::grouped_sigmoid;
  }
  if (!word.empty() && word != "softmax" && word != "sigmoid" && word != "sqrtsoftplus") {
    layer.not_measured.push_back(
        fmt::format("{} scores ({} runs)", word, kind == RouterKind::softmax ? "softmax" : "sigmoid"));
  }
  if (kind == router.kind) return;
  const Router usual = default_router(kind);
  router.kind = kind;
  router.renormalize = usual.renormalize;
  router.group_score = usual.group_score;
  // A known family has a choice bias or none, whichever score its config picks.
  if (!family.known()) router.choice_bias = usual.choice_bias;
}

void read_groups(const std::string& method, ConfigKeys& keys, Layer& layer) {
  Router& router = layer.router;
  const std::optional<std::int64_t> groups =
      keys.integer("router", {"n_group", "num_expert_group", "num_expert_groups", "n_expert_groups"}, kMaxExperts);
  const std::optional<std::int64_t> kept = keys.integer(
      "router", {"topk_group", "num_expert_groups_per_tok", "num_limited_groups", "n_limited_groups"}, kMaxExperts);
  if (groups && *groups != router.groups) router.groups = router.top_groups = std::max(static_cast<int>(*groups), 1);
  if (kept) router.top_groups = *kept > 0 ? std::min(static_cast<int>(*kept), router.groups) : router.groups;

  bool grouped = keys.boolean("router", {"use_grouped_topk"}).value_or(true);
  if (method == "noaux_tc") {
    router.group_score = GroupScore::best_two;
    router.choice_bias = true;
  } else if (method == "group_limited_greedy") {
    router.group_score = GroupScore::best_one;
  } else if (method == "greedy") {
    if (router.kind == RouterKind::softmax) grouped = false;
  } else if (!method.empty()) {
    keys.assume("router", fmt::format("the 'topk_method' {} is not known", method));
  }
  if (!groups && !groups_fit(layer)) {
    keys.assume("router", "there is no 'n_group', and the family's groups do not fit the experts");
    grouped = false;
  }
  if (!grouped) router.groups = router.top_groups = 1;
}

void read_router(const Family& family, ConfigKeys& keys, Layer& layer) {
  const std::string method = keys.word("router", {"topk_method"}).value_or("");
  read_scores(family, method, keys, layer);
  read_groups(method, keys, layer);
  Router& router = layer.router;
  // DBRX gives the order of the norm, or null for none.
  if (const std::optional<double> order = keys.number("router", {"moe_normalize_expert_weights"}, 1)) {
    router.renormalize = *order > 0;
  }
  router.renormalize = keys.boolean("router", {"norm_topk_prob", "moe_renormalize", "route_norm", "norm_expert_weight"})
                           .value_or(router.renormalize);
  if (family.softmax_of_chosen && router.kind == RouterKind::softmax) router.renormalize = true;
  const double scale = keys.number("router",
                                   {"routed_scaling_factor", "moe_routed_scaling_factor", "moe_router_scaling_factor",
                                    "router_scaling_factor", "route_scale", "routed_scale"},
                                   kMaxFactor)
                           .value_or(router.scale);
  router.scale = scale >= kMinFactor ? scale : 1;
  router.choice_bias = keys.boolean("router", {"use_expert_bias", "use_routing_bias", "use_moe_router_bias",
                                               "moe_router_enable_expert_bias"})
                           .value_or(router.choice_bias);
  router.logit_bias = keys.boolean("router", {"router_bias"}).value_or(router.logit_bias);
  // A family's code can fix any part of its router, whatever keys its config has.
  if (!family.known()) keys.assume("router", family.doubt);
}

void read_shared_experts(const Family& family, ConfigKeys& keys, Layer& layer) {
  constexpr std::string_view kTopic = "shared_intermediate";
  SharedExperts& shared = layer.shared;
  if (keys.boolean(kTopic, {"enable_moe_block"}).has_value() || family.keeps_dense_mlp) {  // as in Gemma
    shared = {keys.integer(kTopic, {"intermediate_size"}, kMaxWidth).value_or(0)};
    return;
  }
  const std::optional<std::int64_t> count = keys.integer(
      kTopic, {"n_shared_experts", "num_shared_experts", "num_shared_expert", "moe_num_shared_experts"}, kMaxExperts);
  const std::optional<std::int64_t> width =
      keys.integer(kTopic,
                   {"shared_expert_intermediate_size", "shared_experts_intermediate_size", "shared_intermediate_size",
                    "moe_shared_expert_intermediate_size", "share_expert_dim", "share_expert_dims"},
                   kMaxWidth);
  if (count == 0 || (width == 0 && !count)) {
    shared = {};
  } else if (width > 0) {
    shared.count = static_cast<int>(count.value_or(1));
    // Beside a count, the width is that of one expert in some families and of all in others.
    const bool is_total = *width == shared.count * layer.intermediate;
    shared.intermediate = is_total ? *width : shared.count * *width;
    if (shared.count > 1 && !is_total && *width != layer.intermediate) {
      keys.assume(kTopic, fmt::format("the width {} was taken for that of each of the {} shared experts", *width,
                                      shared.count));
    }
  } else if (count) {
    shared.intermediate = *count * (shared.count > 0 ? shared.intermediate / shared.count : layer.intermediate);
    shared.count = static_cast<int>(*count);
  } else if (!family.known()) {
    keys.assume(kTopic, family.doubt);
  }
  if (shared.intermediate == 0) keys.pass_over({"shared_moe_mode", "shared_expert_combination_strategy"});
}

// In transformers this key gives biases to dense MLPs, shared experts among them, and never to the routed experts.
void read_mlp_bias(const Family& family, ConfigKeys& keys, Layer& layer) {
  if (!keys.boolean("expert_biases", {"mlp_bias"}).value_or(false)) return;
  if (!family.known()) keys.assume("expert_biases", "'mlp_bias' was taken to leave the routed experts out");
  if (layer.shared.intermediate > 0) layer.not_measured.emplace_back("the shared experts' biases");
}

// What a few models have and Layer cannot hold. The family's entry may list it already.
void read_quirks(ConfigKeys& keys, Layer& layer) {
  const auto note = [&](const std::string& remark, std::optional<std::int64_t> count) {
    if (count) std::erase(layer.not_measured, remark);
    if (count > 0) layer.not_measured.push_back(remark);
  };
  note("zero-computation experts", keys.integer("experts", {"zero_expert_num"}, kMaxExperts));
  keys.pass_over({"zero_expert_type"});
  const std::optional<std::int64_t> hashed = keys.integer("router", {"num_hash_layers"}, kMaxLayers);
  const nlohmann::json* types = keys.find("mlp_layer_types");
  note("hash-routed layers", types != nullptr ? std::count(types->begin(), types->end(), "hash_moe") : hashed);
}

}  // namespace

void read_block(const JsonFields& model, const Family& family, ConfigKeys& keys, Layer& layer) {
  check_router_keys(model);
  read_quirks(keys, layer);
  read_activation(family, keys, layer);
  read_router(family, keys, layer);
  read_shared_experts(family, keys, layer);
  read_mlp_bias(family, keys, layer);
}

}  // namespace moebench
