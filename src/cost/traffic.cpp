#include "cost/traffic.hpp"

#include <algorithm>
#include <utility>

namespace moebench {

TrafficCounter::TrafficCounter(const std::vector<int>& node_of_rank) : nodes_(count_nodes(node_of_rank)) {
  for (const int node : node_of_rank) {
    ranks_.push_back({.node = node});
    ++nodes_[node].ranks;
  }
}

void TrafficCounter::add_token(int source) {
  source_ = source;
  ++token_;
  ranks_[source].traffic.tokens += 1;
}

void TrafficCounter::add_message(int target) {
  Rank& from = ranks_[source_];
  Rank& to = ranks_[target];
  const bool far = from.node != to.node;
  for (MessageCounts* counts : {&from.traffic.sent, &to.traffic.received}) {
    counts->all += 1;
    counts->off_rank += target != source_ ? 1 : 0;
    counts->off_node += far ? 1 : 0;
  }
  if (!far || std::exchange(to.last_token, token_) == token_) return;
  Node& node = nodes_[to.node];
  to.far_tokens += 1;
  if (std::exchange(node.last_token, token_) == token_) return;
  nodes_[from.node].crossings.sent += 1;
  node.crossings.received += 1;
}

std::vector<RankTraffic> TrafficCounter::traffic() const {
  std::vector<RankTraffic> all;
  all.reserve(ranks_.size());
  for (const Rank& rank : ranks_) {
    const Node& node = nodes_[rank.node];
    RankTraffic own = rank.traffic;
    own.least.network = {node.crossings.sent / node.ranks, node.crossings.received / node.ranks};
    own.least.link = {own.sent.off_rank - own.sent.off_node, own.received.off_rank - own.received.off_node};
    own.least.either = std::max(0.0, rank.far_tokens - own.least.network.received);
    all.push_back(own);
  }
  return all;
}

Cost wire_cost(const RowTraffic& traffic, double out_bytes, double back_bytes) {
  const auto fuller_direction = [&](const Flow& flow) {
    return std::max(flow.sent * out_bytes + flow.received * back_bytes,
                    flow.received * out_bytes + flow.sent * back_bytes);
  };
  const auto& [link, network, either] = traffic;
  const double network_bytes = fuller_direction(network);
  const double bound_bytes = fuller_direction(link) + network_bytes;  // each to its own port
  const double all_bytes = fuller_direction({link.sent + network.sent, link.received + network.received + either});
  const double either_bytes = either > 0 ? std::max(0.0, all_bytes - bound_bytes) : 0;
  return {.wire_bytes = bound_bytes + either_bytes, .network_bytes = network_bytes, .either_bytes = either_bytes};
}

}  // namespace moebench
