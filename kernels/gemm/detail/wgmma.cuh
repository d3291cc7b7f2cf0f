// Thin wrappers of the PTX that only the wgmma kernels need: wgmma itself, tensor copies, stmatrix and clusters.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "kernels/common/detail/async_copy.cuh"
#include "kernels/common/detail/vector.cuh"

namespace moebench::kernels {

// A tile in the 128-byte swizzle: rows of 128 bytes, in groups of eight. Where the rows run along n, `next_box` is the
// distance to the next 64 columns. Adding bytes / 16 to a descriptor moves it.
__device__ __forceinline__ std::uint64_t swizzled_tile(unsigned shared, unsigned next_box = 16) {
  constexpr std::uint64_t kSwizzle128 = std::uint64_t{1} << 62;
  constexpr std::uint64_t kNextGroup = std::uint64_t{1024 / 16} << 32;
  return kSwizzle128 | kNextGroup | (next_box / 16) << 16 | (shared & 0x3ffffU) / 16;
}

__device__ __forceinline__ void wgmma_fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
__device__ __forceinline__ void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
template <int kPending>
__device__ __forceinline__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// Keeps the compiler from moving uses of the sums across a wait.
template <int kCount>
__device__ __forceinline__ void pin_registers(float (&sums)[kCount]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

// clang-format off
#define MOEBENCH_NAMES_64 \
  "%3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, " \
  "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34"
#define MOEBENCH_NAMES_128 MOEBENCH_NAMES_64 \
  ", %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, " \
  "%51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66"
#define MOEBENCH_NAMES_176 MOEBENCH_NAMES_128 \
  ", %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83, %84, %85, %86, %87, " \
  "%88, %89, %90"
#define MOEBENCH_NAMES_192 MOEBENCH_NAMES_176 ", %91, %92, %93, %94, %95, %96, %97, %98"
#define MOEBENCH_NAMES_256 MOEBENCH_NAMES_192 \
  ", %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, " \
  "%117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129, %130"

#define MOEBENCH_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define MOEBENCH_8(i) MOEBENCH_4(i), MOEBENCH_4(i + 4)
#define MOEBENCH_32(i) MOEBENCH_8(i), MOEBENCH_8(i + 8), MOEBENCH_8(i + 16), MOEBENCH_8(i + 24)
#define MOEBENCH_SUMS_64 MOEBENCH_32(0)
#define MOEBENCH_SUMS_128 MOEBENCH_SUMS_64, MOEBENCH_32(32)
#define MOEBENCH_SUMS_176 MOEBENCH_SUMS_128, MOEBENCH_8(64), MOEBENCH_8(72), MOEBENCH_8(80)
#define MOEBENCH_SUMS_192 MOEBENCH_SUMS_176, MOEBENCH_8(88)
#define MOEBENCH_SUMS_256 MOEBENCH_SUMS_192, MOEBENCH_32(96)

// The inputs are listed as outputs so that their numbers do not depend on the width.
#define MOEBENCH_WGMMA(width, type, transposed)                                                   \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; "                                           \
               "wgmma.mma_async.sync.aligned.m64n" #width "k16.f32." #type "." #type              \
               " {" MOEBENCH_NAMES_##width "}, %0, %1, p, 1, 1, 0, " #transposed "; }"            \
               : "+l"(a), "+l"(b), "+r"(accumulate), MOEBENCH_SUMS_##width)
#define MOEBENCH_WGMMA_OF_WIDTH(width)                                                            \
  if constexpr (kWidth == width) {                                                                \
    if constexpr (kBf16 && kTransposed) MOEBENCH_WGMMA(width, bf16, 1);                           \
    if constexpr (kBf16 && !kTransposed) MOEBENCH_WGMMA(width, bf16, 0);                          \
    if constexpr (!kBf16 && kTransposed) MOEBENCH_WGMMA(width, f16, 1);                           \
    if constexpr (!kBf16 && !kTransposed) MOEBENCH_WGMMA(width, f16, 0);                          \
  }
// clang-format on

// sums = a [64, 16] x b [16, kWidth], plus sums if `accumulate`. The rows of b run along k unless kTransposed.
template <typename T, int kWidth, bool kTransposed>
__device__ __forceinline__ void wgmma(float (&sums)[kWidth / 2], std::uint64_t a, std::uint64_t b, int accumulate) {
  constexpr bool kBf16 = std::is_same_v<T, bf16>;
  MOEBENCH_WGMMA_OF_WIDTH(64)
  MOEBENCH_WGMMA_OF_WIDTH(128)
  MOEBENCH_WGMMA_OF_WIDTH(176)
  MOEBENCH_WGMMA_OF_WIDTH(192)
  MOEBENCH_WGMMA_OF_WIDTH(256)
}

// sums = a [64, 32] x b [32, 128] in e4m3, plus sums if `accumulate`.
__device__ __forceinline__ void wgmma_e4m3(float (&sums)[64], std::uint64_t a, std::uint64_t b, int accumulate) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %2, 0; "
      "wgmma.mma_async.sync.aligned.m64n128k32.f32.e4m3.e4m3 {" MOEBENCH_NAMES_128 "}, %0, %1, p, 1, 1; }"
      : "+l"(a), "+l"(b), "+r"(accumulate), MOEBENCH_SUMS_128);
}

