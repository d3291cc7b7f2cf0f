// Calls into a plug-in, which may throw, hang or answer nonsense.
#pragma once

#include <moebench/plugin.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "results/record.hpp"
#include "runtime/watchdog.hpp"

namespace moebench {

// While it lives, the watchdog's time-out runs.
struct ForeignCall {
  Distrust distrust;
  Waiting waiting{"a plug-in"};
};

// Nothing, or how `code` ended: "threw: WHAT".
std::optional<std::string> run_foreign(const std::function<void()>& code);

// The text in a buffer that a plug-in has written, which need not end, and need not be UTF-8.
std::string text_in(const char* buffer, std::size_t size);

// A MoebenchCase with the strings that it points to.
class PluginCase {
 public:
  PluginCase(const MoebenchVariant& variant, std::string op, const Fields& params, int ranks, bool gpu);
  PluginCase(const PluginCase&) = delete;
  PluginCase& operator=(const PluginCase&) = delete;

  // Does nothing for a null function. Throws Declined if the function `may_decline` and does, and else a RunError for
  // anything but success. `name` is the function's.
  void call(const char* name, MoebenchFunction function, bool may_decline = false);
  // Throws as `call` does, but starts no time-out, and so adds nothing to a timed call.
  void call_in_wait(const char* name, MoebenchFunction function, bool may_decline = false);

  MoebenchCase c{};

 private:
  std::string op_;
  std::vector<std::pair<std::string, std::string>> texts_;
  std::vector<MoebenchParam> params_;
};

}  // namespace moebench
