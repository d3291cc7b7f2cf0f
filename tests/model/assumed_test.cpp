#include "commands/models/command.hpp"
#include "tests/model/config_samples.hpp"

namespace moebench {
namespace {

Layer after(const std::vector<std::string>& settings, Layer layer) {
  apply_settings(settings, layer);
  return layer;
}

TEST(Assumed, AnUnknownFamilyIsNamedWithWhatWasTaken) {
  EXPECT_THAT(test::layer_with(R"("model_type": "novel")").assumed,
              testing::ElementsAre("activation = swiglu: the 'model_type' novel is not a known family",
                                   "router = softmax, renormalised: the 'model_type' novel is not a known family",
                                   "shared_intermediate = 0: the 'model_type' novel is not a known family"));
  EXPECT_THAT(
      test::layer_with(R"("model_type": "minimax_m2_next", "hidden_act": "silu", "n_shared_experts": 0)").assumed,
      testing::ElementsAre("router = grouped_sigmoid, renormalised: the 'model_type' minimax_m2_next is not a "
                           "known family and was read as minimax_m2"));
}

TEST(Assumed, KeysThatWereNotUsedAreNamed) {
  for (const auto& [keys, text] : std::vector<std::pair<std::string, std::string>>{
           {R"("router_temperature": 2)", "router = softmax, renormalised: 'router_temperature' was not used"},
           {R"("ffn_act": "gelu")", "activation = swiglu: 'ffn_act' was not used"},
           {R"("shared_mlp_width": 8)", "shared_intermediate = 0: 'shared_mlp_width' was not used"},
           {R"("use_fp8": true)", "quant = none: 'use_fp8' was not used"},
           {R"("quantization_config": "fp8")", "quant = none: 'quantization_config' was not used"},
           {R"("moe_layer_pattern": "ab")", "moe_layers = unknown: 'moe_layer_pattern' was not used"},
           {R"("expert_rank": 4)", "experts = 8 of width 32: 'expert_rank' was not used"},
           {R"("hidden_act": 3.5, "hidden_activation": [1])", "which was not understood"},
           {R"("n_shared_experts": 1.5)", "'n_shared_experts' is not a whole number"},
           {R"("scoring_func": "softmax", "score_func": "sigmoid")", "'score_func' disagrees with 'scoring_func'"},
           {R"("topk_method": "sinkhorn")", "the 'topk_method' sinkhorn is not known"},
           {R"("swiglu_limits": [0, 7])", "activation = swiglu, clamped at 7: 'swiglu_limits' differs between layers"},
           {R"("n_shared_experts": 2, "shared_intermediate_size": 48)", "shared_intermediate = 96: the width 48"},
       }) {
    EXPECT_THAT(test::mixtral_with(keys).assumed, testing::Contains(testing::HasSubstr(text))) << keys;
  }
  EXPECT_THAT(
      test::mixtral_with(R"("router_aux_loss_coef": 0.1, "router_jitter_noise": 0, "output_router_logits": false,
                                    "attn_output_gate": true, "num_kv_shared_layers": 2, "index_topk": 64,
                                    "top_k": 50, "router_temperature": null)")
          .assumed,
      testing::IsEmpty());
}

TEST(Assumed, MlpBiasLeavesTheRoutedExpertsWithoutBiases) {
  const Layer known = test::layer_with(R"("model_type": "deepseek_v2", "mlp_bias": true)");
  EXPECT_FALSE(known.expert_biases);
  EXPECT_THAT(whole_block(known).not_measured, testing::ElementsAre("the shared experts' biases"));
  EXPECT_THAT(known.assumed, testing::IsEmpty());
  EXPECT_THAT(test::mixtral_with(R"("mlp_bias": true)").not_measured, testing::IsEmpty());
  EXPECT_THAT(test::layer_with(R"("model_type": "novel", "mlp_bias": true)").assumed,
              testing::Contains(testing::HasSubstr("'mlp_bias'")));
}

TEST(Assumed, ASavedLayerAndItsRoutedPartKeepTheList) {
  const Layer layer = test::mixtral_with(R"("router_temperature": 2)");
  ASSERT_EQ(layer.assumed.size(), 1);
  EXPECT_EQ(parse_layer({layer_json(layer), "f", ""}, {}), layer);
  EXPECT_EQ(routed_part(layer).assumed, layer.assumed);
}

TEST(Set, SettlesItsOwnTopicAndRenamesOnlyAChangedLayer) {
  const Layer novel = test::layer_with(R"("model_type": "novel")");
  const Layer confirmed = after({"activation=swiglu", "shared_experts=0"}, novel);
  EXPECT_THAT(confirmed.assumed, testing::ElementsAre(testing::StartsWith("router = ")));
  EXPECT_EQ(confirmed.name, "x");
  EXPECT_THAT(after({"assumed=[]"}, novel).assumed, testing::IsEmpty());

  const Layer changed =
      after({"router.kind=grouped_sigmoid", "router.scale=2.5", "quant=nvfp4", "shared_experts=2"}, novel);
  EXPECT_EQ(changed.router, (Router{RouterKind::grouped_sigmoid, true, 1, 1, 2.5, GroupScore::best_two, true}));
  EXPECT_EQ(changed.shared, (SharedExperts{64, 2, false, WeightFormat::nvfp4()}));
  EXPECT_EQ(changed.name, "x+router.kind:grouped_sigmoid+router.scale:2.5+quant:nvfp4+shared_experts:2");
  EXPECT_EQ(after({"activation=geglu", "name=mine"}, novel).name, "mine");
}

TEST(Set, BadSettingsNameTheCause) {
  const Layer layer = load_shipped_layer("deepseek-v3");
  for (const char* setting : {"router", "quant=", "a.b.c=1"})
    EXPECT_REFUSED(after({setting}, layer), "takes KEY=VALUE");
  EXPECT_REFUSED(after({"ruoter.kind=softmax"}, layer), "did you mean 'router'?");
  EXPECT_REFUSED(after({"router.knd=softmax"}, layer), "did you mean 'kind'?");
  EXPECT_REFUSED(after({"quant=fp6"}, layer), "fp8-block");
  EXPECT_REFUSED(after({"router.groups=3"}, layer), "3 equal groups");
  EXPECT_REFUSED(after({"dense_layers=[2, 1]"}, layer), "rising numbers from 0 to 59");
  EXPECT_REFUSED(layers_from(test::arguments_of({{"--set", "quant=none"}}), {layer}), "--set needs a --model");
}

TEST(ModelsCommand, ShowsAssumptionsAndSparesTheCheckpointsFiles) {
  const test::ScratchFolder folder;
  const std::string config = folder.write("config.json", test::config_with(R"("model_type": "novel")"));
  const std::string beside = folder.write("hf_quant_config.json", R"({"quant_algo": "FP8"})");
  testing::internal::CaptureStdout();
  models_command().run(test::arguments_of({{"model", config}, {"--set", "activation=geglu"}}));
  const std::string shown = testing::internal::GetCapturedStdout();
  EXPECT_THAT(shown,
              testing::HasSubstr(
                  "assumed       router = softmax, renormalised: the 'model_type' novel is not a known family\n"));
  EXPECT_THAT(shown, testing::Not(testing::HasSubstr("activation = ")));
  EXPECT_REFUSED(models_command().run(test::arguments_of({{"model", config}, {"--json", beside}})),
                 "hf_quant_config.json");
}

}  // namespace
}  // namespace moebench
