// Our ways to exchange rows on GPUs, and the NCCL baselines.
#include "benchmarks/dispatch_combine/variants.hpp"

namespace moebench::dispatch_combine {
namespace {

std::vector<ExchangeWay> our_ways(const Request& request, const ExchangeShape& shape, ExchangeOp op, bool whole) {
  const bool combines = op != ExchangeOp::dispatch;
  if (exchange_peers(request) < request.ranks()) {
    std::vector<ExchangeWay> ways{{.name = "hierarchical"}};
    if (combines && whole) ways.push_back({.name = "hierarchical-zero-copy", .zero_copy = true});
    if (shape.low_latency()) ways.push_back({.name = "hierarchical-padded", .padded = true});
    return ways;
  }
  std::vector<ExchangeWay> ways{{.name = "push"}};
  if (combines && whole) ways.push_back({.name = "zero-copy", .zero_copy = true});
  // A combine that pushes is two launches as it is.
  if (op == ExchangeOp::dispatch && whole) ways.push_back({.name = "push-split", .split = true});
  return ways;
}

}  // namespace

std::vector<ExchangeWay> gpu_ways(const Request& request, const ExchangeShape& shape, ExchangeOp op, bool whole) {
  std::vector<ExchangeWay> ways = our_ways(request, shape, op, whole);
  if (whole) ways.push_back({.name = "nccl", .peer_memory = false});
  if (whole && shape.low_latency() && request.ranks() > 1) {
    ways.push_back({.name = "nccl-padded", .peer_memory = false, .padded = true});
  }
  return ways;
}

}  // namespace moebench::dispatch_combine
