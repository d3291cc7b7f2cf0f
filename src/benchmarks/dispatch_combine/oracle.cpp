#include "benchmarks/dispatch_combine/oracle.hpp"

#include <algorithm>
#include <cmath>

#include "benchmarks/dispatch_combine/experts.hpp"

namespace moebench::dispatch_combine {
namespace {

enum ExchangeTensor : std::uint8_t { kTokenRows, kExpertNoise, kChoiceWeights };

template <typename T>
std::vector<T> fetch(Device& device, const T* from, std::size_t count) {
  std::vector<T> values(count);
  if (count > 0) device.download(values.data(), from, static_cast<std::int64_t>(count * sizeof(T)));
  return values;
}

}  // namespace

ExchangeOracle::ExchangeOracle(const ExchangeWorkload& workload, const Inputs& inputs, int rank)
    : shape_(workload.shape), seed_(inputs.data_seed), rank_(rank), deliveries_(workload, inputs.routing_seed) {}

// For fp8, every block has a magnitude of its own, so that a wrong scale shows.
Source ExchangeOracle::x(int rank) const {
  const Source::Pattern pattern = shape_.fp8 ? Source::Pattern::blocks : Source::Pattern::normal;
  return {source_key(seed_, kTokenRows, rank), shape_.type, 1, pattern, shape_.hidden};
}

Source ExchangeOracle::noise(int rank) const {
  return {source_key(seed_, kExpertNoise, rank), shape_.type};
}

float ExchangeOracle::weight(int rank, std::size_t pair) const {
  Random random(random_bits(source_key(seed_, kChoiceWeights, rank), pair));
  return static_cast<float>((0.5 + random.unit()) / shape_.top_k);
}

int ExchangeOracle::local_id(int rank, std::size_t pair) const {
  const int id = deliveries_.ids(rank)[pair] - shape_.expert_split().first(rank_);
  return id >= 0 && id < shape_.expert_split().count(rank_) ? id : -1;
}

const std::vector<Deliveries::Sender>& ExchangeOracle::own_bin(int bin) const {
  return deliveries_.rows(shape_.bin_split().first(rank_) + bin);
}

Verdict ExchangeOracle::check_received(Device& device, const Received& received, std::int64_t poisoned_rows) const {
  std::vector<std::int32_t> counts(received.bins);
  for (int bin = 0; bin < received.bins; ++bin) counts[bin] = static_cast<std::int32_t>(own_bin(bin).size());
  Verdict verdict = check_indices("counts", fetch(device, received.counts, counts.size()), counts);
  verdict &= check_origins(device, received);
  if (!shape_.low_latency()) verdict &= check_choices(device, received);
  return verdict &= check_payloads(device, received, poisoned_rows);
}

Verdict ExchangeOracle::check_payloads(Device& device, const Received& received, std::int64_t poisoned_rows) const {
  RowSums expected;
  for (int rank = 0; rank < shape_.ranks; ++rank) expected.add_source(x(rank));
  for (int bin = 0; bin < received.bins; ++bin) {
    const std::vector<Deliveries::Sender>& senders = own_bin(bin);
    const auto count = static_cast<std::int64_t>(senders.size());
    const std::int64_t first = bin * shape_.bin_rows();
    for (std::int64_t i = 0; i < count; ++i) {
      expected.copy(first + i, senders[i].rank, std::int64_t{senders[i].token} * shape_.hidden);
      if (i == 0 || i == count - 1) expected.mark_edge();
    }
    if (count < poisoned_rows) expected.untouched(first + count);
  }
  const DType type = shape_.fp8 ? DType::fp8 : shape_.type;
  if (shape_.fp8) {
    expected.quantization = {reinterpret_cast<const float*>(received.rows + shape_.scale_offset()),
                             kernels::kScaleChannels, kernels::kLeastMagnitude, INFINITY, shape_.row_pitch() / 4};
  }
  const Matrix rows{received.rows, type, received.bins * shape_.bin_rows(), shape_.hidden,
                    shape_.row_pitch() / size_of(type)};
  return expected.rows.empty() ? Verdict{} : check_rows(device, "received rows", rows, expected);
}

Verdict ExchangeOracle::check_origins(Device& device, const Received& received) const {
  const auto origins = fetch(device, received.origins, received.bins * shape_.bin_rows());
  for (int bin = 0; bin < received.bins; ++bin) {
    std::int64_t row = bin * shape_.bin_rows();
    for (const Deliveries::Sender& sender : own_bin(bin)) {
      const kernels::RowOrigin& found = origins[row];
      if (found.rank != sender.rank || found.token != sender.token) {
        return Verdict::wrong(fmt::format("row {} claims to be token {} of rank {}, not token {} of rank {}", row,
                                          found.token, found.rank, sender.token, sender.rank));
      }
      ++row;
    }
  }
  return {};
}

Verdict ExchangeOracle::check_choices(Device& device, const Received& received) const {
  std::vector<std::int32_t> ids;
  std::vector<std::int32_t> weight_bits;
  for (const Deliveries::Sender& sender : own_bin(0)) {
    for (int pair = sender.token * shape_.top_k; pair < (sender.token + 1) * shape_.top_k; ++pair) {
      ids.push_back(local_id(sender.rank, pair));
      weight_bits.push_back(ids.back() >= 0 ? same_bits<std::int32_t>(weight(sender.rank, pair)) : 0);
    }
  }
  const auto* found_bits = reinterpret_cast<const std::int32_t*>(received.weights);
  Verdict verdict = check_indices("received ids", fetch(device, received.ids, ids.size()), ids);
  return verdict &= check_indices("bits of the received weights", fetch(device, found_bits, ids.size()), weight_bits);
}

Verdict ExchangeOracle::check_combined(Device& device, const Matrix& y, bool experts_read_rows, int roundings) const {
  RowSums expected;
  for (int rank = 0; rank < shape_.ranks; ++rank) expected.add_source(noise(rank));
  const int own_x = expected.add_source(x(rank_));
  // Among subnormal numbers a rounding error is absolute. Adding and subtracting this constant allows for that.
  const int slack = expected.add_source({0, shape_.type, 0x1p-8, Source::Pattern::constant});
  const double cast_error = shape_.fp8 ? unit_roundoff(DType::fp8) + 0x1p-20 : 0;
  const double rounded = 1 + unit_roundoff(shape_.type);
  const double error = (experts_read_rows ? (1 + cast_error) * rounded : 1) * std::pow(rounded, roundings) - 1;

  const std::vector<std::int32_t>& ids = deliveries_.ids(rank_);
  const EvenSplit<int> split = shape_.bin_split();
  for (std::int64_t token = 0; token < y.rows; ++token) {
    std::vector<Term> terms;
    double gain = 0;
    for (std::int64_t pair = token * shape_.top_k; pair < (token + 1) * shape_.top_k; ++pair) {
      if (ids[pair] < 0) continue;
      gain += weight(rank_, pair) * expert_gain(ids[pair]);
      const int bin = shape_.bin_of(ids[pair]);
      const int owner = split.owner(bin);
      const std::int64_t row = (bin - split.first(owner)) * shape_.bin_rows() + deliveries_.position(rank_, pair);
      const auto same_rank = [owner](const Term& term) { return term.source == owner; };
      if (!shape_.low_latency() && std::any_of(terms.begin(), terms.end(), same_rank)) continue;
      terms.push_back({owner, row * shape_.hidden, shape_.low_latency() ? weight(rank_, pair) : 1.0});
    }
    if (experts_read_rows) {
      terms.insert(terms.end(), {{own_x, token * shape_.hidden, gain}, {slack, 0, gain}, {slack, 0, -gain}});
    }
    expected.sum(token, terms, error);
  }
  return y.rows == 0 ? Verdict{} : check_rows(device, "y", y, expected);
}

CastError ExchangeOracle::measure_cast(Device& device, const Received& received) const {
  constexpr int kSampledRows = 8;
  const StandInExperts reader{shape_};
  CastError error;
  int sampled = 0;
  for (int bin = 0; bin < received.bins; ++bin) {
    const std::byte* row = received.rows + bin * shape_.bin_rows() * shape_.row_pitch();
    for (const Deliveries::Sender& sender : own_bin(bin)) {
      if (sampled++ == kSampledRows) return error;
      const std::vector<std::byte> payload = fetch(device, row, shape_.payload_bytes());
      const Source source = x(sender.rank);
      for (int column = 0; column < shape_.hidden; ++column) {
        const double exact = source.at(std::int64_t{sender.token} * shape_.hidden + column);
        const double change = reader.received(payload.data(), column) - exact;
        error.change += change * change;
        error.signal += exact * exact;
      }
      row += shape_.row_pitch();
    }
  }
  return error;
}

}  // namespace moebench::dispatch_combine
