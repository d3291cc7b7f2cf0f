// combine_shuffling and split_shuffling: their layouts, and every variant through the harness.
#include "benchmarks/shuffling/benchmark.hpp"
#include "benchmarks/shuffling/cases.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench::shuffling {
namespace {

using Counts = std::vector<std::int32_t>;

test::Variants all_block_variants() {
  return test::on_gpu_or_cpu({"rows", "copies", "row-list"}, {"loop", "copies"});
}

void expect_right_blocks(const std::string& flags, const test::Variants& required = all_block_variants()) {
  SCOPED_TRACE(flags);
  test::expect_verified(
      test::run(shuffling::benchmark(), "--op combine_shuffling,split_shuffling --cache warm " + flags), required);
}

TEST(BlockShuffling, LayoutsFollowTheContract) {
  BlockShape shape{.layer = {.hidden = 8, .experts = 4}, .tokens = 8, .ep = 2, .padded = true};
  EXPECT_EQ(shape.rows(), 16);
  EXPECT_EQ(draw_counts(shape, 0), Counts(8, 2));
  shape.balanced = false;
  EXPECT_EQ(draw_counts(shape, 0), (Counts{2, 0, 4, 2, 2, 0, 4, 2}));
  EXPECT_EQ(block_case(shape, {{}, {}, {0}}).costs.at(0).hbm_bytes, 4 * 8 * 8);
  shape.padded = false;
  EXPECT_EQ(shape.rows(), 8);
  EXPECT_EQ(draw_counts(shape, 0), (Counts{0, 4, 0, 4}));
}

TEST(BlockShuffling, CombinePacksByExpertThenRank) {
  const BlockShape shape{.layer = {.hidden = 1, .experts = 4}, .tokens = 4, .ep = 2, .padded = true};
  BlockProblem problem(test::device(), shape, 1, 0);
  problem.load({});
  problem.reset();
  BlockProblem::Tensors tensors = problem.tensors();
  tensors.in.upload<std::uint16_t>({0, 1, 2, 3, 4, 5, 6, 7});
  tensors.counts.upload(Counts{1, 1, 1, 0, 0, 2, 1, 1});
  block_case(shape, {{}, {}, {0}, test::device().is_gpu()}).variants.at(0).prepare(problem)->enqueue(0);
  EXPECT_EQ(tensors.out.download<std::uint16_t>(), (std::vector<std::uint16_t>{1, 4, 5, 2, 6, 0xffff, 0xffff, 0xffff}));
  EXPECT_EQ(tensors.totals.download<std::int32_t>(), (Counts{3, 2, 5}));
}

TEST(BlockShuffling, EveryLayout) {
  expect_right_blocks("--tokens 50 --hidden 64 --experts 30 --ep 1,3");
}

TEST(BlockShuffling, AnyWidthAndAlignment) {
  for (const char* rows : {"1", "7", "2880", "64 --misalign 1 --dtype fp16"}) {
    expect_right_blocks(std::string("--tokens 9 --experts 8 --ep 2 --padded yes --balanced yes --hidden ") + rows);
  }
}

TEST(BlockShuffling, FewerRowsThanBlocks) {
  expect_right_blocks("--tokens 0,1 --hidden 8 --experts 8 --ep 16 --balanced yes");
}

TEST(BlockShuffling, ExpertsOutsideTheRangeStillOccupyRows) {
  expect_right_blocks("--tokens 200 --hidden 16 --experts 60 --ep 5 --expert-range 7:40 --routing zipf:1");
}

TEST(BlockShuffling, MoreBlocksThanOneTableHolds) {
  expect_right_blocks("--tokens 100 --hidden 8 --experts 4096 --ep 3 --expert-range 2:4095 --routing uniform");
}

TEST(BlockShuffling, ManyRowsOnBothPaths) {
  MOEBENCH_NEEDS_GPU();
  const std::string flags = "--tokens 3000 --hidden 7168 --experts 320 --ep 4 --routing zipf:1 --variant rows";
  expect_right_blocks(flags, {"rows"});
  expect_right_blocks(flags + " --path portable", {"rows"});
}

TEST(BlockShuffling, OffsetsPastTwoToThe31) {
  MOEBENCH_NEEDS_WHOLE_GPU();
  expect_right_blocks("--tokens 310K --hidden 7168 --experts 8 --ep 2 --padded no --balanced yes --variant rows",
                      {"rows"});
}

TEST(BlockShuffling, BadFlagsAreErrors) {
  for (const char* flags : {"--expert-range 3", "--expert-range 4:4", "--expert-range 0:17", "--expert-range a:b",
                            "--ep 0", "--routing zipf:1 --balanced no", "--op split_shuffling --dtype fp32",
                            "--op split_shuffling --valid-tokens 1", "--op index_shuffling --padded no"}) {
    EXPECT_THROW(test::run(shuffling::benchmark(), std::string("--experts 16 --tokens 1 ") + flags), InputError)
        << flags;
  }
}

}  // namespace
}  // namespace moebench::shuffling
