// Finds the ranks that are slower than the others. docs/acceptance.md gives the rules and their reasons.
#pragma once

#include <string>
#include <vector>

#include "results/record.hpp"

namespace moebench {

struct RankPace {
  enum class Verdict { unknown, healthy, slow };

  Verdict verdict = Verdict::unknown;
  double ratio = 1;  // its time over that of the others
};

// One for each rank; none if the record's times say nothing about its ranks.
std::vector<RankPace> pace_of_ranks(const Record& record, const Context& context);

// A sentence for each rank that is slow in most of the records that can tell.
std::vector<std::string> slow_rank_notes(const ResultFile& file);

}  // namespace moebench
