#include <fmt/core.h>

#include "commands/report/html.hpp"
#include "commands/report/sections.hpp"
#include "results/display.hpp"

namespace moebench::report {
namespace {

// The policy forbids scripts and every fetch, whatever a file's text may hold.
constexpr const char* kPageHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
* { box-sizing: border-box }
body { max-width: 1000px; margin: 0 auto; padding: 12px 14px 48px; background: #f3f5f8; color: #1c2430;
       font: 15px/1.45 Helvetica, Arial, sans-serif; overflow-wrap: anywhere }
h1 { margin: 16px 0 6px; font-size: 26px }
h2 { margin: 28px 0 4px; font-size: 20px }
h3 { margin: 20px 0 8px; font-size: 16px }
p { margin: 6px 0 10px }
a { color: #0b6bcb; text-decoration: none }
nav { display: flex; flex-wrap: wrap; gap: 4px 18px; margin: 12px 0 0 }
small, .lead, figcaption, dt, th { color: #5b6675 }
small { display: block; font-size: 12.5px }
.card, figure > svg { background: #fff; border: 1px solid #dde2e9; border-radius: 8px }
.banner { padding: 8px 12px; border-radius: 6px }
.badge { padding: 1px 8px; border-radius: 6px; background: #e6eaef; font-weight: bold; font-size: 90% }
.banner.warn, .badge.warn { background: #ffecd1; color: #7a3700 }
.banner.good { background: #d9f3e6; color: #07573b }
.banner.bad, .badge.bad { background: #fde0e2; color: #97101d }
b.good { color: #087a53 }
b.bad { color: #c62f3b }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)); gap: 10px; margin-bottom: 10px }
.tiles div { padding: 10px 14px; font-size: 13px; color: #5b6675 }
.tiles b { display: block; font-size: 25px; color: #1c2430 }
table { width: 100%; border-collapse: collapse; table-layout: fixed; font-variant-numeric: tabular-nums }
th, td { padding: 6px 10px; text-align: left; vertical-align: top }
th { font-size: 13px }
th:first-child { width: 46% }
.of4 th:first-child { width: 39% }
td { border-top: 1px solid #edf0f4 }
.meter { display: inline-block; width: calc(100% - 66px); height: 10px; margin-right: 8px; background: #e6eaef }
.meter i { display: block; height: 100%; background: #4a94e0 }
.meter i.good { background: #0a8f62 }
.meter i.bad { background: #c62f3b }
.change { background: linear-gradient(#5b6675, #5b6675) center / 1px 100% no-repeat #e6eaef }
summary { padding: 7px 0; cursor: pointer; font-weight: bold }
.plots { margin-top: 8px; display: grid; grid-template-columns: repeat(auto-fill, minmax(min(380px, 100%), 1fr)); gap: 12px }
figure { margin: 0 }
figure > svg { display: block; width: 100%; height: auto }
figcaption { padding: 2px 4px; font-size: 11px }
figcaption a { color: inherit }
dl { display: grid; grid-template-columns: minmax(90px, 1fr) 4fr; gap: 2px 12px; margin: 0; padding: 10px 14px }
dd { margin: 0 }
@media (max-width: 560px) {
  body { padding: 8px 8px 32px; font-size: 14px }
  h1 { font-size: 21px }
  th, td { padding: 6px 4px; font-size: 13px }
  td small { font-size: 11.5px }
  .meter { display: block; width: 100%; margin: 5px 0 2px }
}
</style>
)";

// Bounds that keep a page quick to open.
constexpr std::size_t kMostPlotsPerTopic = 120;
constexpr std::size_t kMostTopics = 60;
constexpr std::size_t kMostOpenPlots = 48;

std::string figures_html(const std::vector<const Plot*>& plots) {
  std::string html = "<div class=\"plots\">\n";
  for (std::size_t i = 0; i < std::min(plots.size(), kMostPlotsPerTopic); ++i) {
    html += fmt::format("<figure id=\"{0}\">{1}<figcaption><a href=\"#{0}\">{0}</a></figcaption></figure>\n",
                        markup_text(plots[i]->name), plots[i]->svg());
  }
  html += "</div>\n";
  if (plots.size() <= kMostPlotsPerTopic) return html;
  return html +
         fmt::format("<p>{} more are not drawn; --filter selects them.</p>\n", plots.size() - kMostPlotsPerTopic);
}

std::string plots_html(const std::vector<Plot>& plots, std::size_t most_open = kMostOpenPlots) {
  const auto topics = group_by(plots, [](const Plot& plot) { return "topic " + plot.topic; });
  if (topics.size() == 1) return figures_html(topics.front());
  std::string html;
  for (std::size_t i = 0; i < std::min(topics.size(), kMostTopics); ++i) {
    html += html_fold(fmt::format("{} ({})", topics[i].front()->topic, count_text(topics[i].size(), "plot")),
                      figures_html(topics[i]), plots.size() <= most_open || i == 0);
  }
  if (topics.size() <= kMostTopics) return html;
  return html +
         fmt::format("<p>{} more groups are not drawn; --filter selects them.</p>\n", topics.size() - kMostTopics);
}

struct PageSection {
  const char* anchor;
  const char* title;
  const char* lead;
  std::string html;
};

}  // namespace

std::string report_page(const std::string& title, const Report& report, const Plots& plots) {
  const auto& [sources, estimates, verdicts, advice] = *report.inputs;
  const bool one_file = sources.size() + estimates.size() == 1;
  const std::vector<PageSection> sections{
      {"times", "Times", "The median time of one call, for the fastest kernel and the fastest baseline of each case.",
       times_html(report.measured)},
      {"gate", "Gate", "The records that fail it, the worst first.", gate_failures_html(verdicts)},
      {"advice", "Layouts", "Each parallel layout's time for one MoE layer and for all of a step.", advice},
      {"choices", "Splits and formats",
       "The fastest kernel under tensor (tp) and expert (ep) parallelism, and with each format of the weights.",
       plots_html(plots.choices)},
      {"estimates", "Estimates", "The stages of one layer one after another, as calculated. Nothing here was run.",
       estimates_html(report.estimated) + plots_html(plots.estimates)},
      {"history", "Over time",
       "A ring marks a change of over 5% and 0.2 us from the median of the runs since the last ring.",
       plots_html(plots.history, 0)},
      {"changes", "Changes", "Median times between files, the largest change first.", changes_html(sources)},
      {"summary", "Speed-ups",
       "The fastest kernel of each case, against the best baseline and the hardware's limit. Within 3% is a tie.",
       summary_html(report.measured)},
      {"sizes", "Time and rate", "Median time of each variant. Dashed lines and grey bars are baselines.",
       plots_html(plots.sizes)},
      {"roofline", "Roofline", "The fastest kernel of each case, under the roof that the hardware sets.",
       plots_html(plots.rooflines)},
      {"stages", "Stages", "Each stage is timed alone, so their sum can differ from the whole layer.",
       plots_html(plots.stages)},
      {"ranks", "Ranks", "Each rank's own median, at the smallest and the largest size.", plots_html(plots.ranks)},
      {"links", "Links", "Each pair of ranks was measured alone. The darker a cell, the longer its messages took.",
       plots_html(plots.links)},
      {"untimed", "Without a time", "Records that no figure above includes.", untimed_html(sources)},
      {"files", "Files", "Where two hold the same record, the times and the plots take the later one.",
       files_html(sources, one_file) + files_html(estimates, one_file)}};
  std::string links;
  std::string body;
  for (const PageSection& section : sections) {
    if (section.html.empty()) continue;
    links += fmt::format(R"(<a href="#{}">{}</a>)", section.anchor, section.title);
    body += fmt::format("<section id=\"{}\"><h2>{}</h2><p class=\"lead\">{}</p>\n{}</section>\n", section.anchor,
                        section.title, section.lead, section.html);
  }
  return fmt::format("{0}<title>{1}</title></head>\n<body><h1>{1}</h1>\n{3}<nav>{2}</nav>\n{4}</body></html>\n",
                     kPageHead, markup_text(title), links,
                     verdicts_html(verdicts) + warnings_html(sources) + opening_html(report), body);
}

}  // namespace moebench::report
