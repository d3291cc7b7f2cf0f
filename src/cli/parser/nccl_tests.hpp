// Those flags of nccl-tests that moebench lacks, and what takes their place.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace moebench {

// `word` is an unknown flag, perhaps with its value attached, of a subcommand that has the flags `known`.
std::optional<std::string> instead_of_nccl_tests_flag(const std::string& word, const std::vector<std::string>& known);

}  // namespace moebench
