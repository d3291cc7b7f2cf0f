#include "benchmarks/dispatch_combine/cases.hpp"

#include <algorithm>

#include "benchmarks/dispatch_combine/plugin_port.hpp"
#include "benchmarks/dispatch_combine/problem.hpp"
#include "benchmarks/dispatch_combine/variants.hpp"
#include "results/other_limits.hpp"

namespace moebench::dispatch_combine {
namespace {

Cost op_cost(const ExchangeShape& shape, RankTraffic traffic, ExchangeOp op, ExchangePhase phase) {
  if (op == ExchangeOp::round_trip) return round_trip_cost(shape, traffic);
  if (op == ExchangeOp::dispatch) return phase == ExchangePhase::receive ? Cost{} : dispatch_cost(shape, traffic);
  if (phase == ExchangePhase::send) {  // only rows of other ranks move
    traffic.tokens = 0;
    traffic.received.all = traffic.received.off_rank;
  } else if (phase == ExchangePhase::receive) {  // this rank's own messages have come back
    traffic = {traffic.tokens, {}, {traffic.sent.all}};
  }
  return combine_cost(shape, traffic);
}

// As the wire bytes, but with the rows that stay on their rank.
double logical_bytes_of(const ExchangeShape& shape, const RankTraffic& traffic, ExchangeOp op) {
  const double out = op == ExchangeOp::combine ? 0 : dispatch_message_bytes(shape);
  const double back = op == ExchangeOp::dispatch ? 0 : combine_message_bytes(shape);
  return std::max(traffic.sent.all, traffic.received.all) * (out + back);
}

// Each rank's own bytes over its own time.
void add_rates(Record& record, const std::string& kind, const std::vector<double>& rank_bytes) {
  constexpr double kBytesPerUsPerGbps = 1e3;
  std::vector<double> rates(rank_bytes.size());
  for (std::size_t rank = 0; rank < std::min(rates.size(), record.rank_time_us.size()); ++rank) {
    if (record.rank_time_us[rank] > 0) rates[rank] = rank_bytes[rank] / record.rank_time_us[rank] / kBytesPerUsPerGbps;
  }
  record.details.emplace_back("rank_" + kind + "_gbps", std::move(rates));
}

void size_memory(Case& made, const Request& request, const ExchangeWorkload& workload, ExchangeOp op,
                 std::int64_t answer_rows) {
  const ExchangeShape& shape = workload.shape;
  const double row_bytes = 2.0 * shape.hidden;
  const double tokens = *std::max_element(workload.tokens.begin(), workload.tokens.end());
  made.fixed_bytes = exchange_memory_bytes(shape, exchange_peers(request));
  made.set_bytes = tokens * (row_bytes + 8.0 * shape.top_k);
  if (op == ExchangeOp::dispatch) return;
  (op == ExchangeOp::combine ? made.fixed_bytes : made.set_bytes) += tokens * row_bytes;
  made.set_bytes += 2 * static_cast<double>(shape.rank_bins() * answer_rows) * row_bytes;  // ordinary and zero-copy
}

}  // namespace

const std::vector<std::string>& exchange_op_names() {
  static const std::vector<std::string> names{"dispatch", "combine", "round_trip"};
  return names;
}

Case make_exchange_case(const Request& request, const ExchangeWorkload& workload, const Deliveries& deliveries,
                        ExchangeOp op, ExchangePhase phase) {
  Case made;
  made.op = exchange_op_names()[static_cast<int>(op)];
  std::vector<double> logical;
  std::vector<double> wire;
  std::vector<Cost> straight;
  for (const RankTraffic& traffic : deliveries.traffic(request.node_of_rank)) {
    made.costs.push_back(op_cost(workload.shape, traffic, op, phase));
    straight.push_back(op_cost(workload.shape, sent_straight(traffic), op, phase));
    logical.push_back(logical_bytes_of(workload.shape, traffic, op));
    wire.push_back(made.costs.back().wire_bytes);
  }
  if (phase != ExchangePhase::receive) {
    made.logical_bytes = *std::max_element(logical.begin(), logical.end());
    made.annotate = [logical, wire, straight](std::vector<Record>& records, const Hardware& hardware,
                                              const Placement& placement) {
      const double straight_us = placement.nodes() > 1 ? speed_of_light(straight, hardware, placement).us : 0;
      for (Record& record : records) {
        if (record.status != Status::ok) continue;
        add_rates(record, "logical", logical);
        add_rates(record, "wire", wire);
        if (straight_us > 0) record.details.emplace_back(kSolStraight, straight_us);
      }
    };
  }

  const std::int64_t answer_rows = answer_rows_for(workload, deliveries.fullest_bin());
  size_memory(made, request, workload, op, answer_rows);
  made.make_problem = [workload, op, phase, answer_rows](Device& device, int sets) {
    if (phase != ExchangePhase::whole) sets = 1;  // a sample is one call, after the cache was emptied
    return std::make_unique<ExchangeProblem>(device, workload, op, answer_rows, sets);
  };
  if (phase == ExchangePhase::whole) made.port = plugin_port(workload.shape, op, answer_rows);
  made.variants = exchange_variants(request, workload.shape, op, phase);
  return made;
}

}  // namespace moebench::dispatch_combine
