#include "kernels/moe/detail/row_chunks.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "support/random.hpp"

namespace moebench::kernels {
namespace {

std::vector<int> ends_of(std::vector<int> counts) {
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  return counts;
}

std::vector<int> cuts_of(const RowChunks& chunks, const std::vector<int>& ends) {
  const int experts = static_cast<int>(ends.size());
  std::vector<RowChunks::Run> runs(RowChunks::kRuns);
  for (int i = 0; i < RowChunks::kRuns; ++i) runs[i] = RowChunks::run(ends.data(), experts, i);
  const auto sum = [&](auto of_run) { return std::transform_reduce(runs.begin(), runs.end(), 0, std::plus{}, of_run); };
  const int pace = chunks.pace(sum);
  EXPECT_LE(sum([&](const RowChunks::Run& run) { return chunks.most(run, pace); }),
            chunks.most(ends.empty() ? 0 : ends.back(), experts));
  std::vector<int> cuts{0};
  for (const RowChunks::Run& run : runs) {
    std::vector<int> own(run.rows);
    own.resize(chunks.cut(run, pace, own.data()));
    EXPECT_LE(std::ssize(own), chunks.most(run, pace));
    cuts.insert(cuts.end(), own.begin(), own.end());
  }
  return cuts;
}

std::vector<int> drawn_counts(int experts, int least, int most, Random& random) {
  std::vector<int> counts(experts);
  std::ranges::generate(counts, [&] { return least + static_cast<int>(random.below(most - least + 1)); });
  return counts;
}

TEST(RowChunks, CoverAllRowsOnceAndFitABlock) {
  Random random(1);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random.below(most)); };
  for (int trial = 0; trial < 3000; ++trial) {
    const RowChunks chunks{up_to(140), 56 + 8 * up_to(150), 32 * up_to(4)};
    std::vector<int> counts = drawn_counts(up_to(1 << up_to(9)), 1, up_to(1 << up_to(11)), random);
    counts[up_to(static_cast<int>(counts.size())) - 1] *= up_to(30);
    const std::vector<int> ends = ends_of(counts);
    const std::vector<int> cuts = cuts_of(chunks, ends);
    ASSERT_EQ(cuts.front(), 0);
    ASSERT_EQ(cuts.back(), ends.back());
    for (std::size_t i = 1; i < cuts.size(); ++i) {
      ASSERT_GT(cuts[i], cuts[i - 1]) << "trial " << trial;
      ASSERT_LE(cuts[i] - cuts[i - 1], chunks.capacity) << "trial " << trial;
    }
  }
}

TEST(RowChunks, AreNoneWithoutRows) {
  EXPECT_THAT(cuts_of({132, 304, 128}, {}), testing::ElementsAre(0));
}

// An eighth of Qwen3-30B and of DeepSeek-V3, at 8192 tokens.
TEST(RowChunks, KeepExpertsWholeWhereThatIsEvenEnough) {
  Random random(2);
  const auto expect_whole = [&](const RowChunks& chunks, int experts, int least, int most) {
    const std::vector<int> ends = ends_of(drawn_counts(experts, least, most, random));
    const std::vector<int> cuts = cuts_of(chunks, ends);
    EXPECT_THAT(ends, testing::ElementsAreArray(cuts.begin() + 1, cuts.end()));
  };
  expect_whole({132, 688, 64}, 128, 480, 544);
  expect_whole({132, 304, 192}, 256, 230, 282);
}

TEST(RowChunks, NeedNoMoreBlocksThanThereAreForSkewedRowsThatFit) {
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<int> counts(128);
    for (int& count : counts) count = 6000 / (1 + static_cast<int>(random.below(128)));
    const std::vector<int> ends = ends_of(counts);
    if (ends.back() > 50'000) continue;
    EXPECT_LE(cuts_of({132, 688, 64}, ends).size() - 1, 132U) << "trial " << trial;
  }
}

}  // namespace
}  // namespace moebench::kernels