// The same with b [32, 64].
__device__ __forceinline__ void wgmma_e4m3(float (&sums)[32], std::uint64_t a, std::uint64_t b, int accumulate) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %2, 0; "
      "wgmma.mma_async.sync.aligned.m64n64k32.f32.e4m3.e4m3 {" MOEBENCH_NAMES_64 "}, %0, %1, p, 1, 1; }"
      : "+l"(a), "+l"(b), "+r"(accumulate), MOEBENCH_SUMS_64);
}

template <int kRegisters>
__device__ __forceinline__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
__device__ __forceinline__ void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// True in one lane. Unlike a test of the lane's index, it lets the compiler issue a tensor copy without a loop.
__device__ __forceinline__ bool elect_one() {
  unsigned elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

__device__ __forceinline__ void prefetch_tensor_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

__device__ __forceinline__ void load_box(unsigned shared, const CUtensorMap& map, int3 at, unsigned barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];" ::
          "r"(shared),
      "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(barrier)
      : "memory");
}

// For a load: whether its lines are the first to leave the L2.
__device__ __forceinline__ std::uint64_t l2_policy(bool evict_first) {
  const std::uint64_t first = read_once_policy();
  std::uint64_t normal;
  asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(normal));
  return evict_first ? first : normal;
}

__device__ __forceinline__ void load_box(unsigned shared, const CUtensorMap& map, int3 at, unsigned barrier,
                                         std::uint64_t policy) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint "
      "[%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(shared),
      "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(barrier), "l"(policy)
      : "memory");
}

// To the same address, and the same barrier, in both blocks of the cluster.
__device__ __forceinline__ void load_box_for_both(unsigned shared, const CUtensorMap& map, int3 at, unsigned barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
      "[%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(shared),
      "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(barrier), "h"(std::uint16_t{3})
      : "memory");
}

// Opaque, so that the compiler does not keep a 64-bit product for every row in registers.
__device__ __forceinline__ std::uint64_t row_address(const void* base, unsigned row, unsigned row_bytes) {
  std::uint64_t address;
  asm volatile("mad.wide.u32 %0, %1, %2, %3;" : "=l"(address) : "r"(row), "r"(row_bytes), "l"(base));
  return address;
}

// Opaque, so that the compiler does not turn many addresses into one offset that each use must add.
template <int kBytes>
__device__ __forceinline__ void advance_address(std::uint64_t& address) {
  asm volatile("add.u64 %0, %0, %1;" : "+l"(address) : "n"(kBytes));
}

// The compiler would rather read a special register again at each use, which is slow beside wgmma. It cannot repeat
// a shuffle.
__device__ __forceinline__ unsigned kept_in_register(unsigned value) {
  return __shfl_xor_sync(kAllLanes, __shfl_xor_sync(kAllLanes, value, 1), 1);
}

// Copies 16 bytes, or zeros. A miss in the L2 fetches 256 bytes, which the next stage will want.
__device__ __forceinline__ void gather_16(unsigned shared, std::uint64_t global, bool live) {
  asm volatile(
      "{ .reg .pred p; setp.eq.u32 p, %2, 0; cp.async.cg.shared.global.L2::256B [%0], [%1], 16, p; }" ::"r"(shared),
      "l"(global), "r"(static_cast<unsigned>(live))
      : "memory");
}

