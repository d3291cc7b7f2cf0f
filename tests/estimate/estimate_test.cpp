#include "commands/estimate/estimate.hpp"

#include <algorithm>
#include <sstream>

#include "commands/estimate/command.hpp"
#include "input/csv.hpp"
#include "input/file.hpp"
#include "results/formats.hpp"
#include "results/read.hpp"
#include "support/progress.hpp"
#include "tests/support/helpers.hpp"

namespace moebench::estimate {
namespace {

using test::arguments_of;

Setup setup_on(const char* hardware, const char* routing = "balanced") {
  return {{.hardware = load_hardware(hardware), .routing = parse_routing(routing)}};
}

const Scheme& tp(const Point& point) {
  return point.schemes.at(0);
}

const Scheme& ep(const Point& point) {
  return point.schemes.at(1);
}

StageTime stage_of(const Scheme& scheme, const std::string& name) {
  const auto found = std::find_if(scheme.stages.begin(), scheme.stages.end(),
                                  [&](const StageTime& time) { return time.name == name; });
  return scheme.stages.at(found - scheme.stages.begin());
}

TEST(Estimate, OneTokenReadsOnlyItsExpertsWeights) {
  const Point point = estimate_point(load_layer("deepseek-v3"), setup_on("h100", "uniform"), 1, 1);
  ASSERT_EQ(point.schemes.size(), 1);
  EXPECT_NEAR(point.schemes[0].overlapped.us, 8 * 3 * 2 * 7168.0 * 2048 / 3350e3, 0.05);
  EXPECT_EQ(point.schemes[0].serial.bound, "hbm");
  EXPECT_EQ(point.winner, "");
}

TEST(Estimate, TensorParallelStagesMatchTheFormulas) {
  const Point point = estimate_point(load_layer("mixtral-8x7b"), setup_on("h100"), 16, 8192);
  EXPECT_EQ(point.nodes, 2);
  EXPECT_NEAR(stage_of(tp(point), "gemm2").sol_us, 2 * 16384.0 * 4096 * 14336 / 16 / 989e6, 1e-6);
  const double bytes = 2 * 8192.0 * 4096;
  EXPECT_NEAR(stage_of(tp(point), "allreduce").sol_us, 2 * bytes / 16 / 50e3, 1e-6);
  EXPECT_EQ(stage_of(tp(point), "allreduce").bound, "network");
  EXPECT_EQ(tp(point).weight_bytes, 8 * 3 * 2 * 4096.0 * 14336 / 16);
  EXPECT_EQ(ep(point).idle_ranks, 8);
  EXPECT_EQ(stage_of(ep(point), "dispatch").bound, "network");
}

TEST(Estimate, BoundsLieBelowThePublishedEightGpuFigures) {
  estimate::Setup deep_ep = setup_on("h100", "uniform");
  deep_ep.exchange = {.low_latency = true, .fp8 = true};
  const Point exchange = estimate_point(load_layer("kimi-k2"), deep_ep, 8, 1024);
  // Seven of a token's eight messages leave its rank.
  EXPECT_GE(stage_of(ep(exchange), "dispatch").sol_us, 128 * 7 * 7408 / 450e3);
  EXPECT_LT(stage_of(ep(exchange), "dispatch").sol_us, 36.6);
  EXPECT_GE(stage_of(ep(exchange), "combine").sol_us, 128 * 7 * 14336 / 450e3);
  EXPECT_LT(stage_of(ep(exchange), "combine").sol_us, 67.2);
  EXPECT_LT(stage_of(tp(estimate_point({"", 1024, 64, 8, 1}, setup_on("h100"), 8, 1)), "allreduce").sol_us, 3.4);
  Layer flux = load_layer("td-dummy");
  flux.top_k = 4;
  EXPECT_NEAR(stage_of(tp(estimate_point(flux, setup_on("h800"), 8, 8192)), "gemm1").sol_us, 556, 1);  // against 1146
}

TEST(Estimate, OverlapNeverCostsMoreThanTheStagesInTurn) {
  for (const auto exchange : {predict::ExchangeChoice{}, {true, false}, {false, true}}) {
    estimate::Setup setup = setup_on("h800", "zipf:1");
    setup.exchange = exchange;
    for (const int ranks : {2, 13, 1024}) {
      for (const Scheme& scheme : estimate_point(load_layer("qwen1.5-moe"), setup, ranks, 8192).schemes) {
        EXPECT_GT(scheme.overlapped.us, 0);
        EXPECT_LE(scheme.overlapped.us, scheme.serial.sol_us) << ranks;
      }
    }
  }
}

TEST(Estimate, SkewSlowsOnlyExpertParallelism) {
  const Layer layer = load_layer("mixtral-8x7b");
  const Point even = estimate_point(layer, setup_on("h100"), 4, 32768);
  const Point hot = estimate_point(layer, setup_on("h100", "hot-rank"), 4, 32768);
  EXPECT_DOUBLE_EQ(stage_of(tp(hot), "gemm1").sol_us, stage_of(tp(even), "gemm1").sol_us);
  EXPECT_DOUBLE_EQ(stage_of(ep(hot), "gemm1").sol_us, 4 * stage_of(ep(even), "gemm1").sol_us);
  EXPECT_EQ(hot.winner, "tp");
}

TEST(Estimate, TensorParallelismAcrossFourNodesLoses) {
  estimate::Setup setup = setup_on("h100", "uniform");
  setup.kinds.mixed = true;
  const Point point = estimate_point(load_layer("deepseek-v3"), setup, 32, 8192);
  ASSERT_EQ(point.schemes.size(), 5);
  EXPECT_FALSE(point.leads(tp(point)));
  EXPECT_EQ(point.schemes.back().layout.name(), "ep");
  EXPECT_TRUE(point.leads(point.schemes.back()));
}

TEST(Estimate, OnlyALongSweepShowsItsProgress) {
  std::ostringstream out;
  Progress quick(3, out, 1000);
  Progress slow(3, out, 0);
  for (int step = 0; step < 3; ++step) {
    quick.advance();
    slow.advance();
  }
  EXPECT_EQ(out.str(), "moebench: 1 of 3 cases\nmoebench: 2 of 3 cases\n");
}

TEST(Estimate, WhatDoesNotFitCannotWin) {
  estimate::Setup setup = setup_on("h100");
  setup.layers = 58;
  EXPECT_EQ(estimate_point(load_layer("deepseek-v3"), setup, 8, 8192).winner, "neither");
  setup.layers = 300;  // of 336 MiB an expert
  const Point point = estimate_point(load_layer("mixtral-8x7b"), setup, 16, 8192);
  EXPECT_FALSE(ep(point).fits);
  EXPECT_EQ(point.winner, "tp");
}

TEST(Estimate, WinnerChangesPassOverTies) {
  const std::vector<Point> points{{8, 1, 1, {}, "tp"},  {8, 1, 2, {}, "tie"}, {8, 1, 4, {}, "ep"},
                                  {16, 2, 1, {}, "tp"}, {16, 2, 2, {}, "tp"}, {16, 2, 4, {}, "tp"}};
  std::string changes;
  for (const WinnerChange& change : winner_changes(points)) {
    changes += fmt::format("{}>{} ", change.from - points.data(), change.to - points.data());
  }
  EXPECT_EQ(changes, "0>2 2>5 ");
}

TEST(Estimate, OnlyMeasuredStagesAreCalibrated) {
  estimate::Setup setup = setup_on("h100");
  setup.calibration = predict::Calibration({{"a", "gemm1", "tensor", 100, 130}, {"b", "gemm1", "tensor", 400, 505}});
  const Scheme scheme = tp(estimate_point(load_layer("mixtral-8x7b"), setup, 8, 8192));
  const StageTime gemm1 = stage_of(scheme, "gemm1");
  EXPECT_NEAR(gemm1.us, 5 + gemm1.sol_us * 1.25, 0.01 * gemm1.us);  // its bytes add a little
  EXPECT_EQ(gemm1.basis, Basis::calibrated);
  EXPECT_EQ(stage_of(scheme, "gemm2").basis, Basis::predicted);
  EXPECT_EQ(scheme.serial.basis, Basis::mixed);
  const Scheme plain = tp(estimate_point(load_layer("mixtral-8x7b"), setup_on("h100"), 8, 8192));
  EXPECT_NEAR(scheme.serial.us - plain.serial.us, gemm1.us - stage_of(plain, "gemm1").us, 1e-6);
  EXPECT_EQ(plain.serial.basis, Basis::predicted);
}

TEST(EstimateCommand, FilesAreLabelledAndKeepNamesAsText) {
  const test::ScratchFolder folder;
  const std::string layer =
      folder.write("l.json", R"({"name": "=a,b", "hidden": 8, "intermediate": 8, "experts": 4, "top_k": 1})");
  estimate_command().run(arguments_of({{"--model", layer},
                                       {"--ranks", "2"},
                                       {"--tokens", "4"},
                                       {"--parallel", "EP"},
                                       {"--json", folder.path("e.json")},
                                       {"--csv", folder.path("e.csv")}}));
  const CsvTable table =
      parse_csv(decode_text(read_file_bytes(folder.path("e.csv"), "file", kMaxConfigBytes), "f"), "f");
  ASSERT_EQ(table.rows.size(), 1 + 7 + 2);
  EXPECT_EQ(table.rows[1].cells[0], "estimate");
  EXPECT_EQ(table.rows[1].cells[1], "'=a,b");
  EXPECT_THAT(read_file_bytes(folder.path("e.json"), "file", kMaxConfigBytes),
              testing::HasSubstr(R"("kind": "estimate")"));
  EXPECT_THROW(read_result_file(folder.path("e.json")), InputError);
}

// A result file of `sum` cases that each take `slowdown` times their speed of light.
std::string sum_results(const std::vector<std::int64_t>& sizes, double slowdown, const char* device = "gpu") {
  ResultFile file;
  for (const std::int64_t size : sizes) {
    Record record{.benchmark = "fused-moe",
                  .op = "sum",
                  .variant = "v",
                  .params = {{"tokens", size}},
                  .device = device,
                  .transport = "none",
                  .launch = "graph",
                  .cache = "cold",
                  .bound = "hbm"};
    record.sol_us = static_cast<double>(size);
    record.samples_us = {slowdown * record.sol_us};
    record.time_us = summarize_times(record.samples_us);
    file.results.push_back(record);
  }
  return to_result_json(file);
}

TEST(EstimateCommand, CalibratesOnOneFileAndStatesItsErrorOnAnother) {
  const test::ScratchFolder folder;
  const auto run = [&](const std::string& other) {
    estimate_command().run(arguments_of({{"--model", "kimi-k2"},
                                         {"--ranks", "1"},
                                         {"--tokens", "8K"},
                                         {"--calibrate", folder.write("fit.json", sum_results({10, 100}, 2))},
                                         {"--check-on", folder.write("other.json", other)},
                                         {"--json", folder.path("e.json")}}));
    return read_file_bytes(folder.path("e.json"), "file", kMaxConfigBytes);
  };
  const std::string json = run(sum_results({10, 50}, 2.5));
  EXPECT_THAT(json, testing::HasSubstr(R"("efficiency": 0.5)"));
  EXPECT_THAT(json, testing::HasSubstr(R"("max_percent": 20)"));
  EXPECT_REFUSED(run(sum_results({10}, 3)), "no new case");
  EXPECT_REFUSED(run(sum_results({50}, 3, "cpu")), "no stage timed on a GPU");
}

TEST(EstimateCommand, EndsWithWhatAsShippedWouldAdd) {
  const auto table_for = [](const Arguments& arguments) {
    testing::internal::CaptureStdout();
    estimate_command().run(arguments);
    return testing::internal::GetCapturedStdout();
  };
  Arguments arguments = arguments_of({{"--model", "deepseek-v3"}, {"--ranks", "16"}, {"--tokens", "1"}});
  EXPECT_THAT(table_for(arguments),
              testing::EndsWith(
                  "\n--as-shipped would add the router GEMM; for deepseek-v3 also 1 shared expert, fp8 weights.\n"));
  arguments.add("--as-shipped");
  EXPECT_THAT(
      table_for(arguments),
      testing::AllOf(testing::ContainsRegex("fp8-block weights of 58 layers.* router +dispatch.* shared +reduce"),
                     testing::Not(testing::HasSubstr("would add"))));
}

TEST(EstimateCommand, ABlocksResultsCalibrateOnlyABlock) {
  const test::ScratchFolder folder;
  ResultFile file = read_result_file(folder.write("sum.json", sum_results({10, 100}, 2)));
  for (Record& record : file.results) {
    record.op = "router";
    record.params.emplace_back("as_shipped", true);
  }
  Arguments arguments = arguments_of({{"--model", "kimi-k2"},
                                      {"--ranks", "1"},
                                      {"--tokens", "512"},
                                      {"--calibrate", folder.write("fit.json", to_result_json(file))},
                                      {"--csv", folder.path("e.csv")}});
  EXPECT_REFUSED(estimate_command().run(arguments), "was measured with --as-shipped");
  arguments.add("--as-shipped");
  estimate_command().run(arguments);
  EXPECT_THAT(read_file_bytes(folder.path("e.csv"), "file", kMaxConfigBytes),
              testing::ContainsRegex(",router,[0-9.]+,hbm,[0-9.]+,calibrated,"));
}

TEST(EstimateCommand, BadInputNamesTheCause) {
  const test::ScratchFolder folder;
  const auto run = [](const std::string& flag, const std::string& value) {
    estimate_command().run(arguments_of({{"--model", "kimi-k2"}, {flag, value}}));
  };
  EXPECT_REFUSED(estimate_command().run(arguments_of({{"--hidden", "8"}})), "needs --model");
  EXPECT_REFUSED(run("--ranks", "1025"), "--ranks takes a whole number from 1 to 1024");
  EXPECT_REFUSED(run("--slots", "392"), "--slots 392 does not divide by the 32 ranks");
  EXPECT_REFUSED(run("--placement", folder.write("p.json", R"({"physical_to_logical_map": [[0, 1]]})")),
                 "leaves an expert without a slot");
  EXPECT_REFUSED(run("--check-on", "a.json"), "--check-on needs --calibrate");
  EXPECT_REFUSED(run("--hardware", folder.write("h.json", R"({"tensor_tflops": 1, "hbm_gbps": 1, "pcie_gbps": 1})")),
                 "needs 'network_gbps' for more than 8 ranks");
}

}  // namespace
}  // namespace moebench::estimate
