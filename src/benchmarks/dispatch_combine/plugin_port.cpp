#include "benchmarks/dispatch_combine/plugin_port.hpp"

#include <algorithm>
#include <utility>

#include "benchmarks/dispatch_combine/problem.hpp"
#include "plugin/port.hpp"

namespace moebench::dispatch_combine {
namespace {

using Sender = Deliveries::Sender;

// What a plug-in's dispatch has left on this rank. As with ours, all calls write the same arrays.
class PluginBins {
 public:
  PluginBins(const ExchangeProblem& problem, PluginData& data)
      : problem_(&problem),
        shape_(problem.shape()),
        rank_(data.device.world().rank()),
        bins_(shape_.bin_split().count(rank_)),
        room_(problem.answer_rows()) {
    const auto add = [&](const char* name, DType type, std::int64_t columns) {
      return data.add_output(name, Tensor(data.device, type, bins_ * room_, columns), {bins_, room_, columns});
    };
    rows_ = add("received", shape_.fp8 ? DType::fp8 : shape_.type, shape_.hidden);
    if (shape_.fp8) scales_ = add("received_scales", DType::fp32, shape_.scales());
    origins_ = add("origins", DType::int32, 2);
    counts_ = data.add_output("counts", Tensor(data.device, DType::int32, 1, bins_), {bins_});
    if (!shape_.low_latency()) {
      ids_ = add("received_ids", DType::int32, shape_.top_k);
      weights_ = add("received_weights", DType::fp32, shape_.top_k);
    }
    if (problem.op() == ExchangeOp::dispatch) return;
    answers_ = data.add("answers", Tensor(data.device, shape_.type, bins_ * room_, shape_.hidden, data.sets),
                        {bins_, room_, shape_.hidden});
    answers_.zero();
  }

  Verdict check() const {
    std::vector<Place> places;
    Verdict verdict = find_places(places);
    if (!verdict.ok() || places.empty()) return verdict;
    RowSums expected;
    for (int rank = 0; rank < shape_.ranks; ++rank) expected.add_source(problem_->oracle().x(rank));
    for (const Place& place : places) {
      expected.copy(place.row, place.sender.rank, std::int64_t{place.sender.token} * shape_.hidden);
      if (place.row % room_ == 0) expected.mark_edge();
    }
    if (shape_.fp8) expected.quantization = {scales_.data<float>(), kernels::kScaleChannels, kernels::kLeastMagnitude};
    verdict = check_rows(problem_->device(), "received", rows_.matrix(), expected);
    return shape_.low_latency() ? verdict : verdict &= check_choices(places);
  }

  // Each row gets the answer that it would get in our order. A dispatch that was wrong leaves none.
  void answer() {
    std::vector<Place> places;
    untimed_verdict_ = check();
    if (untimed_verdict_.ok()) find_places(places);
    answers_.poison();
    for (const Place& place : places) {
      problem_->device().fill(answers_.data<std::uint16_t>() + place.row * shape_.hidden,
                              problem_->oracle().noise(rank_), shape_.hidden, place.our_row * shape_.hidden);
    }
    answers_.replicate();
    if (problem_->op() != ExchangeOp::round_trip) return;
    for (Tensor* output : {&rows_, &scales_, &origins_, &counts_, &ids_, &weights_}) output->poison();
  }

  const Verdict& untimed_verdict() const { return untimed_verdict_; }

 private:
  struct Place {
    std::int64_t row;      // in the plug-in's arrays
    std::int64_t our_row;  // among the rows that our dispatch receives
    Sender sender;
  };

