#include "benchmarks/dispatch_combine/workload.hpp"

#include <algorithm>
#include <utility>

#include "support/random.hpp"

namespace moebench::dispatch_combine {

ExchangeWorkload::DrawIds ids_by_routing(const Routing& routing, const ExchangeShape& shape) {
  return [routing, shape](int /*rank*/, int tokens, std::uint64_t seed) {
    if (tokens == 0) return std::vector<std::int32_t>{};
    return draw_expert_ids(routing, {tokens, shape.experts, shape.top_k, shape.ranks}, seed);
  };
}

Deliveries::Deliveries(const ExchangeWorkload& workload, std::uint64_t routing_seed)
    : shape_(workload.shape), positions_(shape_.ranks), bins_(shape_.bins()) {
  for (int rank = 0; rank < shape_.ranks; ++rank) {
    ids_.push_back(workload.draw_ids(rank, workload.tokens[rank], random_bits(routing_seed, rank)));
    positions_[rank].assign(ids_[rank].size(), -1);
    for (std::size_t pair = 0; pair < ids_[rank].size(); ++pair) {
      if (ids_[rank][pair] < 0) continue;
      std::vector<Sender>& bin = bins_[shape_.bin_of(ids_[rank][pair])];
      const int token = static_cast<int>(pair / shape_.top_k);
      if (bin.empty() || bin.back().rank != rank || bin.back().token != token) bin.push_back({rank, token});
      positions_[rank][pair] = static_cast<int>(bin.size()) - 1;
    }
  }
}

std::int64_t Deliveries::fullest_bin() const {
  std::size_t most = 0;
  for (const std::vector<Sender>& bin : bins_) most = std::max(most, bin.size());
  return static_cast<std::int64_t>(most);
}

std::vector<RankTraffic> Deliveries::traffic(const std::vector<int>& node_of_rank) const {
  TrafficCounter counter(node_of_rank);
  std::vector<std::int64_t> last_token(shape_.bins(), -1);
  std::int64_t token = -1;
  for (int rank = 0; rank < shape_.ranks; ++rank) {
    for (std::size_t pair = 0; pair < ids_[rank].size(); ++pair) {
      if (pair % shape_.top_k == 0) {
        counter.add_token(rank);
        ++token;
      }
      if (ids_[rank][pair] < 0) continue;
      const int bin = shape_.bin_of(ids_[rank][pair]);
      if (std::exchange(last_token[bin], token) != token) counter.add_message(shape_.bin_split().owner(bin));
    }
  }
  return counter.traffic();
}

RoutingSummary Deliveries::summary() const {
  std::vector<std::int32_t> all;
  for (const std::vector<std::int32_t>& ids : ids_) all.insert(all.end(), ids.begin(), ids.end());
  return summarize_routing(all, shape_.experts);
}

}  // namespace moebench::dispatch_combine
