#include "model/families.hpp"
#include "tests/model/config_samples.hpp"

namespace moebench {
namespace {

Layer imported(const std::string& keys, const ShapeFlags& flags = {}) {
  return parse_layer({R"({"hidden_size": 64, )" + keys + "}", "f", "x"}, flags);
}

using test::layer_with;
using test::mixtral_with;
using testing::ElementsAre;
using testing::IsEmpty;

std::string shape_of(const Layer& layer) {
  return fmt::format("{} {} {} {}", layer.hidden, layer.intermediate, layer.experts, layer.top_k);
}

TEST(HuggingFace, EveryFamilysKeysGiveTheShape) {
  for (const char* keys : {
           R"("intermediate_size": 32, "num_local_experts": 8, "num_experts_per_tok": 2, "top_k": 50)",
           R"("intermediate_size": 99, "moe_intermediate_size": [32, 32], "num_experts": 8, "moe_topk": [0, 2, 2])",
           R"("intermediate_size": 99, "moe_intermediate_size": "32", "moe_num_experts": 8.0, "moe_k": 2)",
           R"("ffn_hidden_size": 99, "expert_ffn_hidden_size": 32, "n_routed_experts": 8, "moe_topk": 2)",
           R"("ffn_config": {"ffn_hidden_size": 32, "moe_num_experts": 8, "moe_top_k": 2}, "limit": [0, Infinity])",
           R"("text_config": {"hidden_size": 99, "moe_latent_size": 64, "moe_intermediate_size": 32,
              "num_experts": 8, "top_k_experts": 2}, "vision_config": {"intermediate_size": 1})",
       }) {
    EXPECT_EQ(shape_of(imported(keys)), "64 32 8 2") << keys;
  }
}

struct Unclear {
  const char* keys;
  const char* key;   // that the message must name
  const char* flag;  // likewise
};

TEST(HuggingFace, AnUnclearLayoutNamesTheKeyAndTheFlagThatSettlesIt) {
  for (const Unclear& unclear : {
           Unclear{R"("intermediate_size": 32, "num_experts": 8, "top_k": 2)", "num_experts_per_tok", "--top-k"},
           {R"("intermediate_size": 32, "num_experts": 8, "moe_topk": [2, 4])", "'moe_topk' lists both", "--top-k"},
           {R"("moe_intermediate_size": [16, 32], "num_experts": 8, "moe_k": 2)", "lists both", "--intermediate"},
           {R"("intermediate_size": 9, "moe_inter_dim": 32, "num_experts": 8, "moe_k": 2)", "moe_inter_dim",
            "--intermediate"},
           {R"("intermediate_size": 9, "n_routed_experts": 8, "moe_k": 2)", "moe_intermediate_size", "--intermediate"},
           {R"("intermediate_size": 32, "num_experts": 8, "moe_num_experts": 4, "moe_k": 2)", "moe_num_experts",
            "--experts"},
           {R"("intermediate_size": 32, "expert_total": 8, "moe_k": 2)", "expert_total", "--experts"},
           {R"("intermediate_size": 32, "decoder": {"num_experts": 8}, "moe_k": 2)", "'decoder'", "--experts"},
       }) {
    EXPECT_REFUSED(imported(unclear.keys), unclear.key);
    EXPECT_REFUSED(imported(unclear.keys), unclear.flag);
    const std::string flag = unclear.flag;
    ShapeFlags flags;
    if (flag == "--top-k") flags.top_k = 2;
    if (flag == "--intermediate") flags.intermediate = 32;
    if (flag == "--experts") flags.experts = 8;
    EXPECT_EQ(shape_of(imported(unclear.keys, flags)), "64 32 8 2") << unclear.keys;
  }
}

TEST(HuggingFace, ANullWidthDoesNotMakeItALayerFile) {
  EXPECT_REFUSED(parse_layer({R"({"hidden_size": null, "num_experts": 8, "num_experts_per_tok": 2})", "f", ""}, {}),
                 "gives the hidden width; set it with --hidden");
}

TEST(HuggingFace, DenseModelsAreRefused) {
  for (const char* keys : {R"("intermediate_size": 32)", R"("num_experts": null)", R"("num_local_experts": 0)",
                           R"("num_experts": 8, "enable_moe_block": false)"}) {
    EXPECT_REFUSED(imported(keys), "dense model") << keys;
  }
}

