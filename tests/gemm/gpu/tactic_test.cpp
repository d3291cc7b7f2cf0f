#include "kernels/gemm/tactic.hpp"

#include <gmock/gmock.h>

#include <array>

#include "kernels/gemm/detail/plan.hpp"
#include "kernels/gemm/grouped_gemm.hpp"

namespace moebench::kernels {
namespace {

using testing::HasSubstr;
using testing::Optional;

const Launch kH100{nullptr, 132, 232448, true};

TEST(GemmTactic, NamesRoundTripAndAllListedOnesFitAnH100) {
  for (const GemmTactic& tactic : gemm_tactics()) {
    EXPECT_EQ(parse_gemm_tactic(tactic.name()).value_or(GemmTactic{true, 0}).name(), tactic.name());
    EXPECT_EQ(gemm_tactic_unfit(tactic, {1024, 256, 512, 4}, kH100), std::nullopt) << tactic.name();
  }
}

TEST(StreamingTactic, AllListedOnesTakeLongRowsAndAnActivation) {
  ASSERT_FALSE(streaming_tactics().empty());
  for (const StreamingTactic& tactic : streaming_tactics()) {
    EXPECT_EQ(streaming_tactic_unfit(tactic, {1024, 256, 512, 4, WeightOrder::nk, GemmActivation::swiglu}, kH100),
              std::nullopt)
        << tactic.name();
  }
}

TEST(StreamingTactic, ShortRowsGiveWayWhereCIsNotAligned) {
  const ExpertTactic short_rows = StreamingTactic{256, 16, 128, 1};
  GroupedGemmArgs args{.shape = {8, 256, 64, 4}};
  EXPECT_EQ(tactic_name(expert_tactic_as_run(short_rows, args, kH100)), "stream-256x16x128-s1");
  alignas(16) std::array<std::uint16_t, 2> c{};
  args.c = &c[1];
  EXPECT_EQ(tactic_name(expert_tactic_as_run(short_rows, args, kH100)), "stream-64x16x128-s2");
  args.shape.format = WeightFormat::mxfp4();
  const ExpertTactic for_4_bits = expert_tactic_as_run(short_rows, args, kH100);
  EXPECT_EQ(tactic_name(for_4_bits), "stream-256x16x128-s2");
  EXPECT_EQ(expert_tactic_unfit(for_4_bits, args.shape, kH100), std::nullopt);
}

TEST(StreamingTactic, ShortRowsOf4BitsFitUpToSixteenPacksAndTheSharedMemory) {
  const auto unfit = [](int rows, int depth, int k_offset) {
    const GemmShape shape{
        .rows = 8, .n = 2048, .k = depth, .experts = 4, .format = WeightFormat::mxfp4(), .k_offset = k_offset};
    return expert_tactic_unfit(StreamingTactic{rows, 16, 128, 1}, shape, kH100).value_or("");
  };
  EXPECT_EQ(unfit(512, 512, 0), "");
  EXPECT_EQ(unfit(1024, 360, 24), "");
  EXPECT_THAT(unfit(256, 512, 8), testing::HasSubstr("at most 256 bytes"));
  EXPECT_THAT(unfit(1024, 512, 0), testing::HasSubstr("shared memory"));
}

// An eighth of Qwen3-30B, whose 128 experts get 8 rows each from 128 tokens.
TEST(StreamingTactic, ThinQuantisedShardsStreamWhileAnExpertHasFewRows) {
  const auto chosen = [](int rows, int columns, int depth, GemmActivation activation, const WeightFormat& format) {
    return tactic_name(choose_expert_tactic({rows, columns, depth, 128, WeightOrder::nk, activation, format}, kH100));
  };
  EXPECT_EQ(chosen(1024, 2048, 96, GemmActivation::none, WeightFormat::mxfp4()), "stream-512x16x128-s1");
  EXPECT_THAT(chosen(8192, 2048, 96, GemmActivation::none, WeightFormat::mxfp4()), testing::StartsWith("wgmma-"));
  EXPECT_EQ(chosen(1024, 96, 2048, GemmActivation::swiglu, WeightFormat::fp8_block()), "stream-128x64x64-s3");
  EXPECT_THAT(chosen(2048, 96, 2048, GemmActivation::swiglu, WeightFormat::fp8_block()), testing::StartsWith("wgmma-"));
}

TEST(GemmPlan, WeightsLeaveTheL2FirstOnlyWhileTheRowsLeaveRoom) {
  const auto evicts = [](int rows, int depth, const WeightFormat& format) {
    int workspace = 0;
    const GroupedGemmArgs args{.shape = {.rows = rows, .n = 2048, .k = depth, .experts = 128, .format = format},
                               .workspace = &workspace};
    GemmPlan plan;
    EXPECT_EQ(plan_gemm(args, choose_gemm_tactic(args.shape, kH100), kH100, &plan), cudaSuccess);
    return plan.reads_weights_once;
  };
  EXPECT_TRUE(evicts(2048, 768, WeightFormat::none()));
  EXPECT_FALSE(evicts(8192, 768, WeightFormat::none()));
  EXPECT_TRUE(evicts(8192, 96, WeightFormat::none()));
  EXPECT_TRUE(evicts(8192, 768, WeightFormat::fp8_block()));
  EXPECT_FALSE(evicts(12288, 768, WeightFormat::fp8_block()));
}

TEST(ExpertTactic, AllThatAreListedForAFormatFitAnH100) {
  for (const WeightFormat& format : {WeightFormat::none(), WeightFormat::fp8_block(), WeightFormat::nvfp4()}) {
    for (const ExpertTactic& tactic : expert_tactics(format)) {
      EXPECT_EQ(expert_tactic_unfit(tactic, {1024, 256, 128, 4, {}, {}, format}, kH100), std::nullopt)
          << tactic_name(tactic);
      EXPECT_TRUE(parse_expert_tactic(tactic_name(tactic))) << tactic_name(tactic);
    }
  }
}

TEST(ExpertTactic, NamesOfAllFamiliesRoundTrip) {
  for (const ExpertTactic& tactic : expert_tactics()) {
    EXPECT_EQ(tactic_name(parse_expert_tactic(tactic_name(tactic)).value_or(GemmTactic{true, 0})), tactic_name(tactic));
  }
  EXPECT_FALSE(parse_expert_tactic("stream-33x8x256-s3"));
  EXPECT_FALSE(parse_gemm_tactic("stream-32x8x256-s3"));
}

TEST(ExpertTactic, FewRowsStreamUnlessTheyArriveDuringTheGemm) {
  GroupedGemmArgs args{.shape = {8, 256, 512, 4}};
  const ExpertTactic chosen = choose_expert_tactic(args.shape, kH100);
  EXPECT_THAT(tactic_name(expert_tactic_as_run(chosen, args, kH100)), testing::StartsWith("stream-"));
  const std::uint32_t flag = 0;
  args.arriving.arrived = &flag;
  EXPECT_THAT(tactic_name(expert_tactic_as_run(chosen, args, kH100)), testing::StartsWith("wgmma-"));
}

TEST(Launch, TellsWgmmaClustersAndDependentLaunchApart) {
  const GemmShape shape{16384, 512, 4096, 8};
  const Launch later{.sms = 148, .max_shared_bytes = 232448, .clusters = true, .dependent_launch = true};
  EXPECT_FALSE(choose_gemm_tactic(shape, later).wgmma);
  EXPECT_TRUE(later.allows_clusters() && later.allows_dependent_launch());
  const GemmTactic without_clusters =
      choose_gemm_tactic(shape, {.sms = 132, .max_shared_bytes = 232448, .wgmma = true});
  EXPECT_TRUE(without_clusters.wgmma);
  EXPECT_EQ(without_clusters.cluster, 1);
  EXPECT_TRUE(kH100.allows_wgmma() && kH100.allows_clusters() && kH100.allows_dependent_launch());
  EXPECT_FALSE(kH100.portable().allows_clusters());
}

TEST(StreamingTactic, ShrinksTo99KilobytesAndStillStreams) {
  const Launch large{.sms = 142, .max_shared_bytes = 232448};
  const Launch small{.sms = 142, .max_shared_bytes = std::size_t{99} * 1024};
  int shrunk = 0;
  for (const WeightFormat& format : {WeightFormat::none(), WeightFormat::fp8_block(), WeightFormat::mxfp4()}) {
    for (const int rows : {1, 8, 64, 256, 1024, 2560}) {
      for (const int k : {256, 2048, 14336}) {
        const GemmShape shape{rows, 768, k, 64, WeightOrder::nk, GemmActivation::swiglu, format};
        const ExpertTactic tactic = choose_expert_tactic(shape, small);
        EXPECT_THAT(tactic_name(tactic), testing::StartsWith("stream-")) << rows << " x " << k;
        EXPECT_EQ(expert_tactic_unfit(tactic, shape, small), std::nullopt);
        shrunk += tactic_name(tactic) != tactic_name(choose_expert_tactic(shape, large)) ? 1 : 0;
      }
    }
  }
  EXPECT_GT(shrunk, 0);
}

TEST(GemmTactic, RefusesNamesThatNoKernelImplements) {
  for (const char* name : {"", "wgmma", "wgmma-128x256", "wgmma-128x64-s4-c1-b16-k1", "wgmma-128x256-s9-c1-b16-k1",
                           "wgmma-128x256-s4-c2-b3-k1", "wgmma-128x256-s4-c1-b16-k0", "wgmma-128x256-s4-c1-b16-k1 "}) {
    EXPECT_FALSE(parse_gemm_tactic(name)) << name;
  }
}

TEST(GemmTactic, SaysWhyOneIsUnfit) {
  const GemmShape shape{1024, 256, 512, 4};
  EXPECT_THAT(gemm_tactic_unfit({true, 256, 5}, shape, kH100), Optional(HasSubstr("269312 bytes of shared memory")));
  EXPECT_THAT(gemm_tactic_unfit({true, 256, 4}, shape, {nullptr, 108, 166912, false}), Optional(HasSubstr("Hopper")));
  EXPECT_THAT(gemm_tactic_unfit({true, 256, 4}, {1024, 257, 512, 4}, kH100), Optional(HasSubstr("multiples of 8")));
}

TEST(GemmTactic, HeuristicFitsTheWidthAndFallsBackToMma) {
  EXPECT_EQ(choose_gemm_tactic({32768, 176, 2048, 60}, kH100).width, 176);
  EXPECT_EQ(choose_gemm_tactic({32768, 4096, 2048, 60}, kH100).width, 256);
  EXPECT_FALSE(choose_gemm_tactic({32768, 4096, 2047, 60}, kH100).wgmma);
  EXPECT_FALSE(choose_gemm_tactic({32768, 4096, 2048, 60}, {nullptr, 132, 65536, true}).wgmma);
}

TEST(GemmTactic, HeuristicTakesClustersOnlyWhereBothBlocksHaveWork) {
  EXPECT_EQ(choose_gemm_tactic({16384, 512, 4096, 8}, kH100).cluster, 2);
  EXPECT_EQ(choose_gemm_tactic({16384, 256, 4096, 8}, kH100).cluster, 2);
  EXPECT_EQ(choose_gemm_tactic({2048, 256, 4096, 8}, kH100).cluster, 1);
  EXPECT_EQ(choose_gemm_tactic({512, 512, 4096, 8}, kH100).cluster, 1);
}

}  // namespace
}  // namespace moebench::kernels
