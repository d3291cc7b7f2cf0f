// What ag-gemm and gemm-rs share: the link to host memory, and the account of how much overlapping hid.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "harness/benchmark.hpp"

namespace moebench {

inline const std::string kOverlappedVariant = "overlapped";

Flag link_flag();
// Whether it was given. Throws an InputError unless there are other shards to stand in for.
bool host_link_from(const Request& request);
// Adds the param, moves the costs' wire bytes to the host's link, and skips the case on the CPU and for plug-ins, whose
// port it must have.
void use_host_link(const Request& request, Case& shard_case);

// The least time of two stages, when each step of the second must follow the same step of the first. Both lists hold a
// time for each step.
double pipelined_us(const std::vector<double>& first_us, const std::vector<double>& second_us);

struct OverlapForm {
  std::string collective;  // "all-gather" or "reduce-scatter", which is also the variant that runs it alone
  std::string sequential;  // the variant that does not overlap
  bool link_first = false;
  bool host_link = false;
  std::vector<Cost> gemm_costs;  // of each rank
  std::vector<Cost> link_costs;
  // The part of either that falls on each step, summing to 1. Empty where the order of the steps is not known.
  std::vector<double> gemm_shares;
  std::vector<double> link_shares;
};

// Adds both speeds of light to the details of one case's records, and gives the collective alone its own. The
// overlapped variant gets the share of the collective's time that it hid, and the most that the order of the steps
// allows, unless ranks share a GPU: their copies need the multiprocessors that the GEMM has.
void annotate_overlap(std::vector<Record>& records, const OverlapForm& form, const Hardware& hardware,
                      const Placement& placement);

// One line for each case that has those details.
void print_overlap(const std::vector<Record>& records, const std::string& collective, std::ostream& out);

}  // namespace moebench