__device__ __forceinline__ void store_16(std::uint64_t global, const uint4& value, bool live) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p st.global.v4.u32 [%0], {%1, %2, %3, %4}; }" ::"l"(global),
               "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w), "r"(static_cast<unsigned>(live))
               : "memory");
}

__device__ __forceinline__ void store_8(std::uint64_t global, uint2 value, bool live) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p st.global.v2.u32 [%0], {%1, %2}; }" ::"l"(global),
               "r"(value.x), "r"(value.y), "r"(static_cast<unsigned>(live)));
}

__device__ __forceinline__ void store_4(std::uint64_t global, unsigned value, bool live) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p st.global.u32 [%0], %1; }" ::"l"(global), "r"(value),
               "r"(static_cast<unsigned>(live)));
}

// mbarrier_wait for the main loops, which have no registers to spare for a clock: it traps after 2^25 tries.
__device__ __forceinline__ void mbarrier_wait_briefly(unsigned barrier, unsigned parity) {
  asm volatile(
      "{ .reg .pred p; .reg .u32 tries;\n"
      "mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @p bra DONE; mov.u32 tries, 0x2000000;\n"
      "AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @p bra DONE;\n"
      "sub.u32 tries, tries, 1; setp.ne.u32 p, tries, 0; @p bra AGAIN; trap;\n"
      "DONE: }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

// Unlike mbarrier_try_wait, this never pauses.
__device__ __forceinline__ bool mbarrier_test(unsigned barrier, unsigned parity) {
  unsigned done;
  asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
               : "=r"(done)
               : "r"(barrier), "r"(parity)
               : "memory");
  return done != 0;
}

// Counts as this thread's arrival once its cp.async copies so far have landed.
__device__ __forceinline__ void arrive_after_copies(unsigned barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

// Four 8 x 8 matrices; lane l gives the address of row l % 8 of matrix l / 8.
__device__ __forceinline__ void store_matrices(unsigned shared, const uint4& words) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared), "r"(words.x),
               "r"(words.y), "r"(words.z), "r"(words.w)
               : "memory");
}

__device__ __forceinline__ uint4 load_shared_16(unsigned shared) {
  uint4 value;
  asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "r"(shared)
               : "memory");
  return value;
}

__device__ __forceinline__ unsigned load_shared_word(unsigned shared) {
  unsigned value;
  asm volatile("ld.shared.u32 %0, [%1];" : "=r"(value) : "r"(shared) : "memory");
  return value;
}

__device__ __forceinline__ float load_shared_float(unsigned shared) {
  return __uint_as_float(load_shared_word(shared));
}

// The address that `shared` has in another block of the cluster.
__device__ __forceinline__ unsigned in_block(unsigned shared, int block) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared), "r"(block));
  return address;
}

__device__ __forceinline__ void arrive_in_cluster(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Without a branch.
__device__ __forceinline__ void arrive_in_cluster(unsigned barrier, bool live) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared::cluster.b64 _, [%0]; }" ::"r"(barrier),
               "r"(static_cast<unsigned>(live))
               : "memory");
}

// Counts as four bytes at the barrier.
__device__ __forceinline__ void send_in_cluster(unsigned address, int value, unsigned barrier) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];" ::"r"(address),
               "r"(value), "r"(barrier)
               : "memory");
}

// And this as sixteen.
__device__ __forceinline__ void send_in_cluster(unsigned address, std::uint64_t first, std::uint64_t second,
                                                unsigned barrier) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b64 [%0], {%1, %2}, [%3];" ::"r"(address),
               "l"(first), "l"(second), "r"(barrier)
               : "memory");
}

// The usual waits acquire within the block. After one of them, this makes what the other block sent visible too.
__device__ __forceinline__ void acquire_from_cluster(unsigned barrier, unsigned parity) {
  asm volatile(
      "{ .reg .pred p; mbarrier.test_wait.parity.acquire.cluster.shared::cta.b64 p, [%0], %1; @!p trap; }" ::"r"(
          barrier),
      "r"(parity)
      : "memory");
}

__device__ __forceinline__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

}  // namespace moebench::kernels
