// The records of a case that has not been measured, or not to its end.
#pragma once

#include <string>
#include <vector>

#include "harness/measure.hpp"

namespace moebench {

constexpr const char* kNotFinished = "not finished, because another variant failed";

// One for each variant, with all that is known before it runs.
std::vector<Record> blank_records(const Bench& bench, const PlannedCase& planned);

// For a job that has timed out: the records of the case whose plug-in was running, or none.
std::vector<Record> records_of_hung_plugin(const Bench& bench, const std::vector<PlannedCase>& cases,
                                           const std::string& reason);

}  // namespace moebench
