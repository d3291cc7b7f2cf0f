// The records of `links` as matrices, and the pairs of ranks that stand out in them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "results/record.hpp"

namespace moebench {

struct MeasuredLink {
  int rank = 0;
  int peer = 0;
  bool between_nodes = false;
  Status status = Status::ok;
  double us = 0;
  double typical_us = 0;  // of the links of its kind: those inside a node, or those between nodes
  bool slow = false;
};

// One variant at one size.
struct LinkMatrix {
  Record shape;  // its first record, without the params of the pair
  std::int64_t bytes = 0;
  std::vector<MeasuredLink> links;

  // Small messages are shown by their time, and large ones by their rate.
  bool is_latency() const;
  const char* unit() const { return is_latency() ? "us" : "GB/s"; }
  double figure(double us) const { return is_latency() ? us : shape.logical_bytes / us / 1e3; }
  std::string title() const;  // "Bandwidth at 64 MiB, GB/s each way"
};

bool is_link(const Record& record);

// Other records, and those that were skipped, are left out.
std::vector<LinkMatrix> link_matrices(const std::vector<Record>& records);

// A sentence for each slow pair, or one for a rank whose links are all slow.
std::vector<std::string> slow_link_notes(const LinkMatrix& matrix, const Context& context);

// For a terminal.
std::string link_matrix_text(const LinkMatrix& matrix);

}  // namespace moebench
