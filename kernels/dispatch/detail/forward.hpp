// The further steps of ranks that forward, in their order.
#pragma once

#include "kernels/dispatch/exchange.hpp"

namespace moebench::kernels::exchange {

// Gives each token a message in the segment of each other node that it needs, and counts those in all_counts.
cudaError_t number_node_messages(const ExchangeView& view, const DispatchArgs& args, const Launch& launch);
// Completes the messages, once the send has stored their payloads and the routes.
cudaError_t write_node_headers(const ExchangeView& view, const DispatchArgs& args, const Launch& launch);
// From the inbox to the peers. It ends this rank's part of the dispatch.
cudaError_t forward_rows(const ExchangeView& view, const Launch& launch);
// Waits for the peers' answers to those rows, and puts each message's sum into the outbox.
cudaError_t merge_answers(const ExchangeView& view, const CombineArgs& args, bool aligned, const Launch& launch);

}  // namespace moebench::kernels::exchange
