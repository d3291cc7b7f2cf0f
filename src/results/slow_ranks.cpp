#include "results/slow_ranks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "results/derived.hpp"
#include "results/display.hpp"

namespace moebench {
namespace {

constexpr double kSlowRatioAlone = 1.1;
constexpr double kSlowRatioInCollective = 1.25;
constexpr double kSlowRatioOnCpu = 1.5;
constexpr double kLeastExcessUs = 0.5;
constexpr double kDriverGapUs = 0.35;  // what the driver may add to each launch of one process
constexpr std::size_t kFewestSamplesToJudge = 3;
constexpr int kFewestRanksInCollective = 4;

bool tells_of_ranks(const Record& record, const Context& context) {
  const std::vector<double>& times = record.rank_time_us;
  if (record.status != Status::ok || record.ranks < 2 || std::ssize(times) != record.ranks) return false;
  // Only ranks that share a GPU have this fact, and they take the GPU's time from each other.
  if (!record.speed_baseline || !field_text(context.facts, "mps").empty()) return false;
  if (!record.samples_us.empty() && record.samples_us.size() < kFewestSamplesToJudge) return false;
  if (std::ranges::min(times) <= 0) return false;
  // A library's trees and roots give some ranks more to do than others.
  const bool symmetric = record.role == Role::kernel && record.ranks >= kFewestRanksInCollective;
  return record.rank_work == RankWork::independent || (record.rank_work == RankWork::collective && symmetric);
}

// A rank that starts a collective late has the shortest time, and those that wait for it the longest. So only a rank
// that outlasts all others stands out there.
double time_of_the_others(const Record& record) {
  std::vector<double> times = record.rank_time_us;
  if (record.rank_work == RankWork::independent) return typical_time(times);
  std::ranges::sort(times);
  return times[times.size() - 2];
}

struct Tally {
  std::size_t records = 0;
  std::vector<double> slow_ratios;

  bool slow_throughout() const { return slow_ratios.size() >= 2 && 3 * slow_ratios.size() >= 2 * records; }
};

std::map<int, Tally> tally_ranks(const ResultFile& file, RankWork work) {
  std::map<int, Tally> tallies;
  for (const Record& record : file.results) {
    if (record.rank_work != work) continue;
    const std::vector<RankPace> paces = pace_of_ranks(record, file.context);
    for (int rank = 0; rank < std::ssize(paces); ++rank) {
      if (paces[rank].verdict != RankPace::Verdict::unknown) ++tallies[rank].records;
      if (paces[rank].verdict == RankPace::Verdict::slow) tallies[rank].slow_ratios.push_back(paces[rank].ratio);
    }
  }
  return tallies;
}

}  // namespace

std::vector<RankPace> pace_of_ranks(const Record& record, const Context& context) {
  if (!tells_of_ranks(record, context)) return {};
  const double on_gpu = record.rank_work == RankWork::independent ? kSlowRatioAlone : kSlowRatioInCollective;
  const double slow_ratio = record.device == "cpu" ? kSlowRatioOnCpu : on_gpu;
  const double least_excess = std::max(kLeastExcessUs, kDriverGapUs * static_cast<double>(record.launch_gaps()));
  const double others = time_of_the_others(record);
  std::vector<RankPace> paces;
  for (const double us : record.rank_time_us) {
    RankPace& pace = paces.emplace_back(RankPace{.ratio = us / others});
    if (pace.ratio <= slow_ratio) {
      pace.verdict = RankPace::Verdict::healthy;
    } else if (us - others > least_excess) {
      pace.verdict = RankPace::Verdict::slow;
    }
  }
  return paces;
}

std::vector<std::string> slow_rank_notes(const ResultFile& file) {
  std::map<int, std::string> by_rank;
  for (const RankWork work : {RankWork::independent, RankWork::collective}) {
    const bool alone = work == RankWork::independent;
    for (const auto& [rank, tally] : tally_ranks(file, work)) {
      if (!tally.slow_throughout()) continue;
      by_rank.try_emplace(rank,
                          fmt::format("{} is slow throughout: it took {:.2f} times as long as {} in {} of {} {}",
                                      rank_title(rank, file.context), summarize_times(tally.slow_ratios).median,
                                      alone ? "the typical rank" : "any other", tally.slow_ratios.size(), tally.records,
                                      alone ? "records of equal, independent work" : "collectives"));
    }
  }
  std::vector<std::string> notes;
  for (auto& [rank, note] : by_rank) notes.push_back(std::move(note));
  return notes;
}

}  // namespace moebench
