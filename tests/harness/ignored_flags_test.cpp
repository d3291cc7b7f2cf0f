// Benchmark::ops_of_flag is written by hand. This holds it to what the flags really do.
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "benchmarks/registry.hpp"
#include "harness/plan.hpp"
#include "results/display.hpp"

namespace moebench {
namespace {

// For each flag of a benchmark, a value that is not its default. A new flag needs one here.
const std::map<std::string, std::string> kOtherValues{{"--hidden", "40"},
                                                      {"--intermediate", "56"},
                                                      {"--experts", "12"},
                                                      {"--top-k", "3"},
                                                      {"--tokens", "5"},
                                                      {"--routing", "hot-rank"},
                                                      {"--dtype", "fp16"},
                                                      {"--quant", "fp8-block"},
                                                      {"--model", "deepseek-moe"},
                                                      {"--columns", "8"},
                                                      {"--weights", "kn"},
                                                      {"--shard-of", "2"},
                                                      {"--link", "host"},
                                                      {"--band", "256"},
                                                      {"--debug", ""},
                                                      {"--elements", "7"},
                                                      {"--min-bytes", "64"},
                                                      {"--max-bytes", "4K"},
                                                      {"--factor", "8"},
                                                      {"--input", "symmetric"},
                                                      {"--output", "symmetric"},
                                                      {"--bias", ""},
                                                      {"--misalign", "1"},
                                                      {"--mode", "throughput"},
                                                      {"--rank-tokens", "3"},
                                                      {"--max-tokens", "99"},
                                                      {"--phase", "send"},
                                                      {"--sms", "2"},
                                                      {"--source-rows", "3"},
                                                      {"--index-type", "int64"},
                                                      {"--collisions", "all"},
                                                      {"--valid-rows", "1"},
                                                      {"--scale-bound", "2"},
                                                      {"--missing", "0.5"},
                                                      {"--expert-range", "1:3"},
                                                      {"--valid-tokens", "1"},
                                                      {"--ep", "4"},
                                                      {"--padded", "no"},
                                                      {"--balanced", "no"},
                                                      {"--parallel", "ep"},
                                                      {"--tune", ""},
                                                      {"--as-shipped", ""},
                                                      {"--buckets", "2"},
                                                      {"--slots", "40"},
                                                      {"--policy", "greedy"},
                                                      {"--groups", "2"},
                                                      {"--tolerance", "9"},
                                                      {"--layers", "2"},
                                                      {"--steps", "2"},
                                                      {"--drift", "9"},
                                                      {"--updates-per-iter", "2"},
                                                      {"--update-after", "9"},
                                                      {"--copy", "kernel"},
                                                      {"--moved", "2"},
                                                      {"--padding", "16"},
                                                      {"--bytes", "8"}};
// These need a GPU, a file or several ranks, or act on a part of the layer that depends on their value.
const std::set<std::string> kUntried{"--tactic", "--autotune", "--gemv", "--summing",
                                     "--dump",   "--tactics",  "--set",  "--pairs"};
// fused-moe refuses these without --as-shipped and a model that has such a part.
const std::set<std::string> kOpsOfWholeBlock{"router", "shared", "down", "up"};

// Everything that the records of a run will say of its cases; nothing if the flags are refused.
std::optional<std::set<std::string>> cases_of(const Run& run) {
  std::set<std::string> cases;
  try {
    const std::vector<Run> runs{run};
    for (const PlannedCase& planned : plan_cases(runs, {0}, false)) {
      cases.insert(planned.id_of({}, {0}) + fields_text(planned.definition.details, ","));
    }
  } catch (const InputError&) {
    return std::nullopt;
  }
  return cases;
}

TEST(IgnoredFlags, AFlagGetsAWarningIfAndOnlyIfItChangesNothing) {
  for (const Benchmark& benchmark : benchmarks()) {
    for (const std::string& op : benchmark.ops) {
      moebench::Run plain{&benchmark};
      plain.arguments.add("--op", op);
      // Its default sweep has one more case, which any flag of the shape leaves out.
      if (benchmark.name == "gather-scatter") plain.arguments.add("--collisions", "none");
      if (kOpsOfWholeBlock.contains(op)) {
        plain.arguments.add("--as-shipped");
        plain.arguments.add("--model", "qwen1.5-moe");  // which has a shared expert
        plain.arguments.add("--set", "latent.model_hidden=4096");
      }
      const auto plain_cases = cases_of(plain);
      ASSERT_TRUE(plain_cases.has_value()) << op;
      for (const Flag& flag : benchmark.flags) {
        const std::string key = flag_key(flag);
        if (kUntried.contains(key) || (flag.value.empty() && plain.arguments.has(key))) continue;
        SCOPED_TRACE(fmt::format("{} --op {} {}", benchmark.name, op, key));
        ASSERT_TRUE(kOtherValues.contains(key));
        moebench::Run run = plain;
        run.arguments.add(key, kOtherValues.at(key));
        if (const auto cases = cases_of(run)) {
          EXPECT_EQ(ignored_flags(run).empty(), cases != plain_cases);
        }
      }
    }
  }
}

}  // namespace
}  // namespace moebench
