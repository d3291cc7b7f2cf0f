#include "commands/models/command.hpp"
#include "model/layer_file.hpp"
#include "model/quant.hpp"
#include "support/text.hpp"
#include "tests/support/helpers.hpp"

namespace moebench {
namespace {

using test::arguments_of;

Layer own_layer(const std::string& more) {
  return parse_layer({R"({"hidden": 64, "intermediate": "32", "experts": 8.0)" + more + "}", "f", "stem"}, {});
}

TEST(Layer, EveryBuiltInLayerSurvivesItsOwnFormat) {
  ASSERT_GE(builtin_layer_names().size(), 17);
  for (const std::string& name : builtin_layer_names()) {
    const std::string text = layer_json(load_shipped_layer(name));
    EXPECT_EQ(layer_json(parse_layer({text, "f", ""}, {})), text);
    EXPECT_EQ(load_layer(name).name, name);
  }
}

TEST(Layer, AFileCanSayTheWholeBlock) {
  const Layer written = own_layer(R"(, "top_k": 2, "glu": {"limit": 7, "alpha": 1.702, "linear_offset": 1},
      "router": {"kind": "softmax", "groups": 4, "top_groups": 2, "scale": 16, "choice_bias": true, "logit_bias": true},
      "expert_biases": true, "quant": "mxfp4", "ue8m0_scales": true, "shared_experts": 2, "shared_gate": true,
      "shared_quant": "fp8-block", "latent": {"model_hidden": 256, "norm": true}, "not_measured": ["a quirk"])");
  const Layer layer = parse_layer({layer_json(written), "f", ""}, {});
  EXPECT_EQ(layer.glu, (GluOptions{7, 1.702, 1}));
  EXPECT_EQ(layer.router, (Router{RouterKind::softmax, true, 4, 2, 16, GroupScore::best_one, true, true}));
  EXPECT_TRUE(layer.expert_biases && layer.ue8m0_scales);
  EXPECT_EQ(layer.quant, WeightFormat::mxfp4());
  EXPECT_EQ(layer.shared, (SharedExperts{64, 2, true, WeightFormat::fp8_block()}));
  EXPECT_EQ(layer.latent, (LatentProjections{256, true}));
  EXPECT_THAT(layer.not_measured, testing::ElementsAre("a quirk"));

  const Layer part = routed_part(layer);
  EXPECT_EQ(join(part.not_measured, "; "),
            "2 shared experts; latent projections; biases; mxfp4 weights; activation clamp; routing in 2 of 4 groups; "
            "routing weights scaled by 16; a bias on the choice of experts; a quirk");
  EXPECT_EQ(part.router, Router{});
  EXPECT_EQ(routed_part(part).not_measured, part.not_measured) << "the routed part has nothing more to leave out";
}

TEST(Layer, TheNearestRuleRunsAndIsNamed) {
  const Layer part =
      routed_part(own_layer(R"(, "top_k": 2, "activation": "relu", "router": {"kind": "sqrt_softplus"})"));
  EXPECT_EQ(part.activation, Activation::relu2);
  EXPECT_EQ(part.router.kind, RouterKind::grouped_sigmoid);
  EXPECT_EQ(join(part.not_measured, "; "), "relu activation (squared ReLU runs); sqrtsoftplus scores (sigmoid runs)");
}

TEST(Layer, TheHintNamesAllThatTheBlockAddsAndNoQuirk) {
  const auto hint = [](const std::string& keys, WeightFormat format = {}) {
    return as_shipped_hint({routed_part(own_layer(R"(, "top_k": 2, )" + keys), format)});
  };
  const std::string start = "--as-shipped would add the router GEMM";
  EXPECT_EQ(hint(R"("not_measured": ["hash-routed layers", "bitsandbytes weights", "routing in 2 of 3 groups"])"),
            start + ".");
  EXPECT_EQ(hint(R"("quant": "mxfp4")", WeightFormat::nvfp4()), start + ".");
  EXPECT_EQ(hint(R"("quant": "mxfp4", "shared_experts": 2, "latent": {"model_hidden": 256}, "expert_biases": true,
      "glu": {"limit": 7}, "router": {"kind": "softmax", "groups": 4, "top_groups": 2, "scale": 16, "choice_bias": true})"),
            start +
                "; for stem also 2 shared experts, latent projections, biases, mxfp4 weights, activation clamp, "
                "routing in 2 of 4 groups, routing weights scaled by 16, a bias on the choice of experts.");
  EXPECT_EQ(hint(R"("quant": "fp8-tensor", "shared_experts": 0, "shared_intermediate": 8, "activation": "relu",
      "router": {"kind": "sqrt_softplus", "groups": 2, "group_score": "best_one"})"),
            start +
                "; for stem also a dense MLP beside the experts, fp8 weights, relu activation, sqrtsoftplus scores, "
                "groups ranked by their best one.");
  EXPECT_EQ(hint(R"("glu": {"alpha": 2})"), start + "; for stem also the activation's alpha and offset.");
}

TEST(Layer, BuiltInLayersNameWhatIsNotMeasured) {
  const auto notes = [](const char* name) { return join(load_layer(name).not_measured, "; "); };
  EXPECT_EQ(notes("mixtral-8x7b"), "");
  EXPECT_EQ(notes("deepseek-v3"), "1 shared expert; fp8 weights");
  EXPECT_EQ(notes("gpt-oss-20b"), "biases; mxfp4 weights; activation clamp");
}

TEST(Quant, NamesAndFormatsCorrespond) {
  for (const std::string& name : quant_names()) EXPECT_EQ(quant_name(parse_quant(name)), name);
  EXPECT_EQ(parse_quant("FP8_block"), WeightFormat::fp8_block());
  EXPECT_EQ(parse_quant("int4z-g64"), WeightFormat::int4(64, true));
  EXPECT_REFUSED(parse_quant("int4-g48"), "none, fp8-block, fp8-channel, fp8-tensor, mxfp4, nvfp4, int4-g32");
}

TEST(Layer, TritonDistributedShapesGiveTheirGemm) {
  const auto gemm = [](const char* name) {
    const Layer layer = load_layer(name);
    return fmt::format("{} {} {} {}", layer.first_gemm_width(), layer.hidden, layer.experts, layer.top_k);
  };
  EXPECT_EQ(gemm("td-dummy"), "8192 8192 32 3");
  EXPECT_EQ(gemm("td-qwen1.5-moe"), "1408 2048 60 4");
  EXPECT_EQ(gemm("td-mixtral-8x7b"), "4096 14336 8 2");
  EXPECT_EQ(gemm("td-mixtral-8x22b"), "6144 16384 8 2");
  EXPECT_EQ(gemm("td-deepseek-moe"), "2048 1408 64 6");
}

TEST(Layer, BadLayersNameTheCause) {
  EXPECT_REFUSED(load_layer("deepsek-v3"), "did you mean 'deepseek-v3'?");
  EXPECT_REFUSED(load_layer("absent.json"), "cannot read model file 'absent.json'");
  EXPECT_REFUSED(own_layer(""), "'top_k' is missing");
  EXPECT_REFUSED(own_layer(R"(, "topk": 2)"), "did you mean 'top_k'?");
  EXPECT_REFUSED(own_layer(R"(, "top_k": 9)"), "top-k 9 is above the expert count 8");
  EXPECT_REFUSED(own_layer(R"(, "top_k": 2, "activation": "swish")"), "unknown activation 'swish'");
  EXPECT_REFUSED(own_layer(R"(, "top_k": 2, "router": {"groups": 2})"), "need \"kind\": \"grouped_sigmoid\"");
  EXPECT_REFUSED(own_layer(R"(, "top_k": 2, "router": {"kind": "grouped_sigmoid", "groups": 3})"), "3 equal groups");
  EXPECT_REFUSED(own_layer(R"(, "top_k": 2, "router": {"kind": "grouped_sigmoid", "groups": 8})"), "one expert each");
  EXPECT_EQ(own_layer(R"(, "top_k": 2, "activation": "ReLU2")").first_gemm_width(), 32);
}

TEST(Layer, AConfigIsNamedAfterItsFolderOrRepository) {
  const test::ScratchFolder folder;
  const std::string text = R"({"hidden": 8, "intermediate": 8, "experts": 2, "top_k": 1})";
  EXPECT_EQ(load_layer(folder.write("mine.json", text)).name, "mine");
  EXPECT_EQ(load_layer(folder.write("Big-MoE/config.json", text)).name, "Big-MoE");
  EXPECT_EQ(load_layer(folder.path("Big-MoE/")).name, "Big-MoE");
  EXPECT_EQ(load_layer(folder.write("models--Org--Name/snapshots/0a1b/config.json", text)).name, "Name");
  EXPECT_REFUSED(load_layer(folder.path("")), "config.json': No such file");
}

TEST(LayerFlags, OverrideModelsAndFallbacks) {
  const Layer nameless{"", 64, 32, 16, 8};
  EXPECT_EQ(layers_from(arguments_of({{"--experts", "4"}}), {nameless}).front().top_k, 4);
  EXPECT_REFUSED(layers_from(arguments_of({{"--experts", "4"}, {"--top-k", "5"}}), {nameless}), "top-k 5 is above");
  EXPECT_REFUSED(layers_from(arguments_of({{"--model", "kimi-k2"}, {"--experts", "4"}}), {}), "top-k 8 is above");
  EXPECT_REFUSED(layers_from(arguments_of({{"--hidden", "0"}}), {nameless}), "--hidden takes");
  EXPECT_EQ(layers_from(arguments_of({{"--model", "kimi-k2"}, {"--hidden", "1K"}}), {nameless}).front().hidden, 1024);
}

TEST(LayerFlags, LayersMadeEqualAppearOnce) {
  Arguments arguments =
      arguments_of({{"--model", "gpt-oss-20b"}, {"--model", "gpt-oss-120b"}, {"--model", "GPT-OSS-20B"}});
  EXPECT_EQ(layers_from(arguments, {}).size(), 2);
  arguments.add("--experts", "8");
  EXPECT_EQ(layers_from(arguments, {}).size(), 1);
}

TEST(LayerFlags, AsShippedGivesTheWholeBlock) {
  Arguments arguments = arguments_of({{"--model", "deepseek-v3"}, {"--as-shipped", ""}});
  Layer expected = load_shipped_layer("deepseek-v3");
  expected.as_shipped = true;
  EXPECT_EQ(layers_from(arguments, {}), std::vector{expected});

  arguments.add("--quant", "nvfp4");
  const Layer block = layers_from(arguments, {}, {WeightFormat::nvfp4()}).front();
  EXPECT_EQ(block.quant, WeightFormat::nvfp4());
  EXPECT_EQ(block.shared.quant, WeightFormat::nvfp4());
  EXPECT_THAT(block.not_measured, testing::ElementsAre("fp8 weights"));
}

TEST(LayerFlags, BlocksThatShareTheirRoutedPartAreNoRepeats) {
  const Layer plain{"", 64, 32, 16, 8};
  std::vector<Layer> layers(6, plain);
  layers[1].glu.limit = 7;
  layers[2].expert_biases = true;
  layers[3].shared.intermediate = 32;
  layers[4].latent.model_hidden = 128;
  const std::vector<Layer> blocks = layers_from(arguments_of({{"--as-shipped", ""}}), layers);
  ASSERT_EQ(blocks.size(), 5);
  EXPECT_TRUE(blocks.front().as_shipped);
}

TEST(Layer, SharedExpertsKeepAFormatOfTheirOwn) {
  const Layer block =
      whole_block(own_layer(R"(, "top_k": 2, "quant": "mxfp4", "ue8m0_scales": true, "shared_experts": 2,
      "shared_quant": "fp8-block", "glu": {"limit": 10}, "expert_biases": true, "latent": {"model_hidden": 256})"),
                  WeightFormat::none());
  const Layer expected{.name = "stem",
                       .hidden = 256,
                       .intermediate = 64,
                       .experts = 1,
                       .top_k = 1,
                       .glu = {.limit = 10},
                       .quant = WeightFormat::fp8_block(),
                       .ue8m0_scales = true};
  EXPECT_EQ(shared_as_layer(block), expected);
}

TEST(LayerFlags, GroupsThatNoLongerFitAreDroppedAndNamed) {
  const Layer layer = layers_from(arguments_of({{"--model", "deepseek-v3"}, {"--experts", "30"}}), {}).front();
  EXPECT_EQ(layer.router.groups, 1);
  EXPECT_EQ(layer.not_measured.back(), "routing in 4 of 8 groups");
}

TEST(ModelsCommand, WritesALayerFileButNotOverItsInput) {
  const test::ScratchFolder folder;
  const std::string path = folder.path("config.json");
  models_command().run(arguments_of({{"model", "deepseek-v3"}, {"--top-k", "4"}, {"--json", path}}));
  EXPECT_EQ(load_layer(path).top_k, 4);
  EXPECT_EQ(load_layer(path).router.scale, 2.5);
  EXPECT_REFUSED(models_command().run(arguments_of({{"model", folder.path("")}, {"--json", path}})), "config.json");
}

}  // namespace
}  // namespace moebench
