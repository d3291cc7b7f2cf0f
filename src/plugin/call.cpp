#include "plugin/call.hpp"

#include <cmath>
#include <cstring>
#include <utility>

#include "results/display.hpp"
#include "runtime/device.hpp"

namespace moebench {
namespace {

double number_of(const Value& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? 1 : 0;
  return std::holds_alternative<double>(value) ? std::get<double>(value) : NAN;
}

// Only in a handler.
std::string describe_thrown() {
  try {
    throw;
  } catch (const std::exception& error) {
    return "threw: " + text_in(error.what(), sizeof MoebenchCase::message);
  } catch (...) {
    return "threw something that is no std::exception";
  }
}

}  // namespace

std::optional<std::string> run_foreign(const std::function<void()>& code) {
  const ForeignCall call;
  try {
    code();
  } catch (...) {
    return describe_thrown();
  }
  return std::nullopt;
}

std::string text_in(const char* buffer, std::size_t size) {
  return printable({buffer, strnlen(buffer, size)});
}

PluginCase::PluginCase(const MoebenchVariant& variant, std::string op, const Fields& params, int ranks, bool gpu)
    : op_(std::move(op)) {
  texts_.reserve(params.size());
  for (const auto& [name, value] : params) {
    const auto& [own_name, text] = texts_.emplace_back(name, to_text(value));
    params_.push_back({own_name.c_str(), text.c_str(), number_of(value)});
  }
  c.context = variant.context;
  c.op = op_.c_str();
  c.params = params_.data();
  c.param_count = static_cast<std::int32_t>(params_.size());
  c.ranks = ranks;
  c.device = {gpu ? kDLCUDA : kDLCPU, 0};
}

void PluginCase::call(const char* name, MoebenchFunction function, bool may_decline) {
  const ForeignCall foreign;
  call_in_wait(name, function, may_decline);
}

void PluginCase::call_in_wait(const char* name, MoebenchFunction function, bool may_decline) {
  if (function == nullptr) return;
  c.message[0] = '\0';
  int status = MOEBENCH_OK;
  try {
    status = function(&c);
  } catch (...) {
    throw RunError("the plug-in's {} {}", name, describe_thrown());
  }
  if (status == MOEBENCH_OK) return;
  const std::string message = text_in(c.message, sizeof c.message);
  if (status == MOEBENCH_DECLINED && may_decline) {
    throw Declined("{}", message.empty() ? "the plug-in declined, and gave no reason" : message);
  }
  if (message.empty()) throw RunError("the plug-in's {} returned {}", name, status);
  throw RunError("the plug-in's {} failed: {}", name, message);
}

}  // namespace moebench
