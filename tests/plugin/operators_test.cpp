// Each operator's params and tensors are what the manual says, and its oracle judges a plug-in.
#include <gmock/gmock.h>

#include <set>

#include "benchmarks/registry.hpp"
#include "cli/parser/parser.hpp"
#include "plugin/port.hpp"
#include "results/display.hpp"
#include "support/text.hpp"
#include "tests/fused_moe/blocks.hpp"
#include "tests/fused_moe/helpers.hpp"
#include "tests/plugin/cached_cpu.hpp"
#include "tests/plugin/reference.hpp"

namespace moebench::reference {
namespace {

using testing::HasSubstr;
using Planted = Habits::Fault;

const std::string kFormats = " --quant none,fp8-block,fp8-channel,fp8-tensor,mxfp4,nvfp4,int4-g32,int4z-g64 ";
const std::string kLayer = "fused-moe --hidden 136 --intermediate 20 --experts 3 --top-k 2 --tokens 4 ";
const std::string kGemmRs = "gemm-rs --hidden 20 --intermediate 136 --experts 3 --top-k 2 --tokens 4 ";
const std::string kNorm = "allreduce --op allreduce_norm --hidden 136 --tokens 3 ";
const std::string kExchange = "dispatch-combine --hidden 136 --experts 5 --top-k 3 --tokens 9 ";

std::vector<Record> run_reference(const std::string& command, const Habits& habits = {}) {
  const std::string name = command.substr(0, command.find(' '));
  const std::string flags = command.substr(name.size()) + " --variant reference --cache warm --iters 1";
  return test::run(*std::ranges::find(benchmarks(), name, &Benchmark::name), flags, variants(habits));
}

// For a test that plans the cases itself. They may refer to the result.
std::vector<Run> runs_of(const std::string& command) {
  const std::vector<std::string> words = split(command + " --variant reference", ' ');
  const Benchmark& benchmark = *std::ranges::find(benchmarks(), words[0], &Benchmark::name);
  return {{&benchmark, parse_arguments(benchmark.name, run_flags(benchmark), {words.begin() + 1, words.end()})}};
}

// `ops` are those that must have run.
void expect_right(const std::string& command, const std::set<std::string>& ops, const Habits& habits = {}) {
  SCOPED_TRACE(command);
  const std::vector<Record> records = run_reference(command, habits);
  test::expect_verified(records, test::Variants{"reference"});
  std::set<std::string> found;
  for (const Record& record : records) found.insert(record.op);
  EXPECT_EQ(found, ops);
}

void expect_wrong(const std::string& command, const Habits& habits, const std::string& reason = "expected") {
  const std::vector<Record> records = run_reference(command, habits);
  EXPECT_FALSE(records.empty());
  for (const Record& record : records) {
    EXPECT_EQ(record.status, Status::wrong) << record.id() << ": " << record.reason;
    EXPECT_THAT(record.reason, HasSubstr(reason)) << record.id();
  }
}

TEST(PluginLayer, InEveryFormatWithItsGemms) {
  expect_right(kLayer + kFormats, {"layer", "gemm1", "gemm2"});
}

TEST(PluginLayer, AShardThatBeginsInsideABlock) {
  MOEBENCH_NEEDS_RANKS();
  expect_right(
      "fused-moe --hidden 16 --intermediate 300 --experts 2 --top-k 1 --tokens 2 --parallel tp --dtype fp16 "
      "--quant fp8-block,nvfp4,int4z-g32",
      {"layer", "gemm1", "gemm2"});
}

TEST(PluginLayer, FromGivenIds) {
  const Habits habits{.needs = MOEBENCH_NEEDS_IDS};
  expect_right(kLayer + "--op layer", {"layer"}, habits);
  EXPECT_EQ(field_text(run_reference(kLayer + "--op layer", habits).at(0).details, "plugin_needs"), "eager ids");
  EXPECT_EQ(field_text(run_reference(kLayer + "--op gemm1", habits).at(0).details, "plugin_needs"), "eager");
}

TEST(PluginLayer, WholeBlocks) {
  using namespace fused_moe;
  const std::string one_shared = R"("shared_intermediate": 40, "shared_gate": true, "activation": "geglu")";
  for (const std::string& keys : {kLikeDeepSeekV3, kLikeDeepSeekV2, kLikeDeepSeekV4, kLikeQwen3Next, kLikeGptOss,
                                  kLikeLlama4, kLikeNemotron, kLikeKimiK3, one_shared}) {
    SCOPED_TRACE(keys);
    const SharedFile file("block.json", block_file(keys));
    const std::string command = "fused-moe --as-shipped --tokens 3 --model " + file.path();
    if (test::world().size() > 1) {
      expect_right(command + " --op layer", {"layer"});
    } else {
      expect_right(command, {"layer", "gemm1", "gemm2"});
      expect_right(command + " --op layer", {"layer"}, {.needs = MOEBENCH_NEEDS_IDS});
    }
  }
}

TEST(PluginLayer, Shards) {
  MOEBENCH_NEEDS_ONE_RANK();
  expect_right(kLayer + "--shard-of 2 --parallel tp,ep", {"layer", "gemm1", "gemm2"}, {.needs = MOEBENCH_NEEDS_IDS});
  const Record record = run_reference(kLayer + "--op layer --shard-of 2 --parallel ep").at(0);
  EXPECT_EQ(record.status, Status::skipped);
  EXPECT_THAT(record.reason, HasSubstr("it needs ids"));
}

TEST(PluginLayer, LinearRowsFirstAreWrong) {
  expect_wrong(kLayer + "--op layer,gemm1 --quant none,mxfp4", {.fault = Planted::linear_rows_first});
}

TEST(PluginAgGemm, InEveryFormatAndOrder) {
  const std::string command =
      "ag-gemm --op ag_gemm --hidden 136 --columns 20 --experts 3 --top-k 2 --tokens 5 --dtype bf16 ";
  expect_right(command + kFormats, {"ag_gemm"});
  expect_right(command + "--weights kn", {"ag_gemm"});
  expect_right("ag-gemm --op ag_gemm --hidden 16 --columns 300 --experts 2 --top-k 1 --tokens 2 --quant fp8-block",
               {"ag_gemm"});
}

TEST(PluginGemmRs, InEveryFormat) {
  expect_right(kGemmRs + kFormats, {"gemm_rs"});
  expect_right(kGemmRs + "--quant none,nvfp4", {"gemm_rs"},
               {.stated = MOEBENCH_ROUNDS_PARTIAL_SUMS | MOEBENCH_ROUNDS_WEIGHTS,
                .made = MOEBENCH_ROUNDS_PARTIAL_SUMS | MOEBENCH_ROUNDS_WEIGHTS});
  if (test::world().size() == 1) expect_right(kGemmRs + "--shard-of 2", {"gemm_rs"});
}

TEST(PluginGemmRs, NoPluginIsTimedWithoutTheHostsLinkBesideVariantsThatUseIt) {
  MOEBENCH_NEEDS_ONE_RANK();
  for (const std::string& command :
       {kGemmRs, std::string("ag-gemm --op ag_gemm --hidden 16 --columns 8 --tokens 4 ")}) {
    const auto runs = runs_of(command + "--shard-of 2 --link host");
    const Habits habits;
    const SkipReason reason = plan_cases(runs, {0}, false, variants(habits)).at(0).definition.port->unsupported({});
    EXPECT_THAT(reason.value_or(""), HasSubstr("--link host"));
  }
}

TEST(PluginCollectives, WithTheNormAndEachCast) {
  expect_right(kNorm + "--quant none,fp8-block,fp8-channel,fp8-tensor", {"allreduce_norm"});
}

TEST(PluginCollectives, AllFour) {
  expect_right("allreduce --elements 33 --dtype bf16,fp32 --bias", {"allreduce"});
  expect_right("reduce-scatter --elements 33 --misalign 1", {"reduce_scatter"});
  expect_right("all-gather --elements 33", {"all_gather"});
  expect_right("all-to-all --elements 33", {"all_to_all"});
}

TEST(PluginExchange, RowsMayLieInAnyOrder) {
  expect_right(kExchange, {"dispatch", "combine", "round_trip"});
  if (test::world().size() == 1) return;
  expect_right("dispatch-combine --hidden 8 --experts 2 --top-k 1 --rank-tokens 0,3 --dtype bf16",
               {"dispatch", "combine", "round_trip"});
}

TEST(PluginExchange, EachRowMustArriveOnceAndBeAnswered) {
  const std::string command = kExchange + "--dtype bf16 ";
  expect_wrong(command, {.fault = Planted::loses_a_row}, "counts[0]");
  expect_wrong(command, {.fault = Planted::repeats_a_row}, "in that bin already");
  expect_wrong(command, {.fault = Planted::swaps_payloads}, "received[");
  expect_wrong(command + "--op combine,round_trip", {.fault = Planted::answers_in_our_order}, "y[");
}

TEST(PluginMovers, GathersAndScatters) {
  const std::set<std::string> ops{"gather", "scatter_add", "scatter_add_dense", "gather_scale", "gather_scale_quant"};
  const std::string command = "gather-scatter --hidden 24 --experts 4 --top-k 2 --tokens 7 ";
  expect_right(command, ops);
  expect_right(command + "--valid-rows 9 --scale-bound 2 --missing 0.3 --index-type int64 --misalign 1", ops);
}

TEST(PluginMovers, Shuffling) {
  const std::set<std::string> ops{"index_shuffling", "combine_shuffling", "split_shuffling"};
  const std::string command = "shuffling --hidden 8 --experts 8 --top-k 2 --tokens 13 --ep 2 ";
  expect_right(command, ops);
  expect_right(command + "--expert-range 2:5 --valid-tokens 9", ops);
}

TEST(PluginInputs, ResultsOfTheFirstInputsAreCaught) {
  for (const std::string& command :
       {kLayer + "--op layer,gemm2", kGemmRs, kNorm, kExchange + "--op dispatch --dtype bf16",
        std::string("allreduce --elements 33"),
        std::string("ag-gemm --op ag_gemm --hidden 16 --columns 8 --experts 2 --top-k 1 --tokens 4")}) {
    expect_wrong(command, {.fault = Planted::keeps_first_inputs}, "(on changed input)");
  }
}

// A sample's last call is the one that is checked, so these runs check the tensors of the last set.
TEST(PluginInputs, EverySetHasThem) {
  if (test::device().is_gpu()) GTEST_SKIP() << "the cache is made up";
  const Habits habits{.needs = MOEBENCH_NEEDS_IDS};
  for (const std::string& command :
       {kLayer + "--quant fp8-block,int4z-g32 --op layer,gemm1,gemm2", kGemmRs + "--quant fp8-block",
        kNorm + "--quant fp8-block", kExchange + "--dtype fp8",
        std::string("allreduce --elements 33 --bias --misalign 1"),
        std::string(
            "ag-gemm --op ag_gemm --hidden 16 --columns 8 --experts 2 --top-k 1 --tokens 4 --quant fp8-tensor")}) {
    const auto runs = runs_of(command + " --iters 1 --warmup 0");
    for (const PlannedCase& planned : plan_cases(runs, test::world().node_of_rank(), false, variants(habits))) {
      const double touched = std::ranges::max(planned.definition.costs, {}, &Cost::hbm_bytes).hbm_bytes;
      const Record record = test::CachedCpu(touched / 2).measure(planned).at(0);
      EXPECT_EQ(record.status, Status::ok) << record.id() << ": " << record.reason;
      EXPECT_EQ(record.calls_per_sample % 2, 0) << record.id();
    }
  }
}

void expect_right_only_if_stated(const std::string& command, std::uint32_t rounding, const std::string& name) {
  SCOPED_TRACE(command);
  expect_wrong(command, {.made = rounding});
  const std::vector<Record> records = run_reference(command, {.stated = rounding, .made = rounding});
  test::expect_verified(records, test::Variants{"reference"});
  EXPECT_EQ(field_text(records.at(0).details, "plugin_roundings"), name);
}

TEST(PluginRoundings, PartialSums) {
  expect_right_only_if_stated(kExchange + "--op combine --mode low-latency --dtype bf16", MOEBENCH_ROUNDS_PARTIAL_SUMS,
                              "partial-sums");
  if (test::world().size() < 3) return;
  expect_right_only_if_stated("allreduce --elements 500", MOEBENCH_ROUNDS_PARTIAL_SUMS, "partial-sums");
  expect_right_only_if_stated(kNorm, MOEBENCH_ROUNDS_PARTIAL_SUMS, "partial-sums");
}

TEST(PluginRoundings, WeightsAndCasts) {
  MOEBENCH_NEEDS_ONE_RANK();
  expect_right_only_if_stated(kLayer + "--op gemm2 --quant nvfp4", MOEBENCH_ROUNDS_WEIGHTS, "weights");
  const std::string narrow = "fused-moe --op layer --hidden 8 --intermediate 8 --experts 2 --top-k 1 --tokens 400 ";
  expect_right_only_if_stated(narrow + "--quant fp8-tensor", MOEBENCH_ROUNDS_NO_CAST, "no-cast");
  expect_right_only_if_stated(narrow + "--quant fp8-block", MOEBENCH_ROUNDS_OWN_CAST, "own-cast");
}

TEST(PluginRoundings, NoneOfThemHidesAFault) {
  const std::uint32_t all = MOEBENCH_ROUNDS_PARTIAL_SUMS | MOEBENCH_ROUNDS_WEIGHTS | MOEBENCH_ROUNDS_OWN_CAST;
  const std::string command = kLayer + "--op layer --quant none,fp8-block,nvfp4";
  expect_right(command, {"layer"}, {.stated = all, .made = all});
  expect_wrong(command, {.stated = all, .fault = Planted::linear_rows_first});
}

TEST(PluginRoundings, OneThatDoesNotApplyIsNotRecorded) {
  const Record record = run_reference("all-gather --elements 33", {.stated = MOEBENCH_ROUNDS_PARTIAL_SUMS}).at(0);
  EXPECT_EQ(record.role, Role::baseline);
  EXPECT_EQ(find_field(record.details, "plugin_roundings"), nullptr);
}

}  // namespace
}  // namespace moebench::reference
