// Where the fastest kernel of each case stands against the best baseline and against the limit.
#include <fmt/core.h>

#include <cmath>
#include <map>

#include "commands/report/html.hpp"
#include "commands/report/peers.hpp"
#include "commands/report/sections.hpp"
#include "commands/report/standing.hpp"
#include "results/display.hpp"

namespace moebench::report {
namespace {

// Each list is sorted.
struct Standing {
  std::vector<double> speedups;
  std::vector<double> percents;
  std::map<std::string, std::size_t> left_out;  // wins that are not among the speed-ups, by their reason
};

Standing standing_of(const CaseGroup& cases) {
  Standing standing;
  for (const MergedCase* item : cases) {
    const Derived& best = item->figures[item->best()];
    if (const std::string reason = why_no_headline(*item); !reason.empty()) {
      ++standing.left_out[reason];
    } else if (best.speedup) {
      standing.speedups.push_back(*best.speedup);
    }
    if (best.percent_of_sol) standing.percents.push_back(*best.percent_of_sol);
  }
  std::sort(standing.speedups.begin(), standing.speedups.end());
  std::sort(standing.percents.begin(), standing.percents.end());
  return standing;
}

std::string tiles_html(const CaseGroup& cases) {
  const auto tile = [](const std::string& figure, const std::string& meaning) {
    return fmt::format(R"(<div class="card"><b>{}</b>{}</div>)", figure, meaning);
  };
  const auto [speedups, percents, left_out] = standing_of(cases);
  std::string html = tile(std::to_string(cases.size()), cases.size() == 1 ? "case measured" : "cases measured");
  if (!speedups.empty()) {
    const auto wins = speedups.end() - std::upper_bound(speedups.begin(), speedups.end(), kTieRatio);
    const auto losses = std::lower_bound(speedups.begin(), speedups.end(), 1 / kTieRatio) - speedups.begin();
    html += tile(
        fmt::format("{} of {}", wins, speedups.size()),
        fmt::format("faster than the best baseline; {} tied, {} slower", std::ssize(speedups) - wins - losses, losses));
    html += tile(fmt::format("{:.2f}x", geometric_mean(speedups)), "speed-up, geometric mean");
  }
  if (!percents.empty()) {
    html += tile(fmt::format("{:.0f}%", quantile_of_sorted(percents, 0.5)), "of speed of light, median");
  }
  html = "<div class=\"tiles\">" + html + "</div>\n";
  for (const auto& [reason, count] : left_out) {
    html += fmt::format("<p class=\"lead\">Not counted in the speed-ups: {} ({}).</p>\n", count_text(count, "case"),
                        reason);
  }
  const auto is_over_other_method = [](const MergedCase* item) {
    const Record* baseline = item->best_baseline();
    return baseline != nullptr && why_no_headline(*item).empty() &&
           find_field(baseline->details, kPeerMethod) != nullptr;
  };
  if (const auto count = std::ranges::count_if(cases, is_over_other_method); count > 0) {
    html += fmt::format("<p class=\"lead\">Counted against a peer of another or an unknown method: {}.</p>\n",
                        count_text(count, "case"));
  }
  return html;
}

std::vector<std::string> standing_row(const CaseGroup& cases) {
  const Record& shape = cases.front()->shape();
  const auto [speedups, percents, left_out] = standing_of(cases);
  std::vector<std::string> row{
      html_two_lines(operator_title(shape), count_text(shape.ranks, "rank") + ", " + count_text(cases.size(), "case")),
      "-", "-"};
  if (!speedups.empty()) {
    const double mean = geometric_mean(speedups);
    row[1] = fmt::format(R"(<b class="{}">{:.2f}x</b>)", speedup_class(mean), mean);
    if (speedups.size() > 1)
      row[1] += fmt::format("<small>{:.2f} to {:.2f}</small>", speedups.front(), speedups.back());
  }
  for (const auto& [reason, count] : left_out)
    row[1] += fmt::format("<small>{} not counted: {}</small>", count, reason);
  if (!percents.empty()) {
    row[2] = html_meter(quantile_of_sorted(percents, 0.5));
    if (percents.size() > 1)
      row[2] += fmt::format("<small>{:.0f} to {:.0f}%</small>", percents.front(), percents.back());
  }
  return row;
}

}  // namespace

double geometric_mean(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return std::exp(sum / static_cast<double>(values.size()));
}

std::string summary_html(const std::vector<MergedCase>& cases) {
  const auto setting_if_ours = [](const MergedCase& item) {
    return item.records[item.best()].role == Role::kernel ? item.setting : "";
  };
  std::string html;
  for (const CaseGroup& of_setting : group_by(cases, setting_if_ours)) {
    const auto operator_and_ranks = [](const MergedCase& item) {
      return fmt::format("{}\n{}", operator_title(item.shape()), item.shape().ranks);
    };
    std::vector<std::vector<std::string>> rows;
    for (const CaseGroup& of_operator : split_group(of_setting, operator_and_ranks))
      rows.push_back(standing_row(of_operator));
    html += setting_heading(of_setting, "") + tiles_html(of_setting) +
            html_table({"Operator", "Speed-up", "Of speed of light"}, rows);
  }
  return html;
}

}  // namespace moebench::report
