// The benchmark through the harness, which verifies every variant.
#include <sstream>

#include "results/display.hpp"
#include "tests/fused_moe/helpers.hpp"

namespace moebench::fused_moe {
namespace {

using testing::HasSubstr;

TEST(Layer, SmallestShapeAndItsStages) {
  const std::vector<Record> records = run_moe(kSmallest + "--tokens 8 --dtype bf16,fp16");
  test::expect_verified(records, all_variants);
  for (const Record& record : records) {
    EXPECT_EQ(record.status, Status::ok) << record.id() << ": " << record.reason;
    if (record.op == "layer") {
      EXPECT_NE(find_field(record.details, "workspace_bytes"), nullptr);
    }
  }
}

TEST(Layer, EveryRouterAndActivation) {
  for (const char* rest : {R"("top_k": 4, "router": {"kind": "softmax", "renormalize": false}, "activation": "geglu")",
                           R"("top_k": 6, "router": {"kind": "grouped_sigmoid", "groups": 4, "top_groups": 2,
                              "scale": 2.5}, "activation": "relu2")",
                           R"("top_k": 1, "router": {"kind": "input_sigmoid"})"}) {
    const SharedFile model("layer.json",
                           std::string(R"({"hidden": 72, "intermediate": 40, "experts": 20, )") + rest + "}");
    expect_all_verified("--op layer --tokens 1,45 --model " + model.path());
  }
}

TEST(Layer, WidthsThatNoFastPathTakes) {
  expect_all_verified("--op layer --hidden 37 --intermediate 13 --experts 5 --top-k 3 --tokens 7");
}

TEST(Layer, UnusualCountsOfExperts) {
  MOEBENCH_NEEDS_ONE_RANK();
  for (const char* counts : {"60 --top-k 6", "160 --top-k 10", "896 --top-k 22", "1025 --top-k 32", "1 --top-k 1"}) {
    expect_all_verified(std::string("--op layer --hidden 16 --intermediate 8 --tokens 3,33 --experts ") + counts);
  }
}

TEST(Layer, SkewedRouting) {
  for (const char* routing : {"hot-rank", "zipf:2"}) {
    expect_all_verified(
        std::string("--op layer --hidden 32 --intermediate 32 --experts 30 --top-k 4 --tokens 70 --routing ") +
        routing);
  }
}

TEST(Layer, RanksWithoutTokensOrExperts) {
  MOEBENCH_NEEDS_RANKS();
  expect_all_verified("--parallel ep --hidden 32 --intermediate 16 --experts 1 --top-k 1 --tokens 1");
}

TEST(Layer, AShardCostsItsOwnWorkAndNoWire) {
  MOEBENCH_NEEDS_ONE_RANK();
  const std::string flags = "--hidden 64 --intermediate 64 --experts 8 --top-k 2 --tokens 16 --routing balanced ";
  const double whole = run_moe(flags + "--op layer").front().flops;
  const std::vector<Record> records = run_moe(flags + "--shard-of 4 --parallel tp,ep");
  test::expect_verified(records, all_variants);
  for (const Record& record : records) {
    EXPECT_EQ(record.wire_bytes, 0);
    if (record.op == "layer") {
      EXPECT_EQ(record.flops, whole / 4) << record.id();
    }
  }
}

TEST(Layer, NamesWhatWasNotMeasured) {
  MOEBENCH_NEEDS_ONE_RANK();
  const Record record = run_moe("--op layer --model deepseek-v3 --hidden 16 --intermediate 8 --tokens 2").front();
  EXPECT_EQ(record.status, Status::ok) << record.reason;
  EXPECT_THAT(field_text(record.details, "not_measured"), HasSubstr("shared expert"));
}

TEST(Layer, TooLargeALayerNamesTheShardThatFits) {
  Arguments arguments;
  arguments.add("--model", "kimi-k2");  // 33.8 GB of weights
  arguments.add("--tokens", "1");
  const Case layer = fused_moe::benchmark().cases({arguments, {"layer"}, {0}, test::device().is_gpu()}).front();
  EXPECT_EQ(layer.memory_advice(10e9), "--shard-of 4 would fit");
  EXPECT_THAT(layer.memory_advice(1e3), HasSubstr("no --shard-of"));
}

TEST(Layer, RefusesFlagsThatContradict) {
  EXPECT_THROW(run_moe(kSmallest + "--buckets 4"), InputError);
  EXPECT_THROW(run_moe(kSmallest + "--parallel dp"), InputError);
  EXPECT_THROW(run_moe(kSmallest + "--shard-of 0"), InputError);
  if (test::world().size() > 1) {
    EXPECT_THROW(run_moe(kSmallest + "--shard-of 2"), InputError);
  }
}

}  // namespace
}  // namespace moebench::fused_moe
