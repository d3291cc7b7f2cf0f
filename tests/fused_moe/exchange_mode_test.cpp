// The two modes of the expert-parallel layer.
#include "benchmarks/fused_moe/layer_runner.hpp"
#include "layer/expert_parallel.hpp"
#include "runtime/cpu.hpp"
#include "tests/fused_moe/helpers.hpp"

namespace moebench::fused_moe {
namespace {

using testing::HasSubstr;

class ExchangeModes : public testing::Test {
 protected:
  void SetUp() override {
    MOEBENCH_NEEDS_RANKS();
    if (test::world().nodes() > 1) GTEST_SKIP() << "needs one node";
  }

  static void expect_low_latency_verified(const std::string& flags) {
    SCOPED_TRACE(flags);
    const std::vector<Record> records =
        run_moe("--op layer --parallel ep --mode low-latency --variant " + own_variant() + " " + flags);
    test::expect_verified(records, {own_variant()});
    for (const Record& record : records) {
      EXPECT_EQ(field_text(record.details, "mode"), "low-latency");
      EXPECT_EQ(field_text(record.details, "answers_delivered"), test::device().is_gpu() ? "true" : "false");
    }
  }
};

TEST_F(ExchangeModes, LowLatencyWithIdleRanksOddWidthsAndAHotRank) {
  expect_low_latency_verified("--hidden 32 --intermediate 16 --experts 1 --top-k 1 --tokens 1");
  expect_low_latency_verified("--hidden 61 --intermediate 13 --experts 5 --top-k 3 --tokens 7 --dtype fp16");
  expect_low_latency_verified("--hidden 32 --intermediate 32 --experts 30 --top-k 4 --tokens 70 --routing hot-rank");
}

TEST_F(ExchangeModes, LowLatencyInEveryKindOfFormat) {
  const std::string flags =
      "--hidden 128 --intermediate 32 --experts 9 --top-k 2 --cache warm --quant "
      "none,fp8-block,fp8-channel,fp8-tensor,mxfp4,int4z-g32 --tokens ";
  expect_low_latency_verified(flags + (test::device().is_gpu() ? "5,600" : "5"));
}

TEST_F(ExchangeModes, TheFasterIsKeptAndTheChainRunsBesideIt) {
  const std::string chain = own_variant() + "-chain";
  const std::vector<Record> records =
      run_moe(kSmallest + "--op layer --parallel ep --tokens 8 --variant " + own_variant() + "," + chain);
  test::expect_verified(records, {own_variant(), chain});
  const std::string timed = field_text(records.at(0).details, "modes_timed");
  EXPECT_THAT(timed, testing::AllOf(HasSubstr("low-latency"), HasSubstr("throughput")));
  EXPECT_THAT(timed, testing::StartsWith(field_text(records.at(0).details, "mode")));
  EXPECT_EQ(field_text(records.at(1).details, "mode"), "throughput");
}

TEST_F(ExchangeModes, TheTrialIsLeftOutIfOneRankHasNoMemoryLeft) {
  struct FullCpu final : Cpu {
    using Cpu::Cpu;
    double free_bytes() const override { return world().rank() == 1 ? 0 : Cpu::free_bytes(); }
  } device(test::world());
  const LayerWorkload workload{.layer = {.hidden = 64, .intermediate = 32, .experts = 3, .top_k = 2},
                               .tokens = 8,
                               .parallel = Parallel::ep,
                               .parts = test::world().size()};
  LayerProblem problem(device, workload, 1);
  problem.load({});
  problem.reset();
  const auto runner = own_layer_runner(cpu_layer_backend(), problem);
  runner->stage();
  runner->enqueue(0);
  EXPECT_EQ(runner->verify(problem, 0).flaw, "");
  EXPECT_EQ(field_text(runner->details(), "mode"), "throughput");
  EXPECT_EQ(field_text(runner->details(), "modes_left_out"), "low-latency: too little memory is left to time it");
}

TEST(ExchangeModeRules, OnlyTheModeThatALayerStartsWithCountsAsNeededMemory) {
  LayerWorkload workload{.layer = load_layer("qwen3-30b-a3b"), .tokens = 128, .parallel = Parallel::ep, .parts = 8};
  EXPECT_EQ(communication_bytes(workload, 8), exchange_memory_bytes(exchange_shape(workload), 8));
  workload.forced_mode = ExchangeMode::low_latency;
  EXPECT_EQ(communication_bytes(workload, 8),
            exchange_memory_bytes(exchange_shape(workload, ExchangeMode::low_latency), 8));
}

TEST(ExchangeModeRules, LowLatencyIsTriedOnlyInOneNodeAndWithSmallBins) {
  LayerWorkload workload{.layer = load_layer("qwen3-30b-a3b"), .tokens = 128, .parallel = Parallel::ep, .parts = 8};
  EXPECT_THAT(exchange_modes(workload, 1), testing::ElementsAre(ExchangeMode::throughput, ExchangeMode::low_latency));
  EXPECT_THAT(exchange_modes(workload, 2), testing::ElementsAre(ExchangeMode::throughput));
  workload.tokens = 8192;
  EXPECT_THAT(exchange_modes(workload, 1), testing::ElementsAre(ExchangeMode::throughput));
}

TEST(ExchangeModeRules, AModeThatCannotRunIsRefusedOrSkippedWithItsReason) {
  EXPECT_THROW(run_moe(kSmallest + "--parallel tp --mode low-latency"), InputError);
  EXPECT_THROW(run_moe(kSmallest + "--parallel ep --mode fast"), InputError);
  if (test::world().nodes() == 1) return;
  for (const Record& record : run_moe(kSmallest + "--op layer --parallel ep --mode low-latency --tokens 4")) {
    EXPECT_THAT(record.reason, HasSubstr("needs all ranks in one node"));
  }
}

}  // namespace
}  // namespace moebench::fused_moe
