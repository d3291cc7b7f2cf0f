// A record's method: its device, transport, launch and cache.
#pragma once

#include "results/record.hpp"

namespace moebench {

// The value of each of them in a stored record that does not state it.
constexpr const char* kUnknownMethod = "unknown";

// One rank has no transport to state.
inline bool has_unknown_method(const Record& record) {
  return record.device == kUnknownMethod || record.launch == kUnknownMethod || record.cache == kUnknownMethod ||
         (record.ranks > 1 && record.transport == kUnknownMethod);
}

}  // namespace moebench
