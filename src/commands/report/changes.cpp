// Each file against the first earlier one that has the same case: variant by variant where the two share variants,
// and otherwise, as with a peer's file, the fastest of each.
#include <fmt/core.h>

#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "commands/report/html.hpp"
#include "commands/report/sections.hpp"
#include "commands/report/standing.hpp"
#include "results/display.hpp"
#include "support/text.hpp"

namespace moebench::report {
namespace {

using CaseRecords = std::vector<const Record*>;

struct Change {
  const Record* before;
  const Record* after;

  double ratio() const { return after->time_us.median / before->time_us.median; }
};

std::string change_key(const Record& record) {
  return has_meaningful_time(record) ? operator_title(record) + "\n" + params_key(record) : "";
}

const Record* fastest_of(const CaseRecords& records) {
  const auto order = [](const Record* r) { return std::tuple(r->role != Role::kernel, r->ceiling, r->time_us.median); };
  return *std::min_element(records.begin(), records.end(), [&](auto* a, auto* b) { return order(a) < order(b); });
}

void add_changes(std::vector<Change>& changes, const CaseRecords& before, const CaseRecords& after) {
  const std::size_t known = changes.size();
  for (const Record* now : after) {
    const auto same = std::find_if(before.begin(), before.end(), [&](auto* r) { return r->variant == now->variant; });
    if (same != before.end()) changes.push_back({*same, now});
  }
  if (changes.size() == known) changes.push_back({fastest_of(before), fastest_of(after)});
}

// Grows from the middle: to the left for less time, and fully at half or twice the time.
std::string change_bar(const Change& change) {
  const double ratio = change.ratio();
  // That a peer is slower or faster is no regression or gain of ours.
  const char* verdict = speedup_class(1 / ratio);
  const char* style = change.before->role == change.after->role ? verdict : "plain";
  const double width = 50 * std::min(std::abs(std::log2(ratio)), 1.0);
  const std::string figure = ratio >= 2 ? fmt::format("{:.1f}x", ratio) : fmt::format("{:+.1f}%", 100 * (ratio - 1));
  return fmt::format(
      R"(<span class="meter change"><i class="{}" style="margin-left:{:.0f}%;width:{:.0f}%"></i></span>{})", style,
      ratio > 1 ? 50 : 50 - width, width, figure);
}

std::vector<std::string> change_row(const Change& change) {
  const Record& before = *change.before;
  const Record& after = *change.after;
  const std::string variants =
      before.variant == after.variant ? after.variant : before.variant + " \u2192 " + after.variant;
  return {html_two_lines(operator_title(after) + ": " + variants, params_title(after)),
          html_two_lines(figure_text(after.time_us.median), "from " + figure_text(before.time_us.median)),
          change_bar(change)};
}

// What limits the meaning of the changes: the setting, and any difference in it.
std::string change_badges(const ReportSource& first, const ReportSource& second, const std::vector<Change>& changes) {
  std::set<std::string> badges;
  for (const Change& change : changes) {
    const std::string before = setting_of(*change.before, first.file.context);
    const std::string after = setting_of(*change.after, second.file.context);
    if (before != after) badges.insert("other hardware: " + before + " \u2192 " + after);
    for (const auto& [name, member] : {std::pair{"cache", &Record::cache}, {"launch", &Record::launch}}) {
      if (change.before->*member == change.after->*member) continue;
      badges.insert(fmt::format("{} against {} {}", change.before->*member, change.after->*member, name));
    }
    if (change.after->device == "cpu") badges.insert("CPU");
    if (change.after->transport == "shared-gpu") badges.insert("shared GPU");
  }
  std::string html;
  for (const std::string& badge : badges) html += " " + html_badge(badge);
  return html;
}

std::string pair_html(const ReportSource& first, const ReportSource& second, std::vector<Change> changes) {
  constexpr std::size_t kOpenRows = 12;
  const auto size = [](const Change& change) { return std::abs(std::log(change.ratio())); };
  std::stable_sort(changes.begin(), changes.end(), [&](const Change& a, const Change& b) { return size(a) > size(b); });
  std::vector<double> ratios;
  std::vector<std::vector<std::string>> rows;
  for (const Change& change : changes) {
    ratios.push_back(change.ratio());
    rows.push_back(change_row(change));
  }
  return fmt::format(
      "<h3>{0} \u2192 {1}{2}</h3>\n<p>Over {3}, {1} takes {4:.2f}x the time of {0} (geometric mean).</p>\n{5}",
      markup_text(first.label), markup_text(second.label), change_badges(first, second, changes),
      count_text(changes.size(), "pair"), geometric_mean(ratios),
      html_table({"Case", "Time, us", "Change"}, rows, kOpenRows));
}

}  // namespace

std::string changes_html(const std::vector<ReportSource>& sources) {
  if (sources.size() < 2) return "";
  std::unordered_map<std::string, std::pair<std::size_t, CaseRecords>> first_with_case;
  std::vector<std::string> pairs;
  for (std::size_t source = 0; source < sources.size(); ++source) {
    std::map<std::size_t, std::vector<Change>> changes_from;
    for (const CaseRecords& records : group_by(sources[source].file.results, change_key)) {
      const auto [entry, is_new] = first_with_case.try_emplace(change_key(*records.front()), source, records);
      if (!is_new) add_changes(changes_from[entry->second.first], entry->second.second, records);
    }
    for (auto& [earlier, changes] : changes_from)
      pairs.push_back(pair_html(sources[earlier], sources[source], std::move(changes)));
  }
  constexpr std::size_t kMostOpenPairs = 3;
  if (pairs.size() <= kMostOpenPairs) return join(pairs, "");
  const std::string latest = std::move(pairs.back());
  pairs.pop_back();
  return latest + html_fold(count_text(pairs.size(), "earlier comparison"), join(pairs, ""), false);
}

}  // namespace moebench::report