TEST(HuggingFace, Routers) {
  EXPECT_TRUE(layer_with(R"("model_type": "mixtral")").router.renormalize);
  EXPECT_FALSE(layer_with(R"("model_type": "olmoe")").router.renormalize);
  EXPECT_FALSE(layer_with(R"("norm_topk_prob": false)").router.renormalize);
  EXPECT_EQ(layer_with(R"("model_type": "llama4_text")").router.kind, RouterKind::input_sigmoid);
  EXPECT_EQ(
      layer_with(R"("scoring_func": "sigmoid", "n_group": 4, "topk_group": 2, "routed_scaling_factor": 2.5)").router,
      (Router{RouterKind::grouped_sigmoid, true, 4, 2, 2.5, GroupScore::best_two, true}));
}

TEST(HuggingFace, WhatDoesNotRunIsNamed) {
  EXPECT_EQ(layer_with(R"("mlp_hidden_act": "relu2")").activation, Activation::relu2);
  EXPECT_EQ(layer_with(R"("hidden_activation": "gelu_pytorch_tanh")").activation, Activation::geglu);
  const Layer layer = layer_with(R"("n_shared_experts": 2, "quantization_config": {"quant_method": "mxfp4"},
      "hidden_act": "situ", "swiglu_limit": 7, "n_group": 4, "topk_group": 2)");
  EXPECT_EQ(
      join(routed_part(layer).not_measured, "; "),
      "2 shared experts; mxfp4 weights; activation clamp; routing in 2 of 4 groups; situ activation (SwiGLU runs)");
}

TEST(HuggingFace, OtherLayoutsGiveTheShape) {
  const auto shape = [](const char* text) { return shape_of(parse_layer({text, "f", "x"}, {})); };
  EXPECT_EQ(shape(R"({"dim": 64, "hidden_dim": 128,
                      "moe": {"num_experts": 8, "num_experts_per_tok": 2, "expert_hidden_dim": 32}})"),
            "64 32 8 2");
  EXPECT_EQ(shape(R"({"dim": 64, "hidden_dim": 32, "moe": {"num_experts": 8, "num_experts_per_tok": 2}})"),
            "64 32 8 2");
  EXPECT_EQ(shape(R"({"d_model": 64, "ffn_config": {"ffn_hidden_size": 32, "moe_num_experts": 8, "moe_top_k": 2,
                      "ffn_act_fn": "silu"}})"),
            "64 32 8 2");
  EXPECT_EQ(shape_of(layer_with(R"("model_type": "muse_spark_text", "moe_hidden_size": 16)")), "16 32 8 2");
  EXPECT_REFUSED(shape(R"({"dim": 64, "hidden_dim": 128})"), "dense model");
}

TEST(HuggingFace, AFolderMayHoldMistralsParams) {
  const test::ScratchFolder folder;
  const std::string path = folder.write("Large/params.json", R"({"dim": 64, "hidden_dim": 128, "n_layers": 5, "moe": {
      "num_experts": 8, "num_experts_per_tok": 2, "expert_hidden_dim": 32, "num_shared_experts": 1, "routed_scale": 2,
      "first_k_dense_replace": 3, "route_every_n": 1, "num_expert_groups": 1, "num_expert_groups_per_tok": 1,
      "expert_parallel": 1}, "quantization": {"qformat_weight": "fp8_e4m3", "qscheme_act": "TENSOR"}})");
  const Layer layer = load_shipped_layer(folder.path("Large"));
  EXPECT_EQ(layer, load_shipped_layer(path));
  EXPECT_EQ(layer.name, "Large");
  EXPECT_EQ(layer.router.scale, 2);
  EXPECT_EQ(layer.shared, (SharedExperts{32, 1, false, WeightFormat::fp8_tensor()}));
  EXPECT_EQ(layer.moe_layers, 2);
  EXPECT_THAT(layer.assumed, IsEmpty());
}

TEST(HuggingFace, FamiliesThatFixTheirRouterInCode) {
  for (const std::string type : {"glm_moe_dsa", "minimax_m2", "kimi_linear", "exaone_moe", "step3p5", "afmoe", "hy_v3",
                                 "mimo_v2_flash", "lfm2_moe", "glm4v_moe_text"}) {
    const Layer layer = layer_with(R"("model_type": ")" + type + '"');
    EXPECT_EQ(layer.router.kind, RouterKind::grouped_sigmoid) << type;
    EXPECT_THAT(layer.assumed, IsEmpty()) << type;
  }
  EXPECT_TRUE(layer_with(R"("model_type": "ernie4_5_moe")").router.choice_bias);
  EXPECT_EQ(layer_with(R"("model_type": "hy_v3")").router.scale, 2.826);
  EXPECT_EQ(layer_with(R"("model_type": "hy_v3", "router_scaling_factor": 2)").router.scale, 2);
}

