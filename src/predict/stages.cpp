#include "predict/stages.hpp"

#include <algorithm>
#include <utility>

#include "cost/layer.hpp"
#include "cost/reduction.hpp"
#include "model/folding.hpp"

namespace moebench::predict {
namespace {

class LayerCounter {
 public:
  LayerCounter(const Layer& layer, Layout layout, ExchangeChoice exchange, const std::vector<std::int32_t>& ids,
               std::int64_t slots, const Fabric& fabric)
      : layer_(layer), layout_(layout), exchange_(exchange), ids_(&ids), fabric_(&fabric) {
    layer_.experts = slots;
    const std::vector<RankLoad> groups = count_loads(layer_, Parallel::ep, ids, std::vector<int>(layout.ep));
    layer_.experts = layer.experts;
    for (int rank = 0; rank < layout.ranks(); ++rank) {
      ranks_.push_back(groups[rank / layout.tp].work);
      ranks_.back().columns = static_cast<double>(columns_of(layer, rank));
      if (!has_stage(layer, Stage::shared)) continue;
      ranks_.back().shared_columns = static_cast<double>(columns_of(shared_as_layer(layer), rank));
    }
    shape_ = {.mode = exchange.low_latency ? kernels::ExchangeMode::low_latency : kernels::ExchangeMode::throughput,
              .fp8 = exchange.fp8,
              .hidden = static_cast<int>(layer.hidden),
              .experts = static_cast<int>(slots),
              .top_k = static_cast<int>(layer.top_k),
              .ranks = layout.ep};
  }

  LayerWork count() && {
    for (Work own : ranks_) {
      // Only a rank's own tokens must be read from its HBM and written there; the others' arrive and leave by wire.
      if (layout_.ep > 1) own.rows = own.routed_tokens / layout_.tp;
      work_.whole.push_back(layer_cost(layer_, own));
    }
    add_stage("route", Stage::route);
    add_stage("router", Stage::router);
    add_stage("down", Stage::down);
    if (layout_.ep > 1) {
      traffic_ = count_traffic(shape_, *ids_, layout_, fabric_->domain());
      add_exchange("dispatch", ExchangeStep::dispatch);
      add_exchange_to_whole();
    }
    // Low-latency dispatch delivers rows by expert, and its combine applies the weights.
    if (!by_expert()) add_stage("sort", Stage::sort);
    add_stage("gemm1", Stage::gemm1);
    add_stage("gemm2", Stage::gemm2);
    if (!by_expert()) add_stage("sum", Stage::sum);
    if (folded_experts() == 0) add_stage("shared", Stage::shared);
    // Only a projection without a norm can take a rank's partial sums.
    const bool projects_last = layout_.ep > 1 || layer_.latent.norm;
    if (!projects_last) add_stage("up", Stage::up);
    if (layout_.tp > 1) add_allreduce();
    if (layout_.ep > 1) add_exchange("combine", ExchangeStep::combine);
    if (projects_last) add_stage("up", Stage::up);
    add_memory();
    return std::move(work_);
  }

 private:
  bool by_expert() const { return layout_.ep > 1 && exchange_.low_latency; }
  // Only where a rank has all tokens.
  int folded_experts() const {
    return layout_.ep == 1 && has_stage(layer_, Stage::shared) ? foldable_experts(layer_) : 0;
  }
  std::int64_t columns_of(const Layer& layer, int rank) const {
    return share_of(layer, Parallel::tp, rank % layout_.tp, layout_.tp).columns;
  }

  void add_stage(const char* name, Stage stage) {
    if (!has_stage(layer_, stage)) return;
    work_.stages.push_back({name});
    const int folded = folded_experts();
    for (Work own : ranks_) {
      own.pairs += folded * own.routed_tokens;
      own.active_experts += folded;
      work_.stages.back().ranks.push_back(stage_cost(layer_, stage, own));
    }
  }

  void add_exchange(const std::string& name, ExchangeStep step) {
    StageWork stage{name};
    Transfer transfer{fabric_->exchange_us(step, shape_, traffic_), exchange_.low_latency ? "ll-" + name : name,
                      fabric_->placement().nodes() > 1};
    for (const Traffic& own : traffic_) {
      stage.ranks.push_back(exchange_cost(shape_, own.counted, message_bytes(step, shape_)));
      transfer.ranks.push_back(exchange_cost(shape_, sent_straight(own.counted), message_bytes(step, shape_)));
    }
    stage.transfer = std::move(transfer);
    work_.stages.push_back(std::move(stage));
  }

