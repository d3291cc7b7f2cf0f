// What the files say of themselves: where they come from, what they lack, and what their times cannot show.
#include <fmt/core.h>

#include "commands/report/html.hpp"
#include "commands/report/peers.hpp"
#include "commands/report/sections.hpp"
#include "results/cluster_notes.hpp"
#include "results/display.hpp"

namespace moebench::report {
namespace {

template <typename Test>
std::size_t count_records(const std::vector<ReportSource>& sources, Test test) {
  std::size_t count = 0;
  for (const ReportSource& source : sources) {
    count += std::count_if(source.file.results.begin(), source.file.results.end(), test);
  }
  return count;
}

}  // namespace

std::string warnings_html(const std::vector<ReportSource>& sources) {
  std::string html;
  if (const std::size_t faults = count_records(sources, is_fault); faults > 0) {
    html += html_banner("bad", count_text(faults, "record") + " wrong or failed.", "See \"Without a time\" below.");
  }
  for (const auto& [label, file, imported_ids] : sources) {
    if (!file.complete) html += html_banner("bad", label + " is incomplete.", file.incomplete_reason);
    if (field_text(file.context.facts, "mps") == "false") {
      html += html_banner("bad", label + " ran without MPS.",
                          "Its ranks took turns on one GPU, so its times mean nothing.");
    }
    for (const std::string& note : cluster_notes(file)) html += html_banner("warn", "In " + label + ",", note + ".");
  }
  if (count_records(sources, [](const Record& record) { return record.transport == "shared-gpu"; }) > 0) {
    html +=
        html_banner("warn", "Shared GPU.",
                    "Results marked so come from ranks on one GPU. Their link is its memory, so they say nothing about "
                    "NVLink or a network.");
  }
  if (count_records(sources, [](const Record& record) { return record.device == "cpu"; }) > 0) {
    html +=
        html_banner("warn", "CPU.", "Results marked so come from plain reference loops, and say nothing about a GPU.");
  }
  return html + peer_warnings_html(sources);
}

std::string untimed_html(const std::vector<ReportSource>& sources) {
  std::vector<std::vector<std::string>> faults;
  std::vector<std::vector<std::string>> others;
  for (const auto& [label, file, imported_ids] : sources) {
    for (const Record& record : file.results) {
      if (has_meaningful_time(record)) continue;
      const bool ok = record.status == Status::ok;
      const std::string reason = ok ? "verified, but its time is no measure of speed here" : record.reason;
      (is_fault(record) ? faults : others)
          .push_back({html_two_lines(operator_title(record) + ": " + record.variant,
                                     params_title(record) + (sources.size() > 1 ? "; " + label : "")),
                      html_badge(ok ? "not drawn" : status_name(record.status), is_fault(record) ? "bad" : "plain") +
                          html_two_lines("", reason)});
    }
  }
  constexpr std::size_t kOpenOthers = 5;
  const std::size_t open_rows = std::min<std::size_t>(faults.size(), 100) + kOpenOthers;
  faults.insert(faults.end(), others.begin(), others.end());
  return faults.empty() ? "" : html_table({"Case", "Why"}, faults, open_rows);
}

std::string files_html(const std::vector<ReportSource>& sources, bool open) {
  std::string html;
  for (const auto& [label, file, imported_ids] : sources) {
    std::string facts;
    for (const Fields* fields : {&file.context.facts, &file.context.ceilings, &file.context.environment}) {
      for (const auto& [key, value] : *fields) {
        facts += html_fact(fields == &file.context.ceilings ? "ceilings: " + key : key, markup_text(to_text(value)));
      }
    }
    for (std::size_t rank = 0; rank < file.context.sites.size(); ++rank) {
      facts += html_fact(fmt::format("rank {}", rank), markup_text(site_text(file.context.sites[rank])));
    }
    html += html_fold(fmt::format("{} ({})", label, count_text(file.results.size(), "record")),
                      "<dl class=\"card\">" + facts + "</dl>\n", open);
  }
  return html;
}

}  // namespace moebench::report
