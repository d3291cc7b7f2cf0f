#include "results/display.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "input/unicode.hpp"
#include "results/method.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

// The bytes of the first character of `text`; 0 if it is malformed, a control character, or one that XML forbids.
std::size_t printable_length(std::string_view text) {
  const auto [length, code] = first_character(text);
  const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  return is_control || code == 0xfffe || code == 0xffff ? 0 : length;
}

}  // namespace

std::string figure_text(double value) {
  const double size = std::abs(value);
  if (size == 0) return "0";
  if (!std::isfinite(size) || size < 1e-4 || size >= 1e12) return fmt::format("{:.3g}", value);
  // The factor lets 9.996 count as 10.0.
  const int decimals = 2 - static_cast<int>(std::floor(std::log10(size * 1.0005)));
  return fmt::format("{:.{}f}", value, std::max(decimals, 0));
}

std::string time_text(double us) {
  if (us >= 999500) return figure_text(us / 1e6) + " s";
  return us >= 999.5 ? figure_text(us / 1e3) + " ms" : figure_text(us) + " us";
}

std::string count_text(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string fields_text(const Fields& fields, std::string_view separator) {
  std::string text;
  for (const auto& [key, value] : fields) {
    if (!text.empty()) text += separator;
    text += key + "=" + to_text(value);
  }
  return text;
}

std::string field_text(const Fields& fields, const std::string& key) {
  const Value* value = find_field(fields, key);
  return value != nullptr ? to_text(*value) : "";
}

std::string operator_title(const Record& record) {
  std::string op = record.op;
  std::replace(op.begin(), op.end(), '_', '-');
  return op == record.benchmark ? record.benchmark : record.benchmark + " " + record.op;
}

std::string variant_title(const Record& record) {
  std::string name = printable(record.variant);
  if (!record.speed_baseline) return name + " (check only)";
  if (record.role == Role::kernel) return name;
  return name + (record.ceiling ? " (ceiling)" : " (baseline)");
}

std::string rank_title(int rank, const Context& context) {
  if (rank >= std::ssize(context.sites)) return fmt::format("rank {}", rank);
  return fmt::format("rank {} ({})", rank, site_text(context.sites[rank]));
}

std::string site_text(const RankSite& site) {
  return site.gpu.empty() ? site.host : fmt::format("{}, {} {}", site.host, site.gpu, site.uuid);
}

std::vector<std::string> caveats(const Record& record) {
  // On the CPU every run is eager and warm.
  if (record.device == "cpu") return {"CPU"};
  std::vector<std::string> labels;
  if (record.transport == "shared-gpu") labels.emplace_back("shared GPU");
  if (record.cache == "warm") labels.emplace_back("warm");
  if (record.launch == "eager") labels.emplace_back("eager");
  if (has_unknown_method(record)) labels.emplace_back("method unknown");
  return labels;
}

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += text.front() == '\n' || text.front() == '\r' || text.front() == '\t' ? " " : "\uFFFD";
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines = split(text, '\n');
  for (std::string& line : lines) line = printable(line);
  return join(lines, "\n");
}

std::string markup_text(std::string_view text) {
  constexpr std::string_view kSpecial = "&<>\"'";
  constexpr std::array kEntities{"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
  std::string result;
  for (const char letter : printable(text)) {
    const std::size_t special = kSpecial.find(letter);
    result += special == std::string_view::npos ? std::string_view(&letter, 1) : kEntities[special];
  }
  return result;
}

}  // namespace moebench
