#include "kernels/gemm/shard_flags.hpp"

#include "runtime/gpu/gpu.hpp"
#include "runtime/tensor.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench {
namespace {

// Each shard is one word that names its call and its rank. Returns what each call gathered.
std::vector<std::int32_t> gather_words(Gpu& gpu, std::uint32_t first_epoch, int calls) {
  const Communicator& node = gpu.world().node();
  constexpr std::int64_t kWord = sizeof(std::int32_t);
  const auto flag_bytes = static_cast<std::int64_t>(kernels::ShardFlags::bytes(node.size()));
  const SymmetricMemory memory = gpu.symmetric(flag_bytes + node.size() * kWord);
  const kernels::ShardFlags flags{*memory, node.size(), node.rank()};
  const std::vector<std::uint32_t> epochs(1 + kernels::kMaxDomainPeers, first_epoch);
  gpu.upload(flags.epochs(node.rank()), epochs.data(), std::ssize(epochs) * kWord);
  std::vector<std::int32_t> words(calls);
  for (int call = 0; call < calls; ++call) words[call] = call * node.size() + node.rank();
  Tensor own(gpu, DType::int32, 1, calls);
  own.upload(words);
  const Tensor seen(gpu, DType::int32, calls, node.size());
  gpu.synchronize();
  node.barrier();

  for (int call = 0; call < calls; ++call) {
    check_cuda(kernels::open_gather(flags, gpu.launch()), "open_gather");
    for (int peer = 0; peer < node.size(); ++peer) {
      gpu.copy(memory->at<std::int32_t>(peer, flag_bytes) + node.rank(), own.data<std::int32_t>() + call, kWord);
      check_cuda(kernels::announce_shard(flags, peer, node.rank(), gpu.stream()), "announce_shard");
    }
    check_cuda(kernels::wait_for_shards(flags, gpu.launch()), "wait_for_shards");
    gpu.copy(seen.data<std::int32_t>() + call * seen.columns(), memory->at<char>(node.rank(), flag_bytes),
             node.size() * kWord);
    check_cuda(kernels::close_gather(flags, gpu.launch()), "close_gather");
  }
  gpu.synchronize();
  node.barrier();
  return seen.download<std::int32_t>();
}

TEST(ShardFlags, CallsWithoutABarrierStayApartWhileEpochsWrap) {
  MOEBENCH_NEEDS_GPU();
  const auto calls = static_cast<int>(test::setting("MOEBENCH_SOAK_CALLS", 20));
  for (const std::uint32_t first_epoch : {0x7ffffffeU, 0xfffffffeU}) {
    const std::vector<std::int32_t> words = gather_words(Gpu::of(test::device()), first_epoch, calls);
    for (int i = 0; i < std::ssize(words); ++i) EXPECT_EQ(words[i], i);
  }
}

}  // namespace
}  // namespace moebench
