// Kernels that the harness itself needs. None of them is timed.
#pragma once

#include "kernels/common/launch.hpp"
#include "kernels/common/peers.hpp"
#include "oracle/row_scan.hpp"

namespace moebench::kernels {

cudaError_t fill_from_source(void* to, const Source& source, std::int64_t count, std::int64_t first,
                             const Launch& launch);

// `result` must start as ScanResult{}.
cudaError_t scan_rows(const RowScan& scan, ScanResult* result, const Launch& launch);

cudaError_t add_checksum(const void* data, std::int64_t words, std::uint64_t* sum, const Launch& launch);

// Reads `bytes` of zeros, which leaves the L2 full of clean lines that nobody wants.
cudaError_t read_through_cache(void* zeros, std::int64_t bytes, const Launch& launch);

// Ends when all ranks of the node have reached it. `peers` holds kNodeBarrierBytes.
constexpr std::int64_t kNodeBarrierBytes = (kMaxDomainPeers + 1) * sizeof(std::uint32_t);
cudaError_t node_barrier(const Peers& peers, const Launch& launch);

}  // namespace moebench::kernels
