#include "runtime/world.hpp"

#include <algorithm>

#include "kernels/common/peers.hpp"
#include "roofline/cost.hpp"
#include "runtime/watchdog.hpp"
#include "support/error.hpp"

namespace moebench {
namespace {

// The lowest rank on this machine.
int host_leader(const Communicator& all) {
  const Waiting waiting("MPI_Comm_split_type");
  MPI_Comm host = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(all.handle(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host), "MPI_Comm_split_type");
  int leader = all.rank();
  check_mpi(MPI_Bcast(&leader, 1, MPI_INT, 0, host), "MPI_Bcast");
  MPI_Comm_free(&host);
  return leader;
}

std::vector<int> number_nodes(const Communicator& all, const Communicator& host, int ranks_per_node,
                              const World::FindFabric& find_fabric) {
  if (all.any(ranks_per_node > 0 && host.size() % ranks_per_node != 0)) {
    throw InputError("--ranks-per-node {} does not divide the {} ranks on a host", ranks_per_node, host.size());
  }
  const int first_in_node = ranks_per_node > 0 ? host.rank() / ranks_per_node * ranks_per_node : 0;
  std::vector<int> leaders = all.all_gather(host.all_gather(all.rank())[first_in_node]);
  if (ranks_per_node == 0 && host.size() < all.size() && find_fabric) {
    leaders = domain_leaders(leaders, all.all_gather(find_fabric(host)), kernels::kMaxDomainPeers);
  }
  std::vector<int> nodes(all.size());
  int count = 0;
  for (int rank = 0; rank < all.size(); ++rank) nodes[rank] = leaders[rank] == rank ? count++ : nodes[leaders[rank]];
  return nodes;
}

}  // namespace

World::World(int ranks_per_node, PeerMemory peer_memory, const FindFabric& find_fabric)
    : all_(MPI_COMM_WORLD, 0),
      host_(all_.handle(), host_leader(all_)),
      node_of_rank_(
          number_nodes(all_, host_, ranks_per_node, peer_memory == PeerMemory::ipc ? FindFabric() : find_fabric)),
      node_(all_.handle(), node_of_rank_[all_.rank()]),
      rail_(all_.handle(), node_.rank()),
      nodes_(count_nodes(node_of_rank_)),
      regular_(!all_.any(node_.size() * nodes_ != size() || node_of_rank_[rank()] != rank() / node_.size())),
      node_spans_hosts_(all_.any(node_.size() > host_.size())),
      peer_memory_(peer_memory) {}

}  // namespace moebench
