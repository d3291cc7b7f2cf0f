// The messages of a dispatch, counted for each rank. Combine sends as many back.
#pragma once

#include <cstdint>
#include <vector>

#include "roofline/cost.hpp"

namespace moebench {

// Messages in each direction. They may be expected values.
struct Flow {
  double sent = 0;
  double received = 0;
};

// Of one rank in one direction, if each went straight from its token's rank to its expert's.
struct MessageCounts {
  double all = 0;
  double off_rank = 0;
  double off_node = 0;  // part of off_rank
};

// The messages that a rank's ports must carry although ranks may relay. A token crosses the network once for each other
// node that it goes to, and that node adds up its answers before they go back.
struct RowTraffic {
  Flow link;          // within its node
  Flow network;       // its even share of the tokens that leave or enter its node, since any adapter may carry one
  double either = 0;  // the tokens that it needs from other nodes beyond that share; a relay or its adapter brings them
};

struct RankTraffic {
  double tokens = 0;
  MessageCounts sent;
  MessageCounts received;
  RowTraffic least;
};

class TrafficCounter {
 public:
  // Nodes are numbered from 0, and their ranks need not be consecutive.
  explicit TrafficCounter(const std::vector<int>& node_of_rank);

  void add_token(int source);
  // Of the token that was added last. In low-latency mode a token may have several for one rank.
  void add_message(int target);

  std::vector<RankTraffic> traffic() const;

 private:
  struct Rank {
    int node = 0;
    RankTraffic traffic;
    double far_tokens = 0;  // that it needs from other nodes
    std::int64_t last_token = -1;
  };
  struct Node {
    int ranks = 0;
    Flow crossings;
    std::int64_t last_token = -1;
  };

  std::vector<Rank> ranks_;
  std::vector<Node> nodes_;
  std::int64_t token_ = -1;
  int source_ = 0;
};

// The wire and network bytes of dispatch and combine together, with messages of `out_bytes` and `back_bytes`. They may
// overlap: each direction of a port carries one count in dispatch and the other in combine. With one size 0, it is the
// other operator alone.
Cost wire_cost(const RowTraffic& traffic, double out_bytes, double back_bytes);

}  // namespace moebench
