// Who is named, from planted figures.
#include "results/cluster_notes.hpp"

#include <gmock/gmock.h>

#include "tests/results/samples.hpp"

namespace moebench::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

Record on_ranks(RankWork work, const std::vector<double>& times) {
  Record record = sample_record("ours", std::ranges::max(times));
  record.samples_us.assign(5, record.time_us.median);
  record.ranks = static_cast<int>(times.size());
  record.rank_time_us = times;
  record.rank_work = work;
  return record;
}

std::vector<std::string> notes_of(const Record& record, std::size_t count = 3) {
  return cluster_notes({.results = std::vector(count, record)});
}

TEST(SlowRanks, AreNamedWithTheirHostAndGpu) {
  ResultFile file{.results = std::vector(2, on_ranks(RankWork::independent, {100, 130}))};
  file.context.sites = {{"a", "H200", "GPU-0"}, {"b", "H200", "GPU-1"}};
  EXPECT_THAT(
      cluster_notes(file),
      ElementsAre("rank 1 (b, H200 GPU-1) is slow throughout: it took 1.30 times as long as the typical rank in "
                  "2 of 2 records of equal, independent work"));
  EXPECT_THAT(notes_of(on_ranks(RankWork::independent, {100, 101, 150, 120})),
              ElementsAre(StartsWith("rank 2 is"), StartsWith("rank 3 is")));
}

TEST(SlowRanks, ThoseThatWaitInACollectiveAreNotBlamed) {
  for (const std::vector<double>& times :
       {std::vector<double>{100, 40}, {100, 40, 40}, {100, 100, 40, 100}, {100, 100, 40, 40}, {100, 100, 100, 100}}) {
    EXPECT_THAT(notes_of(on_ranks(RankWork::collective, times)), IsEmpty());
  }
  Record last = on_ranks(RankWork::collective, {100, 100, 150, 90});
  EXPECT_THAT(notes_of(last), ElementsAre(testing::MatchesRegex("rank 2 .* 1.50 times .* in 3 of 3 collectives")));
  last.role = Role::baseline;
  EXPECT_THAT(notes_of(last), IsEmpty());
}

TEST(SlowRanks, CollectivesAndUnevenWorkHideNoSlowRankAndAddNone) {
  ResultFile file{.results = std::vector(2, on_ranks(RankWork::independent, {100, 100, 130, 100}))};
  file.results.insert(file.results.end(), 10, on_ranks(RankWork::collective, {130, 130, 130, 130}));
  file.results.insert(file.results.end(), 10, on_ranks(RankWork::uneven, {400, 100, 100, 100}));
  EXPECT_THAT(cluster_notes(file), ElementsAre(StartsWith("rank 2 is")));
}

TEST(SlowRanks, NoiseIsNotBlamed) {
  const Record slow = on_ranks(RankWork::independent, {100, 130});
  EXPECT_THAT(notes_of(slow, 1), IsEmpty());
  EXPECT_THAT(notes_of(on_ranks(RankWork::independent, {100, 109})), IsEmpty());
  EXPECT_THAT(notes_of(on_ranks(RankWork::independent, {1.5, 1.85})), IsEmpty());
  EXPECT_THAT(notes_of(on_ranks(RankWork::independent, {0, 100})), IsEmpty());
  const Record even = on_ranks(RankWork::independent, {100, 100});
  EXPECT_THAT(cluster_notes({.results = {slow, slow, even, even}}), IsEmpty());
  for (const std::string mps : {"false", "true"}) {  // ranks that share a GPU
    EXPECT_THAT(cluster_notes({.context = {.facts = {{"mps", mps}}}, .results = {slow, slow}}), IsEmpty());
  }
}

// Nodes of four ranks; 64 MB go at 400 GB/s inside one, and at 40 GB/s between two.
template <typename IsSlow>
ResultFile cluster_of(int ranks, IsSlow is_slow) {
  ResultFile file;
  for (std::int64_t rank = 0; rank < ranks; ++rank) {
    for (std::int64_t peer = rank + 1; peer < ranks; ++peer) {
      const bool between_nodes = rank / 4 != peer / 4;
      Record record = sample_record("nccl", (between_nodes ? 1600 : 160) * (is_slow(rank, peer) ? 2 : 1));
      record.op = "link";
      record.ranks = ranks;
      record.logical_bytes = 64e6;
      record.params = {{"bytes", std::int64_t{64'000'000}}, {"rank", rank}, {"peer", peer}};
      record.details = {{"between_nodes", between_nodes}};
      file.results.push_back(record);
    }
  }
  return file;
}

TEST(SlowLinks, AreJudgedAmongTheirOwnKind) {
  EXPECT_THAT(cluster_notes(cluster_of(8, [](auto, auto) { return false; })), IsEmpty());
  EXPECT_THAT(
      cluster_notes(cluster_of(8, [](auto rank, auto peer) { return rank == 1 && peer == 2; })),
      ElementsAre(
          "the link between rank 1 and rank 2 is slow: 200 GB/s at 61.0 MiB, where 400 is typical inside a node"));
}

TEST(SlowLinks, ARankWhoseLinksAreAllSlowIsNamedOnce) {
  EXPECT_THAT(cluster_notes(cluster_of(8, [](auto rank, auto peer) { return rank < 4 && peer == 6; })),
              ElementsAre(StartsWith("every link of rank 6 to other nodes is slow: at best 20.0 GB/s")));
}

TEST(SlowLinks, TheMatrixMarksThemAndFitsTheTerminal) {
  EXPECT_THAT(cluster_text(cluster_of(3, [](auto rank, auto) { return rank == 1; })), HasSubstr(R"(; * is slow
  rank     0      1      2
  0        -    400    400
  1      400      -    200*
  2      400    200*     -
)"));
  std::istringstream wide(cluster_text(cluster_of(20, [](auto, auto) { return false; })));
  int rows = 0;
  for (std::string line; std::getline(wide, line); rows += line.starts_with("  19 ") ? 1 : 0)
    EXPECT_LE(line.size(), 120U);
  EXPECT_EQ(rows, 2);
}

}  // namespace
}  // namespace moebench::test