  void add_exchange_to_whole() {
    const bool as_fused_moe = !exchange_.low_latency && !exchange_.fp8;
    const double out = as_fused_moe ? static_cast<double>(layer_.quant.activation_row_bytes(layer_.hidden))
                                    : dispatch_message_bytes(shape_);
    const double back = combine_message_bytes(shape_);
    for (std::size_t rank = 0; rank < traffic_.size(); ++rank) {
      const Cost both = wire_cost(traffic_[rank].counted.least, out, back);
      work_.whole[rank].wire_bytes = both.wire_bytes;
      work_.whole[rank].network_bytes = both.network_bytes;
      work_.whole[rank].either_bytes = both.either_bytes;
    }
  }

  // A mixture's group reduces the rows that reached it, and the shared experts' output for its own tokens.
  double reduced_elements(const Work& own) const {
    if (layout_.ep == 1) return own.rows * static_cast<double>(allreduce_columns(layer_));
    const double shared_rows = has_stage(layer_, Stage::shared) ? own.routed_tokens : 0;
    return (by_expert() ? own.pairs : own.rows) * static_cast<double>(layer_.hidden) +
           shared_rows * static_cast<double>(layer_.model_hidden());
  }

  // In a mixture it is in two halves: a group gathers the rows that its ranks received, and scatters their sums.
  void add_allreduce() {
    const int domains = ceil_div(layout_.tp, fabric_->domain());
    StageWork stage{"allreduce"};
    Transfer transfer{0, "allreduce", domains > 1};
    for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
      const double bytes = 2 * reduced_elements(ranks_[rank]);
      const Cost least = fabric_->least_allreduce(bytes, layout_.tp);
      stage.ranks.push_back(least);
      work_.whole[rank].wire_bytes += least.wire_bytes;
      work_.whole[rank].network_bytes += least.network_bytes;
      transfer.ranks.push_back(reduction_cost(Reduction::allreduce, bytes, layout_.tp, domains));
      transfer.likely_us =
          std::max(transfer.likely_us, layout_.ep > 1 ? fabric_->gather_and_scatter_us(bytes, layout_.tp)
                                                      : fabric_->allreduce_us(bytes, layout_.tp));
    }
    stage.transfer = std::move(transfer);
    work_.stages.push_back(std::move(stage));
  }

  // Activations are the logits, the rows in and out, each pair's rows after either GEMM, and a block's own rows.
  void add_memory() {
    Work held = ranks_.front();
    held.routed_tokens = 1;
    held.active_experts = static_cast<double>(ceil_div(shape_.experts, layout_.ep));
    work_.weight_bytes = weight_bytes(layer_, held);
    const auto hidden = static_cast<double>(layer_.hidden);
    const auto outer_columns = static_cast<double>(has_stage(layer_, Stage::down) ? layer_.model_hidden() : 0);
    for (const Work& own : ranks_) {
      const double rows = own.routed_tokens + (layout_.ep > 1 ? own.rows / 2 : 0);  // received: one buffer
      const double bytes = 4 * own.routed_tokens * static_cast<double>(layer_.experts) + 4 * rows * hidden +
                           2 * own.pairs * (own.columns + hidden) +
                           own.routed_tokens * (4 * outer_columns + 2 * own.shared_columns);
      work_.activation_bytes = std::max(work_.activation_bytes, bytes);
    }
  }

  Layer layer_;
  Layout layout_;
  ExchangeChoice exchange_;
  const std::vector<std::int32_t>* ids_;
  const Fabric* fabric_;
  kernels::ExchangeShape shape_;  // between the groups, with a slot for an expert
  std::vector<Work> ranks_;
  std::vector<Traffic> traffic_;
  LayerWork work_;
};

}  // namespace

LayerWork layer_work(const Layer& layer, Layout layout, ExchangeChoice exchange, const std::vector<std::int32_t>& ids,
                     std::int64_t slots, const Fabric& fabric) {
  return LayerCounter(layer, layout, exchange, ids, slots, fabric).count();
}

}  // namespace moebench::predict
