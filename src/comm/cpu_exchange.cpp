#include "comm/cpu_exchange.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "oracle/number.hpp"

namespace moebench {
namespace {

void cast_to_fp8(const ExchangeShape& shape, const std::byte* row, std::byte* payload) {
  for (int block = 0; block < shape.scales(); ++block) {
    const int first = block * kernels::kScaleChannels;
    const int end = std::min(shape.hidden, first + kernels::kScaleChannels);
    double largest = kernels::kLeastMagnitude;
    for (int c = first; c < end; ++c) largest = std::max(largest, std::abs(load_number(shape.type, row, c)));
    // In fp32 and in the kernel's order, so that a value near a tie rounds the same way.
    const float factor = 448 / static_cast<float>(largest);
    for (int c = first; c < end; ++c) {
      store_number(DType::fp8, payload, c, static_cast<float>(load_number(shape.type, row, c)) * factor);
    }
    store_number(DType::fp32, payload + shape.scale_offset(), block, static_cast<float>(largest) * (1 / 448.0F));
  }
}

std::vector<std::int64_t> in_bytes(std::vector<std::int64_t> messages, std::int64_t bytes_each) {
  for (std::int64_t& count : messages) count *= bytes_each;
  return messages;
}

std::int64_t message_total(const std::vector<std::int64_t>& messages) {
  return std::accumulate(messages.begin(), messages.end(), std::int64_t{0});
}

}  // namespace

CpuExchange::CpuExchange(Device& device, const ExchangeShape& shape, const ExchangeOptions& options)
    : Exchange(shape, options, device.world().rank(), 1),
      ranks_(&device.world().all()),
      buffer_(device.allocate(buffer_bytes() + options.spare_bytes)) {}

void CpuExchange::dispatch(const DispatchArgs& args, ExchangePhase phase) {
  if (phase != ExchangePhase::receive) send(args);
  if (phase == ExchangePhase::send) return;
  unpack();
  if (!fault_.empty()) throw RunError("{}", std::exchange(fault_, {}));
}

void CpuExchange::combine(const CombineArgs& args, ExchangePhase phase) {
  if (phase != ExchangePhase::receive) send_back(args);
  if (phase != ExchangePhase::send) sum(args);
}

// The tokens of each bin, each of them once.
std::vector<std::vector<int>> CpuExchange::sort_tokens(const DispatchArgs& args) {
  tokens_ = args.tokens;
  if (tokens_ < 0 || tokens_ > shape().max_tokens) {
    fault_ = fmt::format("dispatch got {} tokens, and max_tokens is {}", tokens_, shape().max_tokens);
    tokens_ = 0;
  }
  std::vector<std::vector<int>> bins(shape().bins());
  for (int pair = 0; pair < tokens_ * shape().top_k; ++pair) {
    const int id = args.ids[pair];
    if (id < -1 || id >= shape().experts) {
      fault_ = fmt::format("dispatch got the expert id {}, which is out of range", id);
    } else if (id >= 0) {
      std::vector<int>& bin = bins[shape().bin_of(id)];
      if (bin.empty() || bin.back() != pair / shape().top_k) bin.push_back(pair / shape().top_k);
    }
  }
  return bins;
}

void CpuExchange::send(const DispatchArgs& args) {
  const std::vector<std::vector<int>> bins = sort_tokens(args);
  const int rank = ranks_->rank();
  const EvenSplit<int> split = shape().bin_split();
  std::vector<std::int32_t> own;
  own.reserve(bins.size());
  for (const std::vector<int>& bin : bins) own.push_back(static_cast<std::int32_t>(bin.size()));
  std::vector<std::int32_t> counts(own.size() * ranks_->size());
  ranks_->all_gather_bytes(own.data(), counts.data(), std::int64_t{4} * shape().bins());

  messages_to_.assign(ranks_->size(), 0);
  messages_from_.assign(ranks_->size(), 0);
  message_of_choice_.assign(static_cast<std::size_t>(tokens_) * shape().top_k, -1);
  outbox_.resize(std::accumulate(own.begin(), own.end(), std::size_t{0}) * sent_shape().staged_bytes());
  int message = 0;
  for (int bin = 0; bin < shape().bins(); ++bin) {
    const int owner = split.owner(bin);
    const int local_bin = bin - split.first(owner);
    auto row = static_cast<std::int32_t>(local_bin * shape().bin_rows());
    int rows = 0;
    for (int source = 0; source < ranks_->size(); ++source) {
      const int count = counts[source * own.size() + bin];
      if (source < rank) row += count;
      if (owner == rank) messages_from_[source] += count;
      rows += count;
    }
    if (owner == rank) received().counts[local_bin] = rows;
    messages_to_[owner] += own[bin];
    for (const int token : bins[bin]) pack(args, bin, {rank, token, message++, row++});
  }
  inbox_.resize(message_total(messages_from_) * sent_shape().staged_bytes());
  ranks_->all_to_all(outbox_.data(), in_bytes(messages_to_, sent_shape().staged_bytes()), inbox_.data(),
                     in_bytes(messages_from_, sent_shape().staged_bytes()));
}

void CpuExchange::pack(const DispatchArgs& args, int bin, const kernels::RowOrigin& origin) {
  std::byte* message = outbox_.data() + std::int64_t{origin.slot} * sent_shape().staged_bytes();
  const std::byte* row = static_cast<const std::byte*>(args.x) + std::int64_t{2} * origin.token * sent_shape().hidden;
  if (shape().fp8) {
    cast_to_fp8(shape(), row, message);
  } else {
    std::memcpy(message, row, sent_shape().payload_bytes());
  }
  std::memcpy(message + sent_shape().origin_offset(), &origin, sizeof origin);

  const int top_k = shape().top_k;
  bool added = false;
  for (int choice = 0; choice < top_k; ++choice) {
    const int pair = origin.token * top_k + choice;
    const int id = args.ids[pair];
    const bool there = id >= 0 && id < shape().experts && shape().bin_of(id) == bin;
    if (there && (shape().low_latency() || !std::exchange(added, true))) message_of_choice_[pair] = origin.slot;
    if (shape().low_latency()) continue;
    auto* ids = reinterpret_cast<std::int32_t*>(message + sent_shape().ids_offset());
    ids[choice] = there ? id - shape().expert_split().first(bin) : -1;
    store_number(DType::fp32, ids + top_k, choice, there ? args.weights[pair] : 0);
  }
}

void CpuExchange::unpack() {
  const Received out = received();
  const std::int64_t choice_bytes = std::int64_t{4} * shape().top_k;
  arrived_rows_.clear();
  for (std::size_t at = 0; at < inbox_.size(); at += sent_shape().staged_bytes()) {
    const std::byte* message = inbox_.data() + at;
    kernels::RowOrigin origin{};
    std::memcpy(&origin, message + sent_shape().origin_offset(), sizeof origin);
    const std::int64_t row = origin.row;
    arrived_rows_.push_back(origin.row);
    out.origins[row] = origin;
    std::memcpy(out.rows + row * sent_shape().row_pitch(), message, sent_shape().payload_bytes());
    if (shape().low_latency()) continue;
    std::memcpy(out.ids + row * shape().top_k, message + sent_shape().ids_offset(), choice_bytes);
    std::memcpy(out.weights + row * shape().top_k, message + sent_shape().ids_offset() + choice_bytes, choice_bytes);
  }
}

void CpuExchange::list_rows(const RowLists& lists) {
  const Received in = received();
  std::int32_t position = 0;
  for (int bin = 0; bin < in.bins; ++bin) {
    lists.offsets[bin] = position;
    for (std::int32_t i = 0; i < in.counts[bin]; ++i, ++position) {
      lists.rows[position] = lists.answers[position] = static_cast<std::int32_t>(bin * shape().bin_rows() + i);
    }
  }
  lists.offsets[in.bins] = position;
}

// Rows return in the order in which they came, so each lands at the place that it had in the outbox.
void CpuExchange::send_back(const CombineArgs& args) {
  const std::int64_t bytes = std::int64_t{2} * shape().hidden;
  outbox_.resize(arrived_rows_.size() * bytes);
  for (std::size_t i = 0; i < arrived_rows_.size(); ++i) {
    const std::int64_t row =
        arrived_rows_[i] / shape().bin_rows() * args.bin_rows + arrived_rows_[i] % shape().bin_rows();
    std::memcpy(outbox_.data() + i * bytes, static_cast<const std::byte*>(args.input) + row * args.pitch, bytes);
  }
  inbox_.resize(message_total(messages_to_) * bytes);
  ranks_->all_to_all(outbox_.data(), in_bytes(messages_from_, bytes), inbox_.data(), in_bytes(messages_to_, bytes));
}

void CpuExchange::sum(const CombineArgs& args) const {
  const std::int64_t hidden = shape().hidden;
  for (int token = 0; token < tokens_; ++token) {
    for (std::int64_t column = 0; column < hidden; ++column) {
      float total = 0;
      for (int pair = token * shape().top_k; pair < (token + 1) * shape().top_k; ++pair) {
        if (message_of_choice_[pair] < 0) continue;
        const double value = load_number(shape().type, inbox_.data(), message_of_choice_[pair] * hidden + column);
        total = std::fma(shape().low_latency() ? args.weights[pair] : 1.0F, static_cast<float>(value), total);
      }
      store_number(shape().type, args.y, token * hidden + column, total);
    }
  }
}

}  // namespace moebench
