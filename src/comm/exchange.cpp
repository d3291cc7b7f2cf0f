#include "comm/exchange.hpp"

#include <stdexcept>

#include "comm/cpu_exchange.hpp"
#if MOEBENCH_HAS_CUDA
#include "comm/gpu/gpu_exchange.hpp"
#include "runtime/gpu/gpu.hpp"
#endif

namespace moebench {

Exchange::Exchange(const ExchangeShape& shape, const ExchangeOptions& options, int rank, int peers)
    : shape_(shape), sent_shape_(shape), rank_(rank) {
  if (!kernels::exchange_shape_valid(shape)) {
    throw InputError("cannot exchange {} tokens a rank with hidden {}, {} experts and top-k {} over {} ranks",
                     shape.max_tokens, shape.hidden, shape.experts, shape.top_k, shape.ranks);
  }
  if (options.sent_bytes != 0) {
    if (shape.fp8 || options.sent_bytes < 0 || options.sent_bytes % 16 != 0 || options.sent_bytes > shape.row_pitch()) {
      throw std::invalid_argument("an exchange cannot carry rows of that many bytes");
    }
    sent_shape_.hidden = options.sent_bytes / 2;
  }
  layout_ = kernels::exchange_layout(shape, peers, kernels::can_forward(shape, peers));
}

Received Exchange::received() const {
  std::byte* base = buffer();
  Received view;
  view.rows = base + layout_.rows;
  view.counts = reinterpret_cast<std::int32_t*>(base + layout_.counts);
  view.origins = reinterpret_cast<kernels::RowOrigin*>(base + layout_.origins);
  if (!shape_.low_latency()) {
    view.ids = reinterpret_cast<std::int32_t*>(base + layout_.ids);
    view.weights = reinterpret_cast<float*>(base + layout_.weights);
  }
  view.bins = shape_.bin_split().count(rank_);
  return view;
}

void Exchange::poison_returned_rows(Device& device) const {
  device.set_bytes(buffer() + layout_.slots, kPoisonByte, layout_.rows - layout_.slots);
}

std::optional<std::string> exchange_peers_missing([[maybe_unused]] Device& device) {
#if MOEBENCH_HAS_CUDA
  if (device.is_gpu()) {
    if (!device.world().regular()) return "needs equally large nodes of consecutive ranks";
    return Gpu::of(device).node_peers_missing();
  }
#endif
  return std::nullopt;
}

double exchange_memory_bytes(const ExchangeShape& shape, int peers) {
  const std::int64_t staging = peers < shape.ranks ? 2 * shape.staging_bytes() : 0;
  const bool forwards = kernels::can_forward(shape, peers);
  return static_cast<double>(kernels::exchange_layout(shape, peers, forwards).bytes + staging +
                             (forwards ? kernels::forwarding_bytes(shape, peers) : 0));
}

std::unique_ptr<Exchange> make_exchange(Device& device, const ExchangeShape& shape, const ExchangeOptions& options) {
  if (shape.ranks != device.world().size()) {
    throw InputError("an exchange for {} ranks cannot run on {}", shape.ranks, device.world().size());
  }
#if MOEBENCH_HAS_CUDA
  if (device.is_gpu()) return std::make_unique<GpuExchange>(Gpu::of(device), shape, options);
#endif
  return std::make_unique<CpuExchange>(device, shape, options);
}

}  // namespace moebench
