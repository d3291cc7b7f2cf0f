// Faults that a whole block is prone to. Each is planted in a right variant's weights or settings, and the verification
// must catch it. Values that can be worked out by hand are checked without the oracle.
#include <cmath>

#include "benchmarks/fused_moe/layer_runner.hpp"
#include "layer/block.hpp"
#include "tests/fused_moe/blocks.hpp"
#include "tests/fused_moe/helpers.hpp"

namespace moebench::fused_moe {
namespace {

using testing::HasSubstr;

constexpr Inputs kInputs{1, 1};

LayerWorkload on_all_ranks(const std::string& keys, Parallel parallel = Parallel::tp) {
  const int ranks = test::world().size();
  return {.layer = block_with(keys), .tokens = 8, .parallel = ranks > 1 ? parallel : Parallel::none, .parts = ranks};
}

// The first of any rank.
std::string flaw_of(LayerProblem& problem) {
  const std::unique_ptr<Runner> runner = own_layer_runner(layer_backend(test::device().is_gpu()), problem);
  problem.reset();
  runner->stage();
  test::device().synchronize();
  test::world().all().barrier();
  runner->enqueue(0);
  test::device().synchronize();
  return test::world().all().first_message(problem.verify(0).flaw);
}

template <typename Plant>
void expect_caught(const LayerWorkload& workload, const std::string& where, Plant plant) {
  LayerProblem problem(test::device(), workload, 1);
  problem.load(kInputs);
  EXPECT_EQ(flaw_of(problem), "");
  plant(problem);
  EXPECT_THAT(flaw_of(problem), HasSubstr(where));
}

// From `first_row` on.
void scale(Tensor& tensor, double factor, std::int64_t first_row = 0) {
  auto bytes = tensor.download<std::uint8_t>();
  for (std::int64_t i = first_row * tensor.columns(); i < tensor.elements(); ++i) {
    store_number(tensor.type(), bytes.data(), i, factor * load_number(tensor.type(), bytes.data(), i));
  }
  tensor.upload(bytes);
}

void scale_shared_experts(LayerProblem& problem, double factor) {
  if (problem.dense.has(Stage::shared)) return scale(problem.dense.shared_second.values, factor);
  scale(problem.second_weights.values, factor, problem.workload.layer.experts);
}

TEST(BlockFaults, ASharedExpertCountedOnEveryRankOrScaled) {
  for (const Parallel parallel : {Parallel::tp, Parallel::ep}) {
    for (const double factor : {2.0, 2.5}) {
      expect_caught(on_all_ranks(kLikeDeepSeekV3, parallel), "y[",
                    [factor](LayerProblem& problem) { scale_shared_experts(problem, factor); });
    }
  }
}

TEST(BlockFaults, WithRoutedWeightsOfZeroTheSharedExpertIsAddedOnceWithWeightOne) {
  for (const Parallel parallel : {Parallel::tp, Parallel::ep}) {
    LayerProblem problem(test::device(), on_all_ranks(kLikeDeepSeekV3, parallel), 1);
    problem.load(kInputs);
    const Tensor& second = problem.second_weights.values;
    test::device().set_bytes(second.data(), 0, 2 * problem.share.experts * second.columns());
    EXPECT_NE(flaw_of(problem), "");

    const bool folded = !problem.dense.has(Stage::shared);
    LayerWorkload alone = folded ? problem.experts : shared_workload(problem.workload, problem.rank);
    alone.layer.top_k = 1;
    RowChecker checker(test::device(), alone, RowOracle::Of::layer, share_of(alone.layer, Parallel::none, 0, 1),
                       problem.workload.parts);
    std::vector<ExpertTerm> terms(problem.y.rows());
    for (std::int64_t row = 0; row < problem.y.rows(); ++row) {
      terms[row] = {problem.workload.first_token(problem.rank) + row,
                    static_cast<std::int32_t>(alone.layer.experts - 1)};
    }
    checker.expect(token_rows(problem.workload, kInputs, problem.x.columns()), terms);
    EXPECT_EQ(checker.check("y", problem.y.matrix()).flaw, "");
  }
}

TEST(BlockFaults, ASharedExpertThatIgnoresItsOwnFormatsScales) {
  expect_caught(on_all_ranks(kLikeDeepSeekV4), "y[", [](LayerProblem& problem) {
    EXPECT_EQ(problem.dense.shared_second.values.type(), DType::fp8);
    problem.dense.shared_second.scales.fill(Source::ones(DType::fp32));
  });
}

TEST(BlockFaults, AMissingGateNormOrLogitBias) {
  expect_caught(on_all_ranks(kLikeQwen3Next), "shared experts", [](LayerProblem& problem) {
    const Layer& layer = problem.workload.layer;
    test::device().set_bytes(problem.dense.router.values.data<std::uint16_t>() + layer.experts * layer.hidden, 0,
                             2 * layer.hidden);
  });
  expect_caught(on_all_ranks(kLikeKimiK3), "y[",
                [](LayerProblem& problem) { problem.dense.norm.fill(Source::ones(DType::bf16)); });
  expect_caught(on_all_ranks(kLikeGptOss), "logits[", [](LayerProblem& problem) { problem.router.logit_bias.zero(); });
}

TEST(BlockFaults, OneWeightOfTheRouterLeftOut) {
  expect_caught(on_all_ranks(kLikeDeepSeekV3), ", 7] is", [](LayerProblem& problem) {
    test::device().set_bytes(problem.dense.router.values.data<std::uint16_t>() + 8 * problem.x.columns() - 1, 0, 2);
  });
}

TEST(BlockFaults, ABiasMissingOrAddedTwice) {
  expect_caught(on_all_ranks(kLikeGptOss), "y[", [](LayerProblem& problem) { problem.first_weights.bias.zero(); });
  expect_caught(on_all_ranks(kLikeGptOss), "y[", [](LayerProblem& problem) {
    EXPECT_EQ(problem.second_weights.bias.elements() > 0, problem.rank == 0);
    if (problem.rank == 0) scale(problem.second_weights.bias, 2);
  });
}

TEST(BlockFaults, WithWeightsOfZeroTheSecondBiasIsAddedOnceTimesTheRoutingWeights) {
  LayerProblem problem(test::device(), on_all_ranks(kLikeGptOss), 1);
  problem.load(kInputs);
  problem.second_weights.values.zero();
  EXPECT_NE(flaw_of(problem), "");
  const PooledWeights second = second_weights(problem.workload);
  const Routed& routed = problem.router.expected;
  const auto y = problem.y.download<std::uint16_t>();
  for (std::int64_t i = 0; i < std::ssize(y); ++i) {
    double sum = 0;
    for (std::int64_t pair = i / problem.y.columns() * 4; pair < i / problem.y.columns() * 4 + 4; ++pair) {
      sum += routed.weights[pair] * second.bias_at(routed.ids[pair], i % problem.y.columns());
    }
    EXPECT_NEAR(load_number(DType::bf16, y.data(), i), sum, std::abs(sum) / 128 + 1e-3);
  }
}

TEST(BlockFaults, AnActivationWithoutItsClampAlphaOrOffset) {
  MOEBENCH_NEEDS_ONE_RANK();
  for (const char* format : {"none", "mxfp4"}) {
    LayerWorkload workload = on_all_ranks(kLikeGptOss + R"(, "quant": ")" + format + "\"");
    for (const GluOptions& faulty : {GluOptions{0, 1.702, 1}, {7, 1, 1}, {7, 1.702, 0}}) {
      expect_caught(workload, "y[", [&](LayerProblem& problem) { problem.experts.layer.glu = faulty; });
    }
  }
}

// With weights of zero the first GEMM's results are its bias.
TEST(BlockFaults, TheBiasComesBeforeTheClampAndTheGateIsCappedOnlyFromAbove) {
  MOEBENCH_NEEDS_ONE_RANK();
  GemmProblem problem(test::device(), on_all_ranks(kLikeGptOss), Stage::gemm1, 1);
  problem.load(kInputs);
  problem.weights.values.zero();
  const std::int64_t width = problem.workload.layer.intermediate;
  std::vector<std::uint16_t> bias(problem.weights.bias.elements());
  for (std::int64_t i = 0; i < std::ssize(bias); ++i) {
    const bool gate = i / width % 2 == 1;
    store_number(DType::bf16, bias.data(), i, (gate ? i % 4 < 2 : i % 2 == 0) ? 20 : -20);
  }
  problem.weights.bias.upload(bias);
  own_variants().gemm(problem, "")->enqueue(0);
  const auto output = problem.output.download<std::uint16_t>();
  const double tiny_gate = -20 / (1 + std::exp(1.702 * 20));
  const double expected[] = {8 * 7.0, -6 * 7.0, 8 * tiny_gate, -6 * tiny_gate};
  for (std::int64_t i = 0; i < std::ssize(output); ++i) {
    EXPECT_NEAR(load_number(DType::bf16, output.data(), i), expected[i % 4], std::abs(expected[i % 4]) / 128);
  }
}

}  // namespace
}  // namespace moebench::fused_moe
