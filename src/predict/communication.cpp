// The constants here and the defaults of Hardware were fitted together, by least squares on the logarithm of the time,
// to every second row of a table of times that the authors of ai-dynamo/aiconfigurator measured on H100 nodes.
#include "predict/communication.hpp"

#include <algorithm>
#include <cmath>

#include "cost/reduction.hpp"
#include "kernels/common/arithmetic.hpp"

namespace moebench::predict {
namespace {

constexpr double kLatencyPerPeer = 0.09;  // of the link's, for each peer after the first
constexpr double kTwoShotMeetings = 3.3;
constexpr double kSwitchLatencies = 40;        // to fill the pipeline of a reduction in the switch
constexpr double kSwitchEfficiency = 0.96;     // of the link's
constexpr double kMessageOverheadBytes = 330;  // what a message's flag and address cost a link
constexpr double kRelayContention = 0.36;      // relayed bytes take this much longer for each doubling of two domains

// An exchange is two kernels: one counts or sends, and the other moves or receives.
constexpr double kExchangeLaunches = 2;
constexpr double kLowLatencyRounds = 8.5;  // link latencies

struct ExchangeProtocol {
  double link_latencies;
  double network_latencies;
  double link_efficiency;  // of the profile's, as is the next
  double network_efficiency;
};

ExchangeProtocol protocol_of(ExchangeStep step, bool low_latency) {
  const bool dispatch = step == ExchangeStep::dispatch;
  if (low_latency)
    return dispatch ? ExchangeProtocol{kLowLatencyRounds, 1, 1, 1} : ExchangeProtocol{kLowLatencyRounds, 1, 0.89, 1};
  return dispatch ? ExchangeProtocol{29, 7.7, 1, 0.85} : ExchangeProtocol{34, 19.6, 1, 0.77};
}

}  // namespace

int default_domain(const Hardware& hardware) {
  return std::max(hardware.nvlink_gbps > 0 ? hardware.nvlink_domain : 0, hardware.gpus_per_node);
}

Fabric::Fabric(Hardware hardware, int ranks, int domain)
    : hardware_(std::move(hardware)), domain_(std::min(domain, ranks)), placement_(Placement::regular(ranks, domain)) {
  placement_.nvlink = hardware_.nvlink_gbps > 0;
}

int Fabric::domains_of(int group) const {
  return ceil_div(group, domain_);
}

double Fabric::meeting_us(int peers) const {
  return peers < 2 ? 0 : hardware_.link_latency_us * (1 + kLatencyPerPeer * (peers - 2));
}

double Fabric::link_us(double bytes, int peers) const {
  if (bytes == 0) return 0;
  // Bridges join only some of a node's GPUs, and the slowest pair sets the time.
  const bool bridged =
      hardware_.nvlink_domain > 0 && hardware_.nvlink_domain < std::min(peers, hardware_.gpus_per_node);
  const double gbps = placement_.nvlink && !bridged ? nvlink_gbps_among(peers, hardware_) : hardware_.pcie_gbps;
  return bytes / (1e3 * gbps * hardware_.link_efficiency);
}

double Fabric::network_us(double bytes) const {
  return bytes == 0 ? 0 : bytes / (1e3 * hardware_.network_gbps * hardware_.network_efficiency);
}

double Fabric::network_latency_us(int domains) const {
  return domains < 2 ? 0 : hardware_.network_latency_us * (1 + std::log2(domains));
}

double Fabric::allreduce_us(double bytes, int group) const {
  const int peers = std::min(group, domain_);
  const int domains = domains_of(group);
  // Between domains each rank reduces only its slice of its domain's sum.
  const double across = network_us(bytes / peers * bus_factor(Reduction::allreduce, domains));
  const double ring = link_us(bytes * bus_factor(Reduction::allreduce, peers), peers);
  double best = kTwoShotMeetings * meeting_us(peers) + ring + across;
  if (domains == 1) best = std::min(best, meeting_us(peers) + link_us(bytes * (peers - 1), peers));

  const bool in_switch = hardware_.switch_reduces && placement_.nvlink && peers > 1;
  const double piped = in_switch ? std::min(ring, link_us(bytes + bytes / peers, peers) / kSwitchEfficiency) : ring;
  best = std::min(best, kSwitchLatencies * hardware_.link_latency_us + std::max(piped, across));
  // No published time covers this: crossing is taken to cost a low-latency exchange, and the way back its network part.
  const double crossing =
      domains == 1 ? 0 : kLowLatencyRounds * hardware_.link_latency_us + 2 * network_latency_us(domains);
  return hardware_.launch_us + crossing + best;
}

double Fabric::gather_and_scatter_us(double bytes, int group) const {
  return 2 * (hardware_.launch_us + meeting_us(group)) +
         link_us(bytes * bus_factor(Reduction::allreduce, group), group);
}

Cost Fabric::least_allreduce(double bytes, int group) const {
  const Cost cost = reduction_cost(Reduction::allreduce, bytes, group, domains_of(group));
  return hardware_.switch_reduces && placement_.nvlink && domain_ > 1 ? allreduce_in_switch(cost, bytes) : cost;
}

double Fabric::exchange_us(ExchangeStep step, const kernels::ExchangeShape& shape,
                           const std::vector<Traffic>& ranks) const {
  const ExchangeProtocol protocol = protocol_of(step, shape.low_latency());
  const int domains = placement_.nodes();
  const double bytes = message_bytes(step, shape);
  double link_messages = 0;
  double network_messages = 0;
  for (const Traffic& rank : ranks) {
    link_messages = std::max({link_messages, rank.link.sent, rank.link.received});
    network_messages = std::max({network_messages, rank.network.sent, rank.network.received});
  }
  const double contention = shape.low_latency() || domains < 2 ? 1 : 1 + kRelayContention * std::log2(domains / 2.0);
  return kExchangeLaunches * hardware_.launch_us + protocol.link_latencies * hardware_.link_latency_us +
         protocol.network_latencies * network_latency_us(domains) +
         std::max(link_us(link_messages * (bytes + kMessageOverheadBytes), domain_) / protocol.link_efficiency,
                  network_us(network_messages * bytes) * contention / protocol.network_efficiency);
}

}  // namespace moebench::predict
