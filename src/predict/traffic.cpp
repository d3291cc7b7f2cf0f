#include "predict/traffic.hpp"

#include <algorithm>
#include <utility>

#include "kernels/common/arithmetic.hpp"

namespace moebench::predict {
namespace {

// Follows each message along the way that a good library sends it.
class RouteCounter {
 public:
  RouteCounter(int ranks, int domain, bool relays)
      : ranks_(ranks),
        domain_(domain),
        relays_(relays),
        last_token_(ceil_div(ranks, domain), -1),
        counter_(Placement::regular(ranks, domain).node) {}

  void add_token(int source) { counter_.add_token(source); }

  void add_message(int token, int source, int target) {
    counter_.add_message(target);
    int last_hop = source;
    if (source / domain_ != target / domain_) {
      last_hop = relays_ ? first_of(target) + source % domain_ % size_of(target) : target;
      const bool is_first = std::exchange(last_token_[target / domain_], token) != token;
      if (is_first || !relays_) {
        ranks_[source].network.sent += 1;
        ranks_[last_hop].network.received += 1;
      }
    }
    if (last_hop == target) return;
    ranks_[last_hop].link.sent += 1;
    ranks_[target].link.received += 1;
  }

  std::vector<Traffic> finish() && {
    const std::vector<RankTraffic> counted = counter_.traffic();
    for (std::size_t rank = 0; rank < ranks_.size(); ++rank) ranks_[rank].counted = counted[rank];
    return std::move(ranks_);
  }

 private:
  // Of the rank's domain; the last may be short.
  int first_of(int rank) const { return rank - rank % domain_; }
  int size_of(int rank) const { return std::min(domain_, static_cast<int>(ranks_.size()) - first_of(rank)); }

  std::vector<Traffic> ranks_;
  int domain_;
  bool relays_;
  std::vector<int> last_token_;  // that went to each domain
  TrafficCounter counter_;
};

}  // namespace

double message_bytes(ExchangeStep step, const kernels::ExchangeShape& shape) {
  return step == ExchangeStep::dispatch ? dispatch_message_bytes(shape) : combine_message_bytes(shape);
}

// A token sends one message to each bin that it names: an expert in low-latency mode, and else a group.
std::vector<Traffic> count_traffic(const kernels::ExchangeShape& shape, const std::vector<std::int32_t>& ids,
                                   Layout layout, int domain) {
  const EvenSplit<int> tokens{static_cast<int>(ids.size()) / shape.top_k, layout.ep};
  RouteCounter counter(layout.ranks(), domain, !shape.low_latency());
  std::vector<int> last_token(shape.bins(), -1);
  for (int token = 0; token < tokens.total; ++token) {
    const int place = token % layout.tp;
    const int source = tokens.owner(token) * layout.tp + place;
    counter.add_token(source);
    for (int choice = 0; choice < shape.top_k; ++choice) {
      const int bin = shape.bin_of(ids[std::int64_t{token} * shape.top_k + choice]);
      if (std::exchange(last_token[bin], token) == token) continue;
      counter.add_message(token, source, shape.bin_split().owner(bin) * layout.tp + place);
    }
  }
  return std::move(counter).finish();
}

}  // namespace moebench::predict
