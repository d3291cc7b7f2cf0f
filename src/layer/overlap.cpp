#include "layer/overlap.hpp"

#include <algorithm>
#include <numeric>
#include <ostream>
#include <set>
#include <utility>

#include "plugin/port.hpp"
#include "results/display.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

constexpr const char* kGemmLight = "sol_gemm_us";

std::string in_key(std::string collective) {
  std::ranges::replace(collective, '-', '_');
  return collective;
}

std::vector<Cost> over_host_link(std::vector<Cost> costs) {
  for (Cost& cost : costs) cost.host_bytes += std::exchange(cost.wire_bytes, 0);
  return costs;
}

Record* measured_variant(std::vector<Record>& records, const std::string& variant) {
  const auto found = std::ranges::find_if(
      records, [&](const Record& record) { return record.variant == variant && record.status == Status::ok; });
  return found == records.end() ? nullptr : &*found;
}

std::vector<double> scaled(std::vector<double> shares, double us) {
  for (double& share : shares) share *= us;
  return shares;
}

void add_hidden_time(std::vector<Record>& records, const OverlapForm& form) {
  Record* overlapped = measured_variant(records, kOverlappedVariant);
  const Record* sequential = measured_variant(records, form.sequential);
  const Record* alone = measured_variant(records, form.collective);
  if (overlapped == nullptr || sequential == nullptr || alone == nullptr) return;
  const double link_us = alone->time_us.median;
  const auto add = [&](const char* suffix, double us) {
    overlapped->details.emplace_back(in_key(form.collective) + suffix,
                                     100 * (sequential->time_us.median - us) / link_us);
  };
  add("_hidden_percent", overlapped->time_us.median);
  if (form.gemm_shares.empty() || sequential->time_us.median <= link_us) return;
  const std::vector<double> gemm = scaled(form.gemm_shares, sequential->time_us.median - link_us);
  const std::vector<double> link = scaled(form.link_shares, link_us);
  add("_hideable_percent", form.link_first ? pipelined_us(link, gemm) : pipelined_us(gemm, link));
}

std::string detail_text(const Record& record, const std::string& key, const char* unit = "") {
  const Value* value = find_field(record.details, key);
  // A stored record holds a whole figure as an integer.
  const std::optional<double> figure = value == nullptr ? std::nullopt : parse_number(to_text(*value));
  return figure ? fmt::format("{:.1f}{}", *figure, unit) : "-";
}

}  // namespace

Flag link_flag() {
  return {"--link", "host", "With --shard-of: the other ranks' data crosses a real link, to and from host memory"};
}

bool host_link_from(const Request& request) {
  const Arguments& arguments = request.arguments;
  if (!arguments.has("--link")) return false;
  arguments.choice("--link", {"host"});
  if (arguments.size("--shard-of", 1, INT32_MAX).value_or(1) < 2) {
    throw InputError("--link host stands in for the other ranks of a job, so it needs --shard-of 2 or more");
  }
  return true;
}

void use_host_link(const Request& request, Case& shard_case) {
  shard_case.params.emplace_back("link", std::string("host"));
  shard_case.costs = over_host_link(shard_case.costs);
  PluginPort port = *shard_case.port;
  port.unsupported = [](const PluginTerms& /*terms*/) { return "plug-ins have no way to use --link host"; };
  shard_case.port = std::make_shared<PluginPort>(std::move(port));
  if (!request.gpu) shard_case.skip = "--link host needs a GPU";
}

double pipelined_us(const std::vector<double>& first_us, const std::vector<double>& second_us) {
  double first_ends = 0;
  double second_ends = 0;
  for (std::size_t step = 0; step < first_us.size(); ++step) {
    first_ends += first_us[step];
    second_ends = std::max(second_ends, first_ends) + second_us[step];
  }
  return second_ends;
}

void annotate_overlap(std::vector<Record>& records, const OverlapForm& form, const Hardware& hardware,
                      const Placement& placement) {
  const SpeedOfLight gemm = speed_of_light(form.gemm_costs, hardware, placement);
  const SpeedOfLight link =
      speed_of_light(form.host_link ? over_host_link(form.link_costs) : form.link_costs, hardware, placement);
  for (Record& record : records) {
    if (form.host_link && record.device == "gpu") record.transport = "pcie";
    if (record.sol_us == 0) continue;
    record.details.emplace_back(kGemmLight, gemm.us);
    record.details.emplace_back("sol_" + in_key(form.collective) + "_us", link.us);
    if (record.variant != form.collective) continue;
    record.flops = record.hbm_bytes = 0;
    record.sol_us = link.us;
    record.bound = link.bound;
  }
  if (std::set(placement.gpu.begin(), placement.gpu.end()).size() == placement.gpu.size())
    add_hidden_time(records, form);
}

void print_overlap(const std::vector<Record>& records, const std::string& collective, std::ostream& out) {
  const std::string hidden = in_key(collective) + "_hidden_percent";
  const bool any_hidden =
      std::ranges::any_of(records, [&](const Record& record) { return find_field(record.details, hidden) != nullptr; });
  const auto line = [&](const auto& gemm, const auto& link, const auto& both, const auto& hid, const auto& most,
                        const auto& name) {
    out << fmt::format("{:>10} {:>14} {:>11}{}  {}\n", gemm, link, both,
                       any_hidden ? fmt::format(" {:>8} {:>8}", hid, most) : "", name);
  };
  std::string last_case;
  for (const Record& record : records) {
    if (find_field(record.details, kGemmLight) == nullptr || record.variant == collective) continue;
    if (record.case_id() == last_case) continue;
    if (last_case.empty()) {
      out << "\nSpeeds of light in us"
          << (any_hidden ? fmt::format(", and the share of the {}'s time that overlapping hid", collective) : "")
          << ":\n";
      line("GEMM", collective, "overlapped", "hidden", "at most", "case");
    }
    last_case = record.case_id();
    line(detail_text(record, kGemmLight), detail_text(record, "sol_" + in_key(collective) + "_us"),
         fmt::format("{:.1f}", record.sol_us), detail_text(record, hidden, "%"),
         detail_text(record, in_key(collective) + "_hideable_percent", "%"),
         printable(fields_text(record.params, " ")));
  }
}

}  // namespace moebench
