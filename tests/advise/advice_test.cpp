#include "commands/advise/advice.hpp"

#include <sstream>

#include "benchmarks/fused_moe/busiest_share.hpp"
#include "commands/advise/render.hpp"
#include "tests/support/helpers.hpp"

namespace moebench::advise {
namespace {

using testing::HasSubstr;

AdviceRequest mixtral_on(const std::string& ranks) {
  return read_advice_request(test::arguments_of({{"--model", "mixtral-8x7b"}, {"--ranks", ranks}, {"--tokens", "1"}}),
                             load_hardware("h100"));
}

Advice advice_with(const AdviceRequest& request, const std::function<ShareTime(predict::Layout)>& time) {
  std::ostringstream progress;
  return make_advice(request, {"a GPU", [&](predict::Layout layout, std::int64_t) { return time(layout); }}, progress);
}

TEST(Advice, AMeasuredShareDecidesTheWinner) {
  const AdviceRequest request = mixtral_on("4");
  const Advice advice =
      advice_with(request, [](predict::Layout layout) { return ShareTime{layout.ep == 4 ? 100.0 : 200}; });
  const Choice& choice = advice.choices.at(0);
  EXPECT_EQ(choice.options.at(0).layout, (predict::Layout{1, 4}));
  EXPECT_EQ(choice.options[0].layer_us(), 100 + choice.options[0].communication_us);
  EXPECT_TRUE(choice.options[0].best && choice.options[0].low_latency && !choice.is_tie());
  EXPECT_THAT(advice_table(request, advice), HasSubstr("was measured on a GPU"));
}

TEST(Advice, NearTiesAreTies) {
  const AdviceRequest request = mixtral_on("4");
  const Advice advice =
      advice_with(request, [](predict::Layout layout) { return ShareTime{layout.ep == 2 ? 9000.0 : 5000}; });
  EXPECT_TRUE(advice.choices.at(0).is_tie());
  EXPECT_FALSE(advice.choices[0].options.at(2).best);
  EXPECT_THAT(advice_table(request, advice), testing::ContainsRegex("tp4 .*ties with ep4\n"));
}

TEST(Advice, WhatCannotBeMeasuredIsPredictedAndSaysWhy) {
  const AdviceRequest request = mixtral_on("2");
  const Advice advice = advice_with(request, [](predict::Layout) { return ShareTime{0, "memory is short"}; });
  EXPECT_EQ(advice.choices.at(0).options.at(0).basis(), "predicted");
  EXPECT_GT(advice.choices[0].options[0].compute_us, 100);
  EXPECT_THAT(advice_table(request, advice),
              testing::AllOf(HasSubstr("nothing here was measured"), HasSubstr("where memory is short")));
}

TEST(Advice, WhatDoesNotFitIsNotMeasured) {
  const AdviceRequest request = mixtral_on("1");
  const Advice advice = advice_with(request, [](predict::Layout) -> ShareTime { throw RunError("measured"); });
  EXPECT_FALSE(advice.choices.at(0).options.at(0).best);
  EXPECT_THAT(advice_table(request, advice),
              HasSubstr("nothing fits: experts and activations take 84.0 GiB of 80 GiB"));
}

TEST(BusiestShare, IsOfTheRankWithThePopularExpert) {
  const Routing third_is_hot{.kind = Routing::Kind::counts, .counts = {0, 0, 1, 0}};
  const Case share =
      fused_moe::busiest_share({{"", 64, 32, 4, 1}, 2, 4, 100, third_is_hot, load_hardware("h100")}, 3, false)
          .definition;
  ASSERT_EQ(share.variants.size(), 1);
  EXPECT_FALSE(share.memory_advice);
  EXPECT_EQ(share.costs.at(0).flops, 100 * 6 * 64 * 16);
}

TEST(BusiestShare, OfAMixtureHasItsPartOfTheSharedExperts) {
  const Layer block = whole_block({.hidden = 64, .intermediate = 32, .experts = 4, .top_k = 1, .shared = {48, 1}});
  const Case share =
      fused_moe::busiest_share({block, 2, 4, 100, parse_routing("balanced"), load_hardware("h100")}, 1, false)
          .definition;
  EXPECT_EQ(share.costs.at(0).flops, 25 * 64 * (6 * 16 + 6 * 24 + 2 * 4));
}

}  // namespace
}  // namespace moebench::advise
