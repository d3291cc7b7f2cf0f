#include "comm/gpu/gpu_exchange.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/watchdog.hpp"

namespace moebench {
namespace {

int peer_count(const Gpu& gpu, const ExchangeOptions& options) {
  return options.peer_memory ? gpu.world().node().size() : 1;
}

}  // namespace

GpuExchange::GpuExchange(Gpu& gpu, const ExchangeShape& shape, const ExchangeOptions& options)
    : Exchange(shape, options, gpu.world().rank(), peer_count(gpu, options)),
      gpu_(&gpu),
      launch_(gpu.launch()),
      view_{shape, layout()},
      padded_(options.padded) {
  if (options.sms > 0) launch_.sms = std::min(launch_.sms, options.sms);
  const std::int64_t bytes = buffer_bytes() + options.spare_bytes;
  if (options.peer_memory) {
    if (const auto reason = exchange_peers_missing(gpu)) throw RunError("no exchange over peer memory: {}", *reason);
  }
  if (peer_count(gpu, options) < shape.ranks) nccl_ = gpu.nccl();  // collective, so before anything that may fail
  if (peer_count(gpu, options) > 1) {
    symmetric_ = gpu.symmetric(bytes);
    view_.peers = *symmetric_;
  } else {
    ordinary_ = gpu.allocate(bytes);
    gpu.set_bytes(ordinary_.get(), 0, layout().rows);
    view_.peers.base[0] = ordinary_.get();
    view_.peers.bound = gpu.bound();
  }
  view_.first_peer = gpu.world().rank() - view_.peers.rank;
  if (view_.staged()) allocate_staging();
}

std::int64_t GpuExchange::all_counts_bytes() const {
  return std::int64_t{4} * shape().ranks * view_.count_columns();
}

void GpuExchange::allocate_staging() {
  if (kernels::can_forward(shape(), view_.peers.size)) {
    const std::int64_t bytes = kernels::forwarding_bytes(shape(), view_.peers.size) + 1;  // never null
    forwarding_ = gpu_->allocate(bytes);
    gpu_->set_bytes(forwarding_.get(), 0, bytes);
    view_.forwarding = forwarding_.get();
  }
  const std::int64_t box_bytes = round_up(shape().staging_bytes(), 256);
  staging_ = gpu_->allocate(2 * box_bytes + all_counts_bytes());
  view_.outbox = staging_.get();
  view_.inbox = view_.outbox + box_bytes;
  view_.all_counts = reinterpret_cast<std::int32_t*>(view_.inbox + box_bytes);
  host_counts_ = make_pinned(all_counts_bytes());
  counts_copied_ = make_event();
}

void GpuExchange::dispatch(const DispatchArgs& args, ExchangePhase phase) {
  kernels::ExchangeView sent = view_;  // narrower rows fit the same layout
  sent.shape = sent_shape();
  if (!view_.staged() && phase == ExchangePhase::whole) {
    check_cuda(kernels::dispatch(sent, args, launch_), "dispatch");
    return;
  }
  if (phase != ExchangePhase::receive) {
    if (view_.staged()) gather_counts(args);
    check_cuda(kernels::dispatch_send(sent, args, launch_), "dispatch send");
    // The host picks up the counts while the send packs.
    if (needs_host()) {
      const Waiting waiting("a wait for the other ranks' counts");
      check_cuda(cudaEventSynchronize(counts_copied_.get()), "waiting for the counts");
    }
    if (view_.staged()) carry(false);
  }
  if (phase != ExchangePhase::send) {
    if (view_.staged()) check_cuda(kernels::dispatch_unpack(sent, launch_), "dispatch unpack");
    if (!view_.staged() || view_.peers.size > 1)
      check_cuda(kernels::dispatch_receive(sent, launch_), "dispatch receive");
  }
}

void GpuExchange::combine(const CombineArgs& args, ExchangePhase phase) {
  if (!view_.staged() && phase == ExchangePhase::whole) {
    check_cuda(kernels::combine(view_, args, launch_), "combine");
    return;
  }
  if (phase != ExchangePhase::receive) {
    check_cuda(kernels::combine_send(view_, args, launch_), "combine send");
    if (view_.staged()) carry(true);
  }
  if (phase != ExchangePhase::send) check_cuda(kernels::combine_receive(view_, args, launch_), "combine receive");
}

void GpuExchange::list_rows(const RowLists& lists) {
  check_cuda(kernels::list_rows(view_, lists, launch_), "listing the received rows");
}

void GpuExchange::try_to_deliver(RowLists& lists) {
  RowLists delivering = lists;
  if (!gpu_->world().all().any(!kernels::deliver_answers(view_, &delivering))) lists = delivering;
}

void GpuExchange::gather_counts(const DispatchArgs& args) {
  const Waiting waiting("an NCCL all-gather");  // NCCL connects to the other ranks at first use
  const std::int64_t columns = view_.count_columns();
  check_cuda(kernels::count_bins(view_, args, launch_), "counting rows");
  check_nccl(ncclAllGather(view_.all_counts + view_.rank() * columns, view_.all_counts, columns, ncclInt32, nccl_,
                           launch_.stream),
             "gathering counts");
  if (padded_) return;
  check_cuda(
      cudaMemcpyAsync(host_counts_.get(), view_.all_counts, all_counts_bytes(), cudaMemcpyDeviceToHost, launch_.stream),
      "copying counts");
  check_cuda(cudaEventRecord(counts_copied_.get(), launch_.stream), "copying counts");
}

// Of the latest dispatch.
std::int64_t GpuExchange::messages(int source, int destination) const {
  if (padded_) return shape().segment_rows();
  const std::int32_t* counts =
      static_cast<const std::int32_t*>(host_counts_.get()) + std::int64_t{source} * view_.count_columns();
  if (forwards()) return counts[shape().bins() + destination / view_.peers.size];
  const EvenSplit<int> split = shape().bin_split();
  counts += split.first(destination);
  return std::accumulate(counts, counts + split.count(destination), std::int64_t{0});
}

// The all-to-all from outboxes to inboxes; `back` for combine.
void GpuExchange::carry(bool back) {
  const Waiting waiting("an NCCL all-to-all");
  const std::int64_t bytes = back         ? shape().returned_bytes()
                             : forwards() ? sent_shape().forwarded_bytes()
                                          : sent_shape().staged_bytes();
  const int step = forwards() ? view_.peers.size : 1;
  check_nccl(ncclGroupStart(), "starting an all-to-all");
  for (int other = view_.rank() % step; other < shape().ranks; other += step) {
    if (view_.is_peer(other)) continue;
    const std::int64_t segment = other / step * shape().segment_rows() * bytes;
    std::int64_t out = messages(view_.rank(), other);
    std::int64_t in = messages(other, view_.rank());
    if (back) std::swap(out, in);
    if (out > 0) {
      check_nccl(ncclSend(view_.outbox + segment, out * bytes, ncclInt8, other, nccl_, launch_.stream), "sending rows");
    }
    if (in > 0) {
      check_nccl(ncclRecv(view_.inbox + segment, in * bytes, ncclInt8, other, nccl_, launch_.stream), "receiving rows");
    }
  }
  check_nccl(ncclGroupEnd(), "an all-to-all");
}

}  // namespace moebench