  Verdict find_places(std::vector<Place>& places) const {
    const auto counts = counts_.download<std::int32_t>();
    const auto origins = origins_.download<Sender>();
    const auto key = [](const Sender& sender) { return std::pair(sender.rank, sender.token); };
    for (std::int64_t bin = 0; bin < bins_; ++bin) {
      const std::vector<Sender>& senders = problem_->oracle().own_bin(static_cast<int>(bin));
      if (counts[bin] != std::ssize(senders)) {
        return Verdict::wrong(fmt::format("counts[{}] is {}, expected {}", bin, counts[bin], senders.size()));
      }
      std::vector<bool> seen(senders.size());
      for (std::int64_t i = 0; i < counts[bin]; ++i) {
        const Sender& claimed = origins[bin * room_ + i];
        const std::int64_t position = std::ranges::lower_bound(senders, key(claimed), {}, key) - senders.begin();
        const bool sent = position < counts[bin] && key(senders[position]) == key(claimed);
        if (!sent || seen[position]) {
          return Verdict::wrong(fmt::format("origins[{}, {}] names token {} of rank {}, which {}", bin, i,
                                            claimed.token, claimed.rank,
                                            sent ? "is in that bin already" : "did not choose that bin"));
        }
        seen[position] = true;
        places.push_back({bin * room_ + i, bin * shape_.bin_rows() + position, claimed});
      }
    }
    return {};
  }

  // The weight beside an id of -1 is free.
  Verdict check_choices(const std::vector<Place>& places) const {
    const auto ids = ids_.download<std::int32_t>();
    const auto weights = weights_.download<float>();
    const ExchangeOracle& oracle = problem_->oracle();
    for (const Place& place : places) {
      for (int choice = 0; choice < shape_.top_k; ++choice) {
        const int pair = place.sender.token * shape_.top_k + choice;
        const int id = oracle.local_id(place.sender.rank, pair);
        const std::int64_t at = place.row * shape_.top_k + choice;
        if (ids[at] == id && (id < 0 || weights[at] == oracle.weight(place.sender.rank, pair))) continue;
        return Verdict::wrong(
            fmt::format("choice {} of received row {} is expert {} with weight {}, expected {} with {}", choice,
                        place.row, ids[at], weights[at], id, oracle.weight(place.sender.rank, pair)));
      }
    }
    return {};
  }

  const ExchangeProblem* problem_;
  ExchangeShape shape_;
  int rank_;
  std::int64_t bins_;
  std::int64_t room_;
  Tensor rows_, scales_, origins_, counts_, ids_, weights_, answers_;
  Verdict untimed_verdict_;
};

void bind_exchange(ExchangeProblem& problem, const PluginTerms& terms, PluginData& data) {
  const ExchangeShape& shape = problem.shape();
  const int rank = data.device.world().rank();
  data.params = {{"first_expert", std::int64_t{shape.expert_split().first(rank)}},
                 {"local_experts", std::int64_t{shape.expert_split().count(rank)}}};
  data.add_input("x", problem.x());
  data.add_input("topk_ids", problem.ids());
  data.add_input("topk_weights", problem.weights());
  const auto bins = std::make_shared<PluginBins>(problem, data);
  if (problem.op() == ExchangeOp::dispatch) {
    data.verify = [bins](int /*set*/) { return bins->check(); };
    return;
  }
  data.add("y", problem.y());
  data.answer = [bins] { bins->answer(); };
  // Each product is rounded, and each sum but the last.
  const int roundings = terms.rounds(MOEBENCH_ROUNDS_PARTIAL_SUMS) ? shape.copies() : 0;
  data.verify = [bins, &problem, roundings](int set) {
    Verdict verdict = bins->untimed_verdict();
    if (!verdict.ok()) verdict.flaw = "in the untimed dispatch, " + verdict.flaw;
    if (problem.op() == ExchangeOp::round_trip) verdict &= bins->check();
    return verdict &= problem.oracle().check_combined(problem.device(), problem.y().matrix(set), false, roundings);
  };
}

}  // namespace

std::shared_ptr<const PluginPort> plugin_port(const ExchangeShape& shape, ExchangeOp op, std::int64_t bin_rows) {
  const std::int64_t row_bytes = shape.payload_bytes() + 8 * (1 + shape.top_k);
  PluginPort port{.params = {{"max_tokens", std::int64_t{shape.max_tokens}}, {"bin_rows", bin_rows}},
                  .fixed_bytes = static_cast<double>(shape.rank_bins() * bin_rows * row_bytes),
                  .bind = bind_with(bind_exchange)};
  if (op != ExchangeOp::dispatch) port.terms.roundings = MOEBENCH_ROUNDS_PARTIAL_SUMS;
  return std::make_shared<PluginPort>(std::move(port));
}

}  // namespace moebench::dispatch_combine
