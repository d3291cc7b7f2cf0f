// Small text helpers, and numbers as users type and read them. None depends on the locale.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/common/dtype.hpp"

namespace moebench {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Two names that users may type for one thing have the same one.
std::string canonical_name(std::string_view name);
// The known name that `typed` most likely means, if any is close.
std::optional<std::string> closest_name(std::string_view typed, const std::vector<std::string>& known);

// The entry of `known` that `typed` names, in any letter case and with '-' for '_'. Otherwise an InputError:
// "unknown <what> 'x'; did you mean 'y'? Choose from: ...".
std::string match_name(std::string_view what, std::string_view typed, const std::vector<std::string>& known);

// A whole number with an optional binary suffix K, M or G; nothing if malformed or beyond 64 bits.
std::optional<std::int64_t> parse_size(std::string_view text);
// A finite decimal number; nothing otherwise.
std::optional<double> parse_number(std::string_view text);

// "512 B", "1.5 KiB", "3.2 GiB".
std::string format_bytes(double bytes);

// "rank 3", or "ranks 0-4, 6, 7". `ranks` is sorted.
std::string ranks_text(const std::vector<int>& ranks);

std::string dtype_name(DType type);

}  // namespace moebench
