#include "results/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "results/display.hpp"
#include "results/method.hpp"
#include "results/other_limits.hpp"
#include "results/table_columns.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

constexpr std::size_t kLinesPerHeader = 40;
constexpr std::size_t kWrapIndent = 6;

using Words = std::vector<std::string>;

std::string ended(std::string line) {
  return line.erase(line.find_last_not_of(' ') + 1) + "\n";
}

// Continues `line` with the words, on further lines where they do not fit.
std::string wrapped(std::string line, const Words& words, std::size_t indent = kWrapIndent) {
  std::string text;
  for (const std::string& word : words) {
    if (line.size() + 1 + word.size() > kTableWidth && line.size() > indent) {
      text += ended(line);
      line.assign(indent - 1, ' ');
    }
    line += " " + printable(word);
  }
  return text + ended(line);
}

std::string detail_text(const std::string& key, const Value& value) {
  std::string text = to_text(value);
  if (const auto bytes = parse_number(text); bytes && key.ends_with("_bytes")) return format_bytes(*bytes);
  const auto* number = std::get_if<double>(&value);
  return number != nullptr ? figure_text(*number) : text;
}

// The speed of light, and the scalar details that the params do not already give.
std::string details_lines(const Record& record, std::size_t indent) {
  Words words;
  if (record.sol_us > 0) words.push_back("sol_us=" + figure_text(record.sol_us));
  for (const auto& [key, value] : record.details) {
    if (!std::holds_alternative<std::vector<double>>(value) && field_text(record.params, key) != to_text(value)) {
      words.push_back(key + "=" + detail_text(key, value));
    }
  }
  return words.empty() ? "" : wrapped(std::string(indent - 1, ' '), words, indent);
}

// What a reader must know of this time, beyond the heading and the params.
std::string row_marks(const Record& record) {
  std::string marks;
  if (record.device != "cpu" && record.cache == "warm" && find_field(record.params, "cache") == nullptr) {
    marks += " [warm]";
  }
  if (record.device != "cpu" && record.launch == "eager" && find_field(record.params, "launch") == nullptr) {
    marks += " [eager]";
  }
  if (record.device != "cpu" && has_unknown_method(record)) marks += " [method unknown]";
  if (find_field(record.details, "throttling") != nullptr) marks += " [throttled]";
  if (const Value* error = find_field(record.details, "fp8_relative_error")) {
    marks += fmt::format(" [fp8 error {}]", printable(detail_text("", *error)));
  }
  const std::optional<double> in_switch_us = parse_number(field_text(record.details, kSolInSwitch));
  if (in_switch_us && *in_switch_us < record.sol_us && record.time_us.median < record.sol_us) {
    marks += fmt::format(" [{:.1f}% if the switch adds]", 100 * *in_switch_us / record.time_us.median);
  }
  return marks;
}

// The params, which a case's later rows leave blank, and the variant. `param` gives a column's text.
template <typename Param>
std::string row_start(const TableLayout& layout, Param param, const std::string& variant) {
  std::string line;
  for (const auto& column : layout.param_columns()) line += fmt::format("  {:<{}}", param(column.name), column.width);
  return line + fmt::format("  {:<{}}", variant, layout.variant_width());
}

template <typename Cell>
std::string figure_cells(const TableLayout& layout, Cell cell) {
  std::string line;
  for (const std::size_t index : layout.figures()) {
    line += fmt::format(" {:>{}}", cell(figure_columns()[index]), figure_columns()[index].width);
  }
  return line;
}

std::string header_lines(const TableLayout& layout) {
  const std::string start = row_start(layout, printable, "variant");
  return ended(start + figure_cells(layout, [](const FigureColumn& column) { return column.name; })) +
         ended(std::string(start.size(), ' ') +
               figure_cells(layout, [](const FigureColumn& column) { return column.unit; }));
}

std::string case_rows(const TableLayout& layout, const std::vector<Record>& records, bool verbose) {
  const std::vector<Derived> figures = derive(records);
  std::string text;
  for (std::size_t i = 0; i < records.size(); ++i) {
    const Record& record = records[i];
    const auto param = [&](const std::string& name) { return i == 0 ? param_cell(record, name) : ""; };
    const std::string start = row_start(layout, param, variant_title(record));
    const std::size_t indent = std::min(start.size() + 2, kTableWidth / 2);
    if (record.status == Status::ok) {
      const auto cell = [&](const FigureColumn& column) { return column.cell(record, figures[i]); };
      text += ended(start + figure_cells(layout, cell) + row_marks(record));
      if (verbose) text += details_lines(record, indent);
    } else {
      // Capitals make the rows that need attention stand out.
      const char* label = record.status == Status::wrong ? "WRONG:" : "FAILED:";
      text += wrapped(start + "  " + (record.status == Status::skipped ? "skipped:" : label), split(record.reason, ' '),
                      indent);
    }
  }
  return text;
}

}  // namespace

Flag verbose_flag() {
  return {"--verbose", "", "Show each record's speed of light and details below its row"};
}

void Table::expect_case(const std::vector<Record>& records) {
  if (layouts_.empty() || !layouts_.back().take(records)) layouts_.emplace_back().take(records);
  ++cases_;
}

std::string Table::heading(const Record& first) const {
  const TableLayout& layout = layouts_.front();
  Words words{layout.title() + " on " + count_text(first.ranks, "rank")};
  if (first.nodes > 1) words.push_back("in " + count_text(first.nodes, "node"));
  if (first.device == "cpu") words.emplace_back("[CPU]");
  if (first.transport == "shared-gpu") words.emplace_back("[shared GPU]");
  const Fields common = layout.common_params();
  if (!common.empty()) words.back() += ":";
  for (const auto& [key, value] : common) words.push_back(key + "=" + to_text(value));
  const std::string last = layout.cases() > 1 ? fmt::format(" to {}", finished_ + layout.cases()) : "";
  return "\n" + wrapped(fmt::format("[{}{} of {}]", finished_ + 1, last, cases_), words);
}

// What a time leaves out is no detail, so it is said once a table even without --verbose.
std::string Table::unsaid_remarks(const Record& record) {
  std::string text;
  for (const auto& [key, label] : {std::pair("not_measured", "Not measured:"), std::pair("assumed", "Assumed:")}) {
    const std::string remark = field_text(record.details, key);
    if (!remark.empty() && remarks_.insert(label + remark).second) text += wrapped(label, split(remark, ' '));
  }
  return text;
}

void Table::print_case(const std::vector<Record>& records) {
  const TableLayout& layout = layouts_.at(0);
  std::string text = printed_cases_ == 0 ? heading(records.front()) : "";
  text += unsaid_remarks(records.front());
  if (printed_cases_ == 0 || lines_since_header_ > kLinesPerHeader) {
    text += header_lines(layout);
    lines_since_header_ = 0;
  }
  const std::string rows = case_rows(layout, records, verbose_);
  lines_since_header_ += std::ranges::count(rows, '\n');
  *out_ << text << rows << std::flush;
  ++finished_;
  if (++printed_cases_ < layout.cases()) return;
  layouts_.pop_front();
  printed_cases_ = 0;
  remarks_.clear();
}

}  // namespace moebench
