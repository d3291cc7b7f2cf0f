// The summing GEMM as a library's caller gets it, against the two kernels that it replaces.
#include <algorithm>

#include "kernels/moe/moe_layer.hpp"
#include "runtime/gpu/gpu.hpp"
#include "runtime/tensor.hpp"
#include "support/random.hpp"
#include "tests/fused_moe/helpers.hpp"

namespace moebench::fused_moe {
namespace {

class SummingCall : public testing::Test {
 protected:
  static constexpr kernels::MoeShape kShape{3001, 832, 192, 37, 5};

  void SetUp() override {
    MOEBENCH_NEEDS_WHOLE_GPU();
    if (!launch().allows_wgmma()) GTEST_SKIP() << "needs wgmma";
    x_ = drawn(kShape.tokens, kShape.hidden);
    first_ = drawn(std::int64_t{2} * kShape.experts * kShape.intermediate, kShape.hidden);
    second_ = drawn(std::int64_t{kShape.experts} * kShape.hidden, kShape.intermediate);
    y_ = Tensor(test::device(), DType::bf16, kShape.tokens, kShape.hidden);
    ids_ = Tensor(test::device(), DType::int32, kShape.tokens, kShape.top_k);
    weights_ = Tensor(test::device(), DType::fp32, kShape.tokens, kShape.top_k);
    valid_ = Tensor(test::device(), DType::int32, 1, 1);
    workspace_ = Tensor::scratch(test::device(), static_cast<std::int64_t>(kernels::moe_workspace(kShape).bytes));
  }

  static kernels::Launch launch() { return Gpu::of(test::device()).launch(); }

  // A token may name an expert twice, and a choice below 0 names none.
  void route(int valid_tokens, int experts) {
    std::vector<std::int32_t> ids(ids_.elements());
    std::vector<float> weights(ids.size());
    std::ranges::generate(ids, [&] { return static_cast<std::int32_t>(random_.below(experts + 1)) - 1; });
    std::ranges::generate(weights, [&] { return static_cast<float>(random_.unit()); });
    ids_.upload(ids);
    weights_.upload(weights);
    valid_.upload(std::vector{valid_tokens});
  }

  void enqueue(bool summing, int sms) {
    kernels::Launch narrowed = launch();
    narrowed.sms = sms;
    kernels::GemmTactic whole_tiles = kernels::choose_gemm_tactic(kShape.second_gemm(), launch());
    whole_tiles.splits = 1;
    const kernels::MoeArgs args{.shape = kShape,
                                .x = x_.data(),
                                .first_weights = first_.data(),
                                .second_weights = second_.data(),
                                .y = y_.data(),
                                .tactics = {whole_tiles, whole_tiles, false, summing},
                                .workspace = workspace_.data()};
    check_cuda(kernels::moe_experts({ids_.data<std::int32_t>(), weights_.data<float>(), valid_.data<std::int32_t>()},
                                    args, narrowed),
               "launching the experts");
  }

  std::vector<std::uint16_t> result(bool summing, int sms) {
    y_.poison();
    enqueue(summing, sms);
    return y_.download<std::uint16_t>();
  }

  Tensor y_;

 private:
  // Of either sign, between 1/16 and 1/4.
  Tensor drawn(std::int64_t rows, std::int64_t columns) {
    Tensor tensor(test::device(), DType::bf16, rows, columns);
    std::vector<std::uint16_t> bits(tensor.elements());
    std::ranges::generate(bits, [&] { return static_cast<std::uint16_t>(0x3d80 + (random_.below(1 << 16) & 0x80ff)); });
    tensor.upload(bits);
    return tensor;
  }

  Random random_{1};
  Tensor x_, first_, second_, ids_, weights_, valid_, workspace_;
};

// The fewer the blocks, the more rows are computed first. Tokens that are not valid keep their poison.
TEST_F(SummingCall, GivesTheSameBitsHoweverTheRowsFallToBlocks) {
  for (const auto& [valid_tokens, experts] : {std::pair{3001, 37}, {2222, 3}, {7, 37}, {0, 37}, {3001, 0}}) {
    route(valid_tokens, experts);
    const std::vector<std::uint16_t> expected = result(false, launch().sms);
    for (const int sms : {2, 7, 30, launch().sms}) {
      EXPECT_TRUE(result(true, sms) == expected) << valid_tokens << " tokens, " << experts << " experts, " << sms;
    }
  }
}

// The routing changes, so a row that is read too early has another call's values.
TEST_F(SummingCall, Soak) {
  for (std::int64_t round = 0; round < test::setting("MOEBENCH_SUMMING_TRIALS", 100); ++round) {
    route(kShape.tokens, kShape.experts);
    const std::vector<std::uint16_t> summed = result(true, round % 2 == 0 ? launch().sms : 22);
    ASSERT_TRUE(summed == result(false, launch().sms)) << "round " << round;
  }
}

TEST_F(SummingCall, IsAnErrorAndNoHangWhereItsBlocksCannotAllStart) {
  route(kShape.tokens, kShape.experts);
  EXPECT_THAT([&] { enqueue(true, launch().sms + 2); },
              testing::ThrowsMessage<RunError>(testing::HasSubstr("cudaErrorCooperativeLaunchTooLarge")));
  static_cast<void>(cudaGetLastError());
  EXPECT_TRUE(result(true, launch().sms) == result(false, launch().sms));
}

}  // namespace
}  // namespace moebench::fused_moe
