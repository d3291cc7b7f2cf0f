// The flags of `advise`, checked against each other.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "predict/flags.hpp"

namespace moebench::advise {

struct AdviceRequest {
  Layer layer;  // its whole_block
  predict::Setup setup;
  std::vector<std::int64_t> ranks;  // ascending, as are the tokens
  std::vector<std::int64_t> tokens;
  std::vector<OutputPath> outputs;
  std::vector<std::string> notes;  // for the user
};

std::vector<Flag> advice_flags();

// `hardware` is that of each GPU of the cluster.
AdviceRequest read_advice_request(const Arguments& arguments, const Hardware& hardware);

}  // namespace moebench::advise
