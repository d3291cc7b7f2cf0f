// The messages of a dispatch, counted on each rank's link and network adapter. Combine sends as many back.
#pragma once

#include <cstdint>
#include <vector>

#include "cost/exchange.hpp"
#include "predict/layout.hpp"

namespace moebench::predict {

enum class ExchangeStep : std::uint8_t { dispatch, combine };

double message_bytes(ExchangeStep step, const kernels::ExchangeShape& shape);

// In throughput mode a token crosses the network once for each domain, to the rank that has its sender's place there,
// which relays it. In low-latency mode every message goes straight to its rank.
struct Traffic {
  RankTraffic counted;  // as the benchmarks count it for their speed of light
  Flow link;
  Flow network;
};

// `shape.ranks` is the layout's number of groups, and `ids` is [tokens, top_k]. The tokens are dealt to the groups, and
// in turn to a group's ranks. A rank exchanges with the ranks that have its place in the other groups.
std::vector<Traffic> count_traffic(const kernels::ExchangeShape& shape, const std::vector<std::int32_t>& ids,
                                   Layout layout, int domain);

}  // namespace moebench::predict
