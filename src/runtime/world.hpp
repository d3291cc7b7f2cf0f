// All ranks of the job, and how they group into nodes.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/communicator.hpp"
#include "runtime/domain.hpp"

namespace moebench {

class World {
 public:
  // Collective over the ranks of a host. Names the NVLink fabric of this rank's GPU; "" without one.
  using FindFabric = std::function<std::string(const Communicator& host)>;

  // `ranks_per_node` treats each so many consecutive ranks of a host as a node. With 0 the nodes are those of
  // domain_leaders, or the hosts if `find_fabric` is empty or the peer memory is ipc.
  explicit World(int ranks_per_node = 0, PeerMemory peer_memory = PeerMemory::automatic,
                 const FindFabric& find_fabric = {});

  int rank() const { return all_.rank(); }
  int size() const { return all_.size(); }
  int nodes() const { return nodes_; }
  // The node of each rank, numbered from 0.
  const std::vector<int>& node_of_rank() const { return node_of_rank_; }
  // Whether all nodes are equally large and hold consecutive ranks: rank = node x node().size() + node().rank().
  bool regular() const { return regular_; }
  bool node_spans_hosts() const { return node_spans_hosts_; }  // whether any does
  PeerMemory peer_memory() const { return peer_memory_; }      // as it was asked for

  const Communicator& all() const { return all_; }
  const Communicator& host() const { return host_; }  // the ranks on this real machine
  const Communicator& node() const { return node_; }
  const Communicator& rail() const { return rail_; }  // from each node, the rank with this rank's place in it

 private:
  Communicator all_;
  Communicator host_;
  std::vector<int> node_of_rank_;
  Communicator node_;
  Communicator rail_;
  int nodes_ = 1;
  bool regular_ = true;
  bool node_spans_hosts_ = false;
  PeerMemory peer_memory_;
};

}  // namespace moebench
