#include "results/links.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <map>
#include <tuple>

#include "results/derived.hpp"
#include "results/display.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

constexpr std::int64_t kMostBytesOfLatency = 4096;
constexpr double kSlowBandwidthRatio = 1.25;
constexpr double kSlowLatencyRatio = 1.5;
constexpr double kSlowLinkRatioOnCpu = 2;
constexpr double kLeastLinkExcessUs = 1;
constexpr std::size_t kFewestLinksOfSlowRank = 3;
constexpr std::size_t kMostPairsNamed = 10;

// -1 if the record has no such whole number.
std::int64_t whole_param(const Record& record, const char* key) {
  const std::int64_t value = parse_size(field_text(record.params, key)).value_or(-1);
  return value <= INT_MAX ? value : -1;
}

void mark_slow_links(LinkMatrix& matrix) {
  const double on_gpu = matrix.is_latency() ? kSlowLatencyRatio : kSlowBandwidthRatio;
  const double ratio = matrix.shape.device == "cpu" ? kSlowLinkRatioOnCpu : on_gpu;
  for (const bool between_nodes : {false, true}) {
    const auto counts = [&](const MeasuredLink& link) {
      return link.between_nodes == between_nodes && link.status == Status::ok;
    };
    std::vector<double> times;
    for (const MeasuredLink& link : matrix.links) {
      if (counts(link)) times.push_back(link.us);
    }
    if (times.empty()) continue;
    const double typical = typical_time(times);
    for (MeasuredLink& link : matrix.links) {
      if (!counts(link)) continue;
      link.typical_us = typical;
      link.slow = matrix.shape.speed_baseline && link.us > ratio * typical && link.us - typical > kLeastLinkExcessUs;
    }
  }
}

// "41.2 GB/s at 64 MiB, where 370 is typical inside a node".
std::string shortfall_text(const LinkMatrix& matrix, const MeasuredLink& link) {
  return fmt::format("{} {} at {}, where {} is typical {}", figure_text(matrix.figure(link.us)), matrix.unit(),
                     format_bytes(static_cast<double>(matrix.bytes)), figure_text(matrix.figure(link.typical_us)),
                     link.between_nodes ? "between nodes" : "inside a node");
}

using RankAndKind = std::pair<int, bool>;

// The ranks all of whose links of a kind are slow, each with the fastest of those.
std::map<RankAndKind, MeasuredLink> ranks_with_only_slow_links(const LinkMatrix& matrix) {
  std::map<RankAndKind, std::vector<MeasuredLink>> by_rank;
  for (const MeasuredLink& link : matrix.links) {
    if (link.status != Status::ok) continue;
    for (const int rank : {link.rank, link.peer}) by_rank[{rank, link.between_nodes}].push_back(link);
  }
  std::map<RankAndKind, MeasuredLink> found;
  for (const auto& [key, links] : by_rank) {
    if (links.size() < kFewestLinksOfSlowRank || !std::ranges::all_of(links, &MeasuredLink::slow)) continue;
    found[key] = std::ranges::min(links, {}, &MeasuredLink::us);
  }
  return found;
}

}  // namespace

bool LinkMatrix::is_latency() const {
  return bytes <= kMostBytesOfLatency;
}

std::string LinkMatrix::title() const {
  return fmt::format("{} at {}, {}{}", is_latency() ? "Latency" : "Bandwidth", format_bytes(static_cast<double>(bytes)),
                     unit(), is_latency() ? "" : " each way");
}

bool is_link(const Record& record) {
  return record.op == "link" && whole_param(record, "bytes") > 0 && whole_param(record, "rank") >= 0 &&
         whole_param(record, "peer") >= 0;
}

std::vector<LinkMatrix> link_matrices(const std::vector<Record>& records) {
  std::vector<LinkMatrix> matrices;
  std::map<std::tuple<std::string, int, int, std::string>, std::size_t> index_of_key;
  for (const Record& record : records) {
    if (!is_link(record) || record.status == Status::skipped) continue;
    Fields common = record.params;
    std::erase_if(common, [](const auto& param) { return param.first == "rank" || param.first == "peer"; });
    const auto [entry, is_new] = index_of_key.try_emplace(
        {record.variant, record.ranks, record.nodes, fields_text(common, ",")}, matrices.size());
    if (is_new) {
      matrices.push_back({record, whole_param(record, "bytes")});
      matrices.back().shape.params = common;
    }
    matrices[entry->second].links.push_back({.rank = static_cast<int>(whole_param(record, "rank")),
                                             .peer = static_cast<int>(whole_param(record, "peer")),
                                             .between_nodes = field_text(record.details, "between_nodes") == "true",
                                             .status = record.status,
                                             .us = record.time_us.median});
  }
  for (LinkMatrix& matrix : matrices) mark_slow_links(matrix);
  return matrices;
}

std::vector<std::string> slow_link_notes(const LinkMatrix& matrix, const Context& context) {
  std::vector<std::string> notes;
  const std::map<RankAndKind, MeasuredLink> slow_ranks = ranks_with_only_slow_links(matrix);
  for (const auto& [key, best] : slow_ranks) {
    notes.push_back(fmt::format("every link of {} {} is slow: at best {}", rank_title(key.first, context),
                                key.second ? "to other nodes" : "in its node", shortfall_text(matrix, best)));
  }
  std::vector<MeasuredLink> pairs = matrix.links;
  std::erase_if(pairs, [&](const MeasuredLink& link) {
    return !link.slow || slow_ranks.contains({link.rank, link.between_nodes}) ||
           slow_ranks.contains({link.peer, link.between_nodes});
  });
  std::ranges::stable_sort(pairs, {}, [](const MeasuredLink& link) { return link.typical_us / link.us; });
  for (std::size_t i = 0; i < std::min(pairs.size(), kMostPairsNamed); ++i) {
    notes.push_back(fmt::format("the link between {} and {} is slow: {}", rank_title(pairs[i].rank, context),
                                rank_title(pairs[i].peer, context), shortfall_text(matrix, pairs[i])));
  }
  if (pairs.size() > kMostPairsNamed) {
    notes.push_back(fmt::format("the matrix at {} marks {}", format_bytes(static_cast<double>(matrix.bytes)),
                                count_text(pairs.size() - kMostPairsNamed, "more slow link")));
  }
  return notes;
}

}  // namespace moebench
