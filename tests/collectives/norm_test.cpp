// allreduce_norm: its variants through the harness, and faults that its verification must catch.
#include <gmock/gmock.h>

#include "benchmarks/collectives/benchmark.hpp"
#include "benchmarks/collectives/norm_cases.hpp"
#include "layer/formats.hpp"
#include "model/quant.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench::collectives {
namespace {

void expect_norm_verified(const std::string& flags) {
  SCOPED_TRACE(flags);
  test::Variants names{"unfused", "nccl"};
  if (test::world().nodes() == 1) names.insert(names.end(), {"two-shot", "low-latency"});
  test::expect_verified(test::run(allreduce_benchmark(), "--op allreduce_norm " + flags),
                        test::on_gpu_or_cpu(names, {"cpu"}));
}

TEST(AllreduceNorm, EitherTypeAndFewerRowsThanRanks) {
  expect_norm_verified("--hidden 8 --tokens 1,11 --dtype bf16,fp16");
}

TEST(AllreduceNorm, EveryCastWithAPartialBlock) {
  expect_norm_verified("--hidden 328 --tokens 3 --quant fp8-block,fp8-channel,fp8-tensor");
}

TEST(AllreduceNorm, RowsLongerThanABlockAndMoreOfThemThanBlocks) {
  MOEBENCH_NEEDS_GPU();
  expect_norm_verified("--hidden 7168 --tokens 139 --quant none,fp8-block --cache warm");
}

TEST(AllreduceNorm, RunsOnlyWhenNamedAndRefusesWhatItCannotDo) {
  for (const Record& record : test::run(allreduce_benchmark(), "--elements 8")) EXPECT_EQ(record.op, "allreduce");
  for (const char* flags :
       {"--op allreduce_norm --elements 8", "--op allreduce_norm --quant mxfp4", "--op allreduce_norm --dtype fp32"}) {
    EXPECT_THROW(test::run(allreduce_benchmark(), flags), InputError) << flags;
  }
}

class NormFaults : public testing::TestWithParam<const char*> {
 protected:
  static constexpr std::int64_t kHidden = 256;

  NormFaults() {
    problem_.load({1, 1});
#if MOEBENCH_HAS_CUDA
    if (test::device().is_gpu()) variant_ = gpu_norm_variants(problem_.shape, test::world().nodes()).at(2);
#endif
    runner_ = variant_.prepare(problem_);
  }

  void compute() {
    problem_.reset();
    runner_->enqueue(0);
    test::device().synchronize();
    test::world().all().barrier();
  }
  std::string flaw() {
    return runner_->verify(problem_, 0).flaw;
  }

  NormProblem problem_{
      test::device(),
      {DType::bf16, 2, kHidden, test::world().size(), token_cast(parse_quant(GetParam()), false, kHidden)},
      1};
  Variant variant_ = cpu_norm_variants().front();
  std::unique_ptr<Runner> runner_;
};
INSTANTIATE_TEST_SUITE_P(Casts, NormFaults, testing::Values("none", "fp8-block"));

TEST_P(NormFaults, TheResidualIsLeftOut) {
  problem_.residual.zero();
  compute();
  EXPECT_THAT(flaw(), testing::StartsWith("new_residual["));
}

TEST_P(NormFaults, EveryValueIsTwoPercentTooLarge) {
  std::vector<std::uint16_t> weights = problem_.weights.download<std::uint16_t>();
  for (std::int64_t i = 0; i < kHidden; ++i) {
    store_number(DType::bf16, weights.data(), i, 1.02 * load_number(DType::bf16, weights.data(), i));
  }
  problem_.weights.upload(weights);
  compute();
  EXPECT_THAT(flaw(), testing::HasSubstr("output"));
}

TEST_P(NormFaults, OneValueIsTwoStepsOff) {
  compute();
  EXPECT_EQ(flaw(), "");
  std::vector<std::uint16_t> output = problem_.output.download<std::uint16_t>();
  output[problem_.output.columns() + 5] ^= 2U;
  problem_.output.upload(output);
  EXPECT_THAT(flaw(), testing::StartsWith("output[1, "));
}

}  // namespace
}  // namespace moebench::collectives
