// Records and numbers as people read them, in the table, the gate and the report.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "results/record.hpp"

namespace moebench {

// Three significant digits, or all before the point: "0.0123", "15.1", "2778".
std::string figure_text(double value);
// "15.1 us", "2.31 ms", "1.20 s".
std::string time_text(double us);
// "1 rank", "8 ranks".
std::string count_text(std::size_t count, std::string_view noun);

// "key=value" for each field.
std::string fields_text(const Fields& fields, std::string_view separator);
// Empty if there is no such field.
std::string field_text(const Fields& fields, const std::string& key);

// "allreduce", "gather-scatter gather".
std::string operator_title(const Record& record);
// "tma", "cub (baseline)", "copy (ceiling)", or "nccl (check only)" where its time says nothing.
std::string variant_title(const Record& record);
// "rank 5 (node17, NVIDIA H200 GPU-0a1b...)", or "rank 5" where the context does not say more.
std::string rank_title(int rank, const Context& context);
// "node17, NVIDIA H200 GPU-0a1b...".
std::string site_text(const RankSite& site);
// What a reader must know before believing a time: "CPU", "shared GPU", "warm", "eager".
std::vector<std::string> caveats(const Record& record);

// Valid UTF-8 without control characters: line breaks and tabs become spaces, and anything else that is unfit, U+FFFD.
std::string printable(std::string_view text);
// The same for each line of a text.
std::string printable_lines(std::string_view text);
// As printable, and escaped for text and quoted attributes in HTML and XML.
std::string markup_text(std::string_view text);

}  // namespace moebench
