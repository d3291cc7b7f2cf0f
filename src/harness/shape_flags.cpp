#include "harness/shape_flags.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/same_work.hpp"
#include "support/text.hpp"

namespace moebench {

std::vector<Flag> shape_flags(const std::string& dtype_help, const std::vector<Flag>& own) {
  std::vector<Flag> flags = layer_flags();
  flags.push_back({"--tokens", "LIST", "Token counts, such as 1,128,8K", true});
  flags.push_back(
      {"--routing", "KIND|FILE", "uniform (default), balanced, zipf:S, hot-rank, or a file of real counts"});
  flags.push_back({"--dtype", "LIST", dtype_help, true});
  flags.insert(flags.end(), own.begin(), own.end());
  return flags;
}

bool has_shape(const Arguments& arguments) {
  return has_layer_flags(arguments) || arguments.has("--tokens");
}

std::vector<Layer> fallback_layers(const Arguments& arguments, std::vector<Layer> sweep) {
  if (has_layer_flags(arguments)) {
    sweep.resize(1);
    sweep.front().name.clear();
  }
  return sweep;
}

std::vector<std::int64_t> tokens_from(const Arguments& arguments, std::vector<std::int64_t> fallback,
                                      std::int64_t least) {
  return arguments.sizes("--tokens", least, kMaxTokens, std::move(fallback));
}

Routing routing_from(const Arguments& arguments) {
  return parse_routing(arguments.text("--routing").value_or("uniform"));
}

Flag shard_of_flag() {
  return {"--shard-of", "W", "One rank's share of a W-way job on this whole GPU, without the other ranks"};
}

std::optional<int> shard_of_from(const Request& request, int most) {
  const std::optional<std::int64_t> shards = request.arguments.size("--shard-of", 1, most);
  if (!shards) return std::nullopt;
  if (request.ranks() > 1) {
    throw InputError("--shard-of gives one rank's share on a whole GPU, so it needs one rank, not {}", request.ranks());
  }
  return static_cast<int>(*shards);
}

Fields layer_params(const Layer& layer, const Fields& rest) {
  Fields params;
  if (!layer.name.empty()) params.emplace_back("model", layer.name);
  params.insert(params.end(), rest.begin(), rest.end());
  return params;
}

void add_assumed(const Layer& layer, Fields& details) {
  if (!layer.assumed.empty()) details.emplace_back("assumed", join(layer.assumed, "; "));
}

Fields routing_details(const Routing& routing, const RoutingSummary& summary) {
  Fields details{{"routing", routing.name}};
  if (routing.kind == Routing::Kind::counts) {
    details.emplace_back("routing_checksum", checksum(fmt::format("{}", fmt::join(routing.counts, ","))));
  }
  details.insert(details.end(), {{"active_experts", summary.active_experts}, {"max_over_mean", summary.max_over_mean}});
  return details;
}

}  // namespace moebench
