// One side of a comparison: a result file, or a folder of repeated runs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "results/record.hpp"

namespace moebench::compare {

struct Run {
  std::string path;
  ResultFile file;
};

// The oldest first: by their dates, and then by their names, with "2.json" before "10.json".
std::vector<Run> read_runs(const std::vector<std::string>& paths);

// Whether they are one file, or a file and its copy: the same date and the same times.
bool is_same_run(const Run& a, const Run& b);

// The records of one id, one from each run that has it. They point into the runs.
using Repeats = std::vector<const Record*>;
std::map<std::string, Repeats> repeats_by_id(const std::vector<Run>& runs);

// The records that one finding is about, by its id.
struct Pairing {
  Repeats base;
  Repeats now;
};
using Pairings = std::map<std::string, Pairing>;

// Those with a time.
Repeats timed_repeats(Repeats repeats);

}  // namespace moebench::compare
