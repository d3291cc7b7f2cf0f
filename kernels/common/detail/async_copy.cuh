// Thin wrappers of the PTX for asynchronous copies: cp.async (sm_80), and mbarriers and proxy fences (sm_90).
// Kernels that use the sm_90 part guard their bodies with `#if __CUDA_ARCH__ >= 900`.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace moebench::kernels {

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// Copies 16 bytes, of which the first `valid_bytes` are read and the rest are zero.
__device__ __forceinline__ void cp_async_16(unsigned shared, const void* global, unsigned valid_bytes = 16) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(global), "r"(valid_bytes) : "memory");
}

// For data that is read once. It leaves the L2 first, and so spares the code and the small arrays of later kernels.
__device__ __forceinline__ std::uint64_t read_once_policy() {
  std::uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  return policy;
}
// Without `live` the words stay as they are. Unlike a read-only load, ptxas does not put it off past a barrier. With
// kWide, a miss in the L2 fetches 256 bytes.
template <bool kWide>
__device__ __forceinline__ void load_16(uint4& words, const void* global, std::uint64_t policy, bool live) {
#define MOEBENCH_LOAD_16(size)                                                                          \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %6, 0; @p ld.global.L1::no_allocate.L2::cache_hint" size \
               ".v4.u32 {%0, %1, %2, %3}, [%4], %5; }"                                                  \
               : "+r"(words.x), "+r"(words.y), "+r"(words.z), "+r"(words.w)                             \
               : "l"(global), "l"(policy), "r"(static_cast<unsigned>(live))                             \
               : "memory")
  if constexpr (kWide) {
    MOEBENCH_LOAD_16(".L2::256B");
  } else {
    MOEBENCH_LOAD_16("");
  }
#undef MOEBENCH_LOAD_16
}
// cp_async_16 with read_once_policy. The mask clears a bit that no address has. It keeps ptxas 13.0 from splitting a
// uniform register off the address, which beside a cache hint gives an illegal instruction: an LDGSTS whose descriptor
// is an odd register.
__device__ __forceinline__ void cp_async_16_once(unsigned shared, const void* global, unsigned valid_bytes = 16) {
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;" ::"r"(shared & 0x7FFFFFFFU),
               "l"(global), "r"(valid_bytes), "l"(read_once_policy())
               : "memory");
}

__device__ __forceinline__ void cp_async_4(unsigned shared, const void* global, unsigned valid_bytes = 4) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared), "l"(global), "r"(valid_bytes) : "memory");
}
__device__ __forceinline__ void cp_async_commit() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}
template <int kPending>
__device__ __forceinline__ void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

constexpr int kLineBytes = 128;

// Drops an aligned line from the L2 without writing it to HBM. Its memory holds anything afterwards.
__device__ __forceinline__ void discard_line(const void* line) {
  asm volatile("discard.global.L2 [%0], 128;" ::"l"(line) : "memory");
}

// Asks the L2 for the whole vectors of 16 bytes in a range. It reads nothing, so it need not wait for the previous
// kernel. Before sm_90 it does nothing.
__device__ __forceinline__ void prefetch_to_l2([[maybe_unused]] const void* start, [[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  const int skipped = static_cast<int>(-address % 16);
  const int whole = (bytes - skipped) & ~15;
  if (whole > 0)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address + skipped), "r"(whole) : "memory");
#endif
}

// The same, dealt in pieces to the first threads of so many blocks.
__device__ __forceinline__ void prefetch_by_blocks(const void* start, int bytes, int blocks) {
  constexpr int kPiece = 8192;
  for (int at = (threadIdx.x * blocks + blockIdx.x) * kPiece; at < bytes && threadIdx.x < 32;
       at += 32 * blocks * kPiece) {
    prefetch_to_l2(static_cast<const char*>(start) + at, min(kPiece, bytes - at));
  }
}

// Mbarriers are named by their shared address. They only ever wait for work of their own block or cluster.
__device__ __forceinline__ void mbarrier_init(unsigned barrier, unsigned arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}
__device__ __forceinline__ void mbarrier_arrive(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}
__device__ __forceinline__ void mbarrier_arrive_expecting(unsigned barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}
__device__ __forceinline__ bool mbarrier_try_wait(unsigned barrier, unsigned parity) {
  unsigned done;
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
               : "=r"(done)
               : "r"(barrier), "r"(parity)
               : "memory");
  return done != 0;
}

// Only a broken pipeline leaves an mbarrier waiting while no wait for a peer is under way. It then traps after
// `patience_ns`; a kernel whose producer waits for peers passes more than its time-out.
__device__ __forceinline__ void mbarrier_wait(unsigned barrier, unsigned parity,
                                              std::uint64_t patience_ns = 4'000'000'000) {
  if (mbarrier_try_wait(barrier, parity)) return;
  std::uint64_t start = 0;
  for (unsigned polls = 1; !mbarrier_try_wait(barrier, parity); ++polls) {
    if (polls % 1024 != 0) continue;
    std::uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    if (start == 0) start = now;
    if (now - start > patience_ns) __trap();
  }
}

// Orders ordinary accesses to shared memory (mbarrier_init too) before later ones by bulk copies or wgmma.
__device__ __forceinline__ void fence_async_shared() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}
// The same for global memory, in both directions.
__device__ __forceinline__ void fence_async_global() {
  asm volatile("fence.proxy.async.global;" ::: "memory");
}

}  // namespace moebench::kernels
