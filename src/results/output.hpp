// The files that a run's flags name.
#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "results/record.hpp"
#include "support/arguments.hpp"
#include "support/output_file.hpp"

namespace moebench {

// --json, --csv and one flag for each other tool's format.
std::vector<Flag> output_flags();
Flag anonymous_flag();

class Outputs {
 public:
  // Checks that every file can be written, without touching one that exists. Throws an InputError otherwise, and
  // when two flags name the same file or standard output, or one names a file that the run reads: those of --model,
  // --routing and --hardware, and any in `inputs`.
  explicit Outputs(const Arguments& arguments, std::vector<std::string> inputs = {});

  bool empty() const { return targets_.empty(); }

  // Standard output, or standard error when a file goes to standard output.
  std::ostream& table_stream() const;

  // Replaces each regular file atomically. Called as cases finish, so that a killed job keeps its rows.
  void checkpoint(const ResultFile& file) const;
  // The same, and writes to standard output, pipes and devices. Called once. `csv` replaces the file's own CSV.
  void finish(const ResultFile& file, const std::optional<std::string>& csv = {}) const;

 private:
  std::vector<OutputPath> targets_;
};

}  // namespace moebench
