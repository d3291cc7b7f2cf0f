#include "predict/calibration.hpp"

#include <gtest/gtest.h>

namespace moebench::predict {
namespace {

// Cases of gemm1, as (speed of light, time).
std::vector<Measurement> gemm_cases(const std::vector<std::pair<double, double>>& times) {
  std::vector<Measurement> cases;
  cases.reserve(times.size());
  for (const auto& [sol_us, us] : times) cases.push_back({std::to_string(sol_us), "gemm1", "hbm", sol_us, us});
  return cases;
}

Fit fit_to(const std::vector<std::pair<double, double>>& times) {
  return Calibration(gemm_cases(times)).fits().at({"gemm1", "hbm"});
}

TEST(Calibration, RecoversAFixedTimeAndAnEfficiency) {
  const Fit fit = fit_to({{1, 5}, {10, 23}, {1000, 2003}});
  EXPECT_NEAR(fit.fixed_us, 3, 1e-9);
  EXPECT_NEAR(fit.efficiency, 0.5, 1e-9);
  EXPECT_FALSE(fit.extrapolates(4000));
  EXPECT_TRUE(fit.extrapolates(4001));
}

TEST(Calibration, NeverPredictsLessThanTheSpeedOfLight) {
  for (const Fit& fit : {fit_to({{1, 9}, {4, 5}}), fit_to({{10, 5}, {100, 50}}), fit_to({{10, 11}, {100, 400}})}) {
    EXPECT_GE(fit.fixed_us, 0);
    EXPECT_LE(fit.efficiency, 1);
  }
}

TEST(Calibration, OneSizeIsEitherAnEfficiencyOrAFixedTime) {
  EXPECT_NEAR(fit_to({{100, 125}}).time_us(200), 250, 1e-9);
  EXPECT_NEAR(fit_to({{0.01, 3.01}}).time_us(10), 13, 1e-9);
}

TEST(Calibration, TheErrorIsOnCasesThatItHasNotSeen) {
  const Calibration calibration(gemm_cases({{10, 20}, {100, 200}}));
  const std::vector<PredictionError> errors = calibration.error_on(gemm_cases({{10, 999}, {50, 125}}));
  ASSERT_EQ(errors.size(), 2);
  EXPECT_EQ(errors.back().cases, 1);
  EXPECT_NEAR(errors.back().median_percent, 20, 1e-6);
  // A line through both cases would have no error at all.
  EXPECT_NEAR(Calibration(gemm_cases({{10, 30}, {100, 150}})).held_out_error().back().max_percent, 100, 1e-6);
  EXPECT_TRUE(Calibration(gemm_cases({{10, 20}})).held_out_error().empty());
}

TEST(Calibration, RecoversBothEfficienciesOfAGpu) {
  const Speed truth{4, 0.9, 0.45};
  std::vector<Measurement> cases;
  for (const GpuTimes least : {GpuTimes{10, 1}, {200, 20}, {200, 150}, {200, 300}, {400, 3000}}) {
    const bool tensor = least.tensor_us > least.hbm_us;
    cases.push_back({"", "gemm1", tensor ? "tensor" : "hbm", std::max(least.hbm_us, least.tensor_us),
                     truth.time_us(least), std::min(least.hbm_us, least.tensor_us)});
  }
  const Calibration calibration(cases);
  EXPECT_NEAR(calibration.fits().at({"gemm1", "hbm"}).efficiency, 0.9, 1e-6);
  EXPECT_NEAR(calibration.fits().at({"gemm1", "tensor"}).efficiency, 0.45, 1e-6);
  EXPECT_NEAR(calibration.fits().at({"gemm1", "tensor"}).fixed_us, 4, 1e-6);
}

TEST(Calibration, TellsModesAndNodesApart) {
  Record dispatch{.benchmark = "dispatch-combine",
                  .op = "dispatch",
                  .params = {{"mode", std::string("low-latency")}},
                  .ranks = 16,
                  .nodes = 2,
                  .device = "gpu"};
  dispatch.sol_us = 1;
  ResultFile file{.results = {dispatch, dispatch}};
  file.results[1].params.emplace_back("phase", std::string("send"));
  const std::vector<Measurement> measurements = measurements_of(file);
  ASSERT_EQ(measurements.size(), 1);
  EXPECT_EQ(measurements[0].stage + " " + measurements[0].bound, "ll-dispatch network");
}

TEST(Calibration, AnExchangeIsFittedToTheMessagesThatItSent) {
  const auto measured = [](const char* mode, bool has_both_limits, double us) {
    Record dispatch{.benchmark = "dispatch-combine",
                    .op = "dispatch",
                    .params = {{"mode", std::string(mode)}, {"tokens", us}},
                    .ranks = 16,
                    .nodes = 2,
                    .device = "gpu"};
    dispatch.sol_us = 10;
    dispatch.time_us.median = us;
    if (has_both_limits) dispatch.details = {{"sol_straight_us", 40.0}};
    return measurements_of({.results = {dispatch}}).at(0);
  };
  EXPECT_EQ(measured("low-latency", true, 50).sol_us, 40);
  EXPECT_EQ(measured("low-latency", false, 50).sol_us, 10);
  const Measurement relayed = measured("throughput", true, 20);
  const Measurement straight = measured("throughput", false, 30);
  EXPECT_FALSE(Calibration({straight}).fits().at({"dispatch", "network"}).relayed);
  const Calibration both({straight, relayed});
  EXPECT_DOUBLE_EQ(both.fits().at({"dispatch", "network"}).time_us(10), 20);
  EXPECT_TRUE(Calibration({relayed}).error_on({straight}).empty());
}

Record stage_record(const std::string& op, bool as_shipped, double us) {
  Record record{.benchmark = "fused-moe", .op = op, .params = {{"quant", std::string("fp8-block")}}, .device = "gpu"};
  if (as_shipped) record.params.emplace_back("as_shipped", true);
  record.bound = "hbm";
  record.flops = 1e6;
  record.sol_us = 1;
  record.time_us.median = us;
  return record;
}

TEST(Calibration, KeepsABlocksStagesApartFromThoseOfRoutedExperts) {
  const ResultFile file{.results = {stage_record("gemm1", false, 2), stage_record("gemm1", true, 3),
                                    stage_record("router", true, 4), stage_record("sum", false, 5)}};
  const auto times_for = [&](bool as_shipped) {
    std::vector<double> times;
    for (const Measurement& measured : measurements_for(as_shipped, measurements_of(file)))
      times.push_back(measured.us);
    return times;
  };
  EXPECT_EQ(times_for(false), (std::vector<double>{2, 5}));
  EXPECT_EQ(times_for(true), (std::vector<double>{3, 4, 5}));
}

TEST(Calibration, EachStageOfABlockHasItsOwnTensorRate) {
  const auto tensor_us = [](const Record& record) {
    ResultFile file{.results = {record}};
    file.context.ceilings = {{"tensor_tflops", 2.0}, {"fp8_tflops", 4.0}, {"hbm_gbps", 1.0}};
    return measurements_of(file).at(0).other_us;
  };
  EXPECT_EQ(tensor_us(stage_record("router", true, 2)), 0.5);
  Record shared = stage_record("shared", true, 2);
  EXPECT_EQ(tensor_us(shared), 0.25);
  shared.details = {{"shared_quant", std::string("none")}};
  EXPECT_EQ(tensor_us(shared), 0.5);
}

TEST(Calibration, TakesTheFastestKernelOnAGpuOfItsOwn) {
  Record good{.benchmark = "allreduce", .op = "allreduce", .ranks = 2, .device = "gpu", .transport = "nvlink"};
  good.sol_us = 1;
  good.time_us.median = 2;
  ResultFile file;
  file.results.assign(8, good);
  file.results[0].time_us.median = 9;
  file.results[1].time_us.median = 7;
  file.results[2].role = Role::baseline;
  file.results[3].status = Status::wrong;
  file.results[4].transport = "shared-gpu";
  file.results[5].device = "cpu";
  file.results[6].benchmark = "ag-gemm";
  file.results[7].ranks = 1;
  const std::vector<Measurement> measurements = measurements_of(file);
  ASSERT_EQ(measurements.size(), 1);
  EXPECT_EQ(measurements[0].us, 7);
}

}  // namespace
}  // namespace moebench::predict
