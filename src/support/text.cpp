#include "support/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include "support/error.hpp"

namespace moebench {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

template <typename Number>
std::optional<Number> parse_whole_text(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return text.substr(0, 0);
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.emplace_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) result += separator;
    result += parts[i];
  }
  return result;
}

std::string canonical_name(std::string_view name) {
  std::string result = lower_case(trimmed(name));
  std::replace(result.begin(), result.end(), '_', '-');
  return result;
}

std::optional<std::string> closest_name(std::string_view typed, const std::vector<std::string>& known) {
  constexpr std::size_t kLongestName = 128;
  const std::string wanted = canonical_name(typed.substr(0, kLongestName));
  std::optional<std::string> best;
  std::size_t best_distance = std::max<std::size_t>(2, wanted.size() / 3) + 1;
  for (const std::string& name : known) {
    const std::size_t distance = edit_distance(wanted, canonical_name(name));
    if (distance < best_distance && distance < wanted.size()) {
      best = name;
      best_distance = distance;
    }
  }
  return best;
}

std::string match_name(std::string_view what, std::string_view typed, const std::vector<std::string>& known) {
  const std::string wanted = canonical_name(typed);
  for (const std::string& name : known) {
    if (canonical_name(name) == wanted) return name;
  }
  const std::optional<std::string> guess = closest_name(typed, known);
  throw InputError("unknown {} '{}'{} Choose from: {}", what, typed,
                   guess ? fmt::format("; did you mean '{}'?", *guess) : ".", join(known, ", "));
}

std::optional<std::int64_t> parse_size(std::string_view text) {
  text = trimmed(text);
  if (text.empty()) return std::nullopt;
  std::int64_t unit = 1;
  const std::size_t suffix = std::string_view("kmg").find(lower_case(text.substr(text.size() - 1)));
  if (suffix != std::string_view::npos) {
    unit <<= 10 * (suffix + 1);
    text.remove_suffix(1);
  }
  std::optional<std::int64_t> value = parse_whole_text<std::int64_t>(text);
  if (value && __builtin_mul_overflow(*value, unit, &*value)) return std::nullopt;
  return value;
}

std::optional<double> parse_number(std::string_view text) {
  const std::optional<double> value = parse_whole_text<double>(trimmed(text));
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::string format_bytes(double bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, bytes == std::floor(bytes) ? 0 : 1, kUnits[unit]);
}

std::string ranks_text(const std::vector<int>& ranks) {
  std::vector<std::string> parts;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    if (last == first + 1) last = first;
    parts.push_back(last == first ? std::to_string(ranks[first]) : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return (ranks.size() == 1 ? "rank " : "ranks ") + join(parts, ", ");
}

std::string dtype_name(DType type) {
  constexpr std::array kNames{"bf16", "fp16", "fp32", "fp8", "int32", "int64"};
  return kNames[static_cast<std::size_t>(type)];
}

}  // namespace moebench
