// The least work of dispatch and combine, as pure functions of the shape and of how many messages move: one
// per (token, expert) in low-latency mode, and one per (token, rank) in throughput mode.
#pragma once

#include "cost/traffic.hpp"
#include "kernels/dispatch/layout.hpp"

namespace moebench {

// The row, its scales and its origin, and in throughput mode its ids and weights.
inline double dispatch_message_bytes(const kernels::ExchangeShape& shape) {
  const int row = shape.fp8 ? shape.hidden + 4 * shape.scales() : 2 * shape.hidden;
  return 16.0 + row + (shape.low_latency() ? 0 : 8 * shape.top_k);
}

inline double combine_message_bytes(const kernels::ExchangeShape& shape) {
  return 2.0 * shape.hidden;
}

// Either operator touches each token's row and choices once, and each received row once.
inline Cost exchange_cost(const kernels::ExchangeShape& shape, const RankTraffic& traffic, double message_bytes) {
  Cost cost = wire_cost(traffic.least, message_bytes, 0);
  cost.hbm_bytes = traffic.tokens * (2.0 * shape.hidden + 4.0 * shape.top_k) + traffic.received.all * message_bytes;
  return cost;
}

// The traffic if no rank relays, so that every message for another node crosses the network on its ranks' own adapters.
inline RankTraffic sent_straight(RankTraffic traffic) {
  const MessageCounts& sent = traffic.sent;
  const MessageCounts& received = traffic.received;
  traffic.least = {.link = {sent.off_rank - sent.off_node, received.off_rank - received.off_node},
                   .network = {sent.off_node, received.off_node}};
  return traffic;
}

inline Cost dispatch_cost(const kernels::ExchangeShape& shape, const RankTraffic& traffic) {
  return exchange_cost(shape, traffic, dispatch_message_bytes(shape));
}

inline Cost combine_cost(const kernels::ExchangeShape& shape, const RankTraffic& traffic) {
  return exchange_cost(shape, traffic, combine_message_bytes(shape));
}

// Combine follows dispatch, so their costs add.
inline Cost round_trip_cost(const kernels::ExchangeShape& shape, const RankTraffic& traffic) {
  const Cost out = dispatch_cost(shape, traffic);
  const Cost back = combine_cost(shape, traffic);
  return {.hbm_bytes = out.hbm_bytes + back.hbm_bytes,
          .wire_bytes = out.wire_bytes + back.wire_bytes,
          .network_bytes = out.network_bytes + back.network_bytes,
          .either_bytes = out.either_bytes + back.either_bytes};
}

}  // namespace moebench
