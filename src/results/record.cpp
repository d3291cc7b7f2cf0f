#include "results/record.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "results/derived.hpp"
#include "results/display.hpp"

namespace moebench {

const Value* find_field(const Fields& fields, const std::string& key) {
  const auto found = std::find_if(fields.begin(), fields.end(), [&](const auto& field) { return field.first == key; });
  return found == fields.end() ? nullptr : &found->second;
}

std::string to_text(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return std::to_string(*whole);
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("{}", *number);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  return fmt::format("[{}]", fmt::join(std::get<std::vector<double>>(value), " "));
}

std::string role_name(Role role) {
  return role == Role::kernel ? "kernel" : "baseline";
}

std::string status_name(Status status) {
  constexpr std::array kNames{"ok", "wrong", "skipped", "failed"};
  return kNames[static_cast<std::size_t>(status)];
}

std::string rank_work_name(RankWork work) {
  constexpr std::array kNames{"uneven", "independent", "collective"};
  return kNames[static_cast<std::size_t>(work)];
}

void anonymize(Context& context) {
  context.sites.clear();
  std::erase_if(context.environment, [](const auto& setting) {
    const auto& [name, value] = setting;
    const bool has_uuid = to_text(value).find("GPU-") != std::string::npos || to_text(value).starts_with("MIG-");
    return has_uuid || name == "NCCL_HOSTID" || name == "NCCL_COMM_ID" || name == "NCCL_RAS_ADDR";
  });
}

TimeSummary summarize_times(std::vector<double> samples) {
  if (samples.empty()) return {};
  std::sort(samples.begin(), samples.end());
  return {.median = quantile_of_sorted(samples, 0.5),
          .mean = std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size()),
          .min = samples.front(),
          .p90 = quantile_of_sorted(samples, 0.9),
          .max = samples.back()};
}

std::string Record::case_id() const {
  if (stored_id.ends_with("/" + variant)) return stored_id.substr(0, stored_id.size() - variant.size() - 1);
  return fmt::format("{}/{}/{}/ranks={}{}", benchmark, op, fields_text(params, ","), ranks,
                     nodes > 1 ? fmt::format(",nodes={}", nodes) : "");
}

std::string Record::id() const {
  return stored_id.empty() ? case_id() + "/" + variant : stored_id;
}

}  // namespace moebench