TEST(HuggingFace, FamiliesThatFixMoreOfTheirBlockInCode) {
  const Layer gemma = test::layer_with(R"("model_type": "diffusion_gemma_text", "intermediate_size": 96)");
  EXPECT_EQ(gemma.shared, SharedExperts{96});
  EXPECT_EQ(gemma.activation, Activation::geglu);
  const Layer filter = test::layer_with(R"("model_type": "openai_privacy_filter")");
  EXPECT_TRUE(filter.expert_biases && filter.router.logit_bias);
  EXPECT_THAT(test::layer_with(R"("model_type": "zaya")").not_measured,
              testing::Contains(testing::StartsWith("an MLP")));

  const std::string cohere = R"("model_type": "cohere2_moe", "norm_topk_prob": false, "expert_selection_fn": )";
  EXPECT_TRUE(test::layer_with(cohere + R"("softmax")").router.renormalize);
  EXPECT_FALSE(test::layer_with(cohere + R"("sigmoid")").router.renormalize);
}

TEST(HuggingFace, EachFamilyIsListedOnceAndGivesALayerThatCanBeSaved) {
  const std::vector<std::string> types = known_model_types();
  for (const std::string& type : types) {
    EXPECT_EQ(std::ranges::count(types, type), 1) << type;
    const Layer layer = parse_layer({test::config_with(R"("model_type": ")" + type + '"'), "f", "x"}, {.experts = 64});
    EXPECT_THAT(layer.assumed, IsEmpty()) << type;
    EXPECT_EQ(parse_layer({layer_json(layer), "f", ""}, {}), layer) << type;
  }
}

TEST(HuggingFace, ASettingIsFoundUnderEachOfItsNames) {
  for (const std::string key : {"score_func", "gate_activation", "moe_router_activation"}) {
    EXPECT_EQ(layer_with('"' + key + R"(": "sigmoid")").router.kind, RouterKind::grouped_sigmoid) << key;
  }
  for (const std::string key : {"route_scale", "moe_router_scaling_factor"}) {
    EXPECT_EQ(layer_with('"' + key + R"(": 3.0)").router.scale, 3) << key;
  }
  EXPECT_EQ(layer_with(R"("swiglu_limits": [0, 7])").glu.limit, 7);
  EXPECT_EQ(layer_with(R"("dense_act_fn": "relu", "is_gated_act": false)").activation, Activation::relu);
  EXPECT_EQ(layer_with(R"("model_type": "switch_transformers")").activation, Activation::relu);
  EXPECT_REFUSED(layer_with(R"("routed_scaling_factor": "much")"), "'routed_scaling_factor' must be");
}

TEST(HuggingFace, GroupsFollowTheMethod) {
  const auto router = [](const std::string& method) {
    return layer_with(R"("model_type": "deepseek_v2", "n_group": 4, "topk_group": 2, "topk_method": ")" + method + '"')
        .router;
  };
  EXPECT_EQ(router("greedy").groups, 1);
  EXPECT_EQ(router("group_limited_greedy"), (Router{RouterKind::softmax, false, 4, 2, 1, GroupScore::best_one}));
  EXPECT_EQ(router("noaux_tc"), (Router{RouterKind::grouped_sigmoid, true, 4, 2, 1, GroupScore::best_two, true}));
}

TEST(HuggingFace, SharedExpertsAndLatentProjections) {
  EXPECT_EQ(layer_with(R"("share_expert_dim": 48)").shared, (SharedExperts{48, 1}));
  EXPECT_EQ(layer_with(R"("n_shared_experts": 2)").shared, (SharedExperts{64, 2}));
  EXPECT_EQ(layer_with(R"("num_shared_experts": 2, "moe_shared_expert_intermediate_size": 32)").shared.intermediate,
            64);
  EXPECT_EQ(layer_with(R"("num_shared_experts": 2, "moe_shared_expert_intermediate_size": 64)").shared.intermediate,
            64);
  EXPECT_EQ(layer_with(R"("model_type": "qwen3_next", "shared_expert_intermediate_size": 16)").shared,
            (SharedExperts{16, 1, true}));
  EXPECT_EQ(layer_with(R"("enable_moe_block": true, "intermediate_size": 96)").shared, (SharedExperts{96, 0}));
  EXPECT_EQ(layer_with(R"("model_type": "deepseek_v2")").shared.count, 2);
  EXPECT_EQ(layer_with(R"("model_type": "deepseek_v2", "n_shared_experts": null)").shared, SharedExperts{});
  const Layer latent = layer_with(R"("routed_expert_hidden_size": 16, "latent_moe_use_norm": true)");
  EXPECT_EQ(latent.hidden, 16);
  EXPECT_EQ(latent.latent, (LatentProjections{64, true}));
}

TEST(HuggingFace, LayersWithExpertsAreCounted) {
  for (const auto& [keys, dense] : std::vector<std::pair<std::string, std::vector<std::int64_t>>>{
           {R"("num_nextn_predict_layers": 1)", {}},
           {R"("first_k_dense_replace": 1, "moe_layer_freq": 2)", {0, 1, 3, 5}},
           {R"("decoder_sparse_step": 2, "mlp_only_layers": [5])", {0, 2, 4, 5}},
           {R"("moe_layer_start_index": 1, "moe_layer_end_index": 4)", {0, 5}},
           {R"("moe_layer_start_index": 1, "moe_layer_end_index": -1)", {0}},
           {R"("expert_layer_period": 3, "expert_layer_offset": 1)", {0, 2, 3, 5}},
           {R"("moe_layer_freq": [0, 1, 1, 1, 1, 0, 1])", {0, 5}},
           {R"("mlp_layer_types": ["dense", "sparse", "sparse", "dense", "moe", "hash_moe"])", {0, 3}},
           {R"("hybrid_override_pattern": "ME*E-E")", {0, 2, 4}},
           {R"("layers_block_type": ["mamba", "moe", "moe", "attention", "moe", "moe"])", {0, 3}},
           {R"("layer_types": ["full_attention", "mamba"])", {}},
           {R"("moe_layers_enum": "3,4,5")", {0, 1, 2}},
           {R"("moe_layers": [1, 3, 5])", {0, 2, 4}},
       }) {
    const Layer layer = mixtral_with(R"("num_hidden_layers": 6, )" + keys);
    EXPECT_EQ(layer.dense_layers, dense) << keys;
    EXPECT_EQ(layer.moe_layers, 6 - std::ssize(dense)) << keys;
    EXPECT_THAT(layer.assumed, IsEmpty()) << keys;
  }
  EXPECT_THAT(layer_with(R"("model_type": "glm_moe_dsa", "num_hidden_layers": 6)").dense_layers, ElementsAre(0, 1, 2));
  EXPECT_EQ(mixtral_with(R"("first_k_dense_replace": 1)").moe_layers, 0) << "unknown without a layer count";
}

TEST(HuggingFace, RealConfigsGiveTheirExpectedShapes) {
  const auto rows = test::reference_rows("models/expected.tsv");
  if (rows.empty()) GTEST_SKIP() << "no reference data";
  for (const std::vector<std::string>& cells : rows) {
    const std::string path = test::reference_path("models/" + cells[0]);
    if (cells[3] == "0") {
      EXPECT_REFUSED(load_layer(path), "dense model");
    } else {
      EXPECT_EQ(shape_of(load_layer(path)), join({cells[1], cells[2], cells[3], cells[4]}, " ")) << cells[0];
      EXPECT_THAT(load_layer(path).assumed, IsEmpty()) << cells[0];
    }
  }
}

TEST(HuggingFace, BuiltInLayersAgreeWithTheRealConfigs) {
  if (!std::filesystem::exists(test::reference_path("models"))) GTEST_SKIP() << "no reference data";
  for (const std::string name :
       {"mixtral-8x7b", "mixtral-8x22b", "qwen3-30b-a3b", "deepseek-v3", "kimi-k2", "llama-4-scout", "gpt-oss-120b"}) {
    EXPECT_EQ(layer_json(load_shipped_layer(test::reference_path("models/" + name + ".json"))),
              layer_json(load_shipped_layer(name)));
  }
}

}  // namespace
}  // namespace moebench
