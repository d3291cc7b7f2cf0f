// Faults that the verification of gemm-rs must catch.
#include <gmock/gmock.h>

#include <algorithm>

#include "benchmarks/gemm_rs/variants.hpp"
#include "model/quant.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench::gemm_rs {
namespace {

constexpr std::int64_t kHidden = 32;

class GemmRsFaults : public testing::TestWithParam<const char*> {
 protected:
  GemmRsFaults() {
    problem_.load({1, 1});
#if MOEBENCH_HAS_CUDA
    if (test::device().is_gpu()) variant_ = gpu_gemm_rs_variants(problem_.shape, test::world().nodes()).front();
#endif
    runner_ = variant_.prepare(problem_);
  }

  void compute() {
    problem_.reset();
    runner_->stage();
    test::device().synchronize();
    test::world().all().barrier();
    runner_->enqueue(0);
    test::device().synchronize();
    test::world().all().barrier();
  }
  std::string flaw() {
    return runner_->verify(problem_, 0).flaw;
  }

  static GemmRsShape shape() {
    const int ranks = test::world().size();
    GemmRsShape made{.workload = {.layer = {.hidden = kHidden, .intermediate = 128L * ranks, .experts = 3, .top_k = 2},
                                  .tokens = 2L * ranks,
                                  .parallel = Parallel::tp,
                                  .parts = ranks},
                     .band = kHidden};
    made.workload.layer.quant = parse_quant(GetParam());
    return made;
  }

  GemmRsProblem problem_{test::device(), shape(), 1};
  Variant variant_ = cpu_gemm_rs_variants().front();
  std::unique_ptr<Runner> runner_;
};
INSTANTIATE_TEST_SUITE_P(Formats, GemmRsFaults, testing::Values("none", "fp8-block", "mxfp4"));

TEST_P(GemmRsFaults, OneRanksPartIsMissing) {
  if (test::world().rank() == test::world().size() - 1) problem_.input.zero();
  compute();
  EXPECT_THAT(flaw(), testing::StartsWith("y["));
}

TEST_P(GemmRsFaults, ColumnsInTheWrongPlace) {
  compute();
  EXPECT_EQ(flaw(), "");
  std::vector<std::uint16_t> y = problem_.y.download<std::uint16_t>();
  std::swap_ranges(&y[kHidden], &y[kHidden + 8], &y[kHidden + 8]);
  problem_.y.upload(y);
  EXPECT_THAT(flaw(), testing::StartsWith("y[1, "));
}

}  // namespace
}  // namespace moebench::gemm_rs
