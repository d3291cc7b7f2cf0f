// What a whole file shows of the cluster that it was measured on.
#pragma once

#include <string>
#include <vector>

#include "results/record.hpp"

namespace moebench {

// A sentence for each slow rank and each slow link. They may hold any text of the file.
std::vector<std::string> cluster_notes(const ResultFile& file);

// What follows the tables in a terminal: the matrices of links, and the notes. Empty if there are neither.
std::string cluster_text(const ResultFile& file);

}  // namespace moebench
