#include "runtime/communicator.hpp"

#include <algorithm>
#include <array>
#include <climits>

#include "runtime/watchdog.hpp"
#include "support/error.hpp"

namespace moebench {
namespace {

int mpi_count(std::int64_t count) {
  if (count > INT_MAX) throw RunError("{} items are more than one MPI call can carry", count);
  return static_cast<int>(count);
}

struct Blocks {
  std::vector<int> counts;
  std::vector<int> offsets;
  std::int64_t total = 0;

  explicit Blocks(const std::vector<std::int64_t>& sizes) {
    for (const std::int64_t size : sizes) {
      counts.push_back(mpi_count(size));
      offsets.push_back(mpi_count(total));
      total += size;
    }
  }
};

template <typename Call, typename... Arguments>
void wait_in(const char* name, Call call, Arguments... arguments) {
  const Waiting waiting(name);
  check_mpi(call(arguments...), name);
}

}  // namespace

void check_mpi(int code, const char* what) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw RunError("{} failed: {}", what, text.data());
}

Communicator::Communicator(MPI_Comm parent, int color) {
  wait_in("MPI_Comm_split", MPI_Comm_split, parent, color, 0, &handle_);
  MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN);
  MPI_Comm_rank(handle_, &rank_);
  MPI_Comm_size(handle_, &size_);
}

Communicator::~Communicator() {
  MPI_Comm_free(&handle_);
}

void Communicator::barrier() const {
  wait_in("MPI_Barrier", MPI_Barrier, handle_);
}

bool Communicator::any(bool mine) const {
  return max(mine ? 1 : 0) > 0;
}

double Communicator::max(double mine) const {
  wait_in("MPI_Allreduce", MPI_Allreduce, MPI_IN_PLACE, &mine, 1, MPI_DOUBLE, MPI_MAX, handle_);
  return mine;
}

void Communicator::sum(float* values, std::int64_t count) const {
  wait_in("MPI_Allreduce", MPI_Allreduce, MPI_IN_PLACE, values, mpi_count(count), MPI_FLOAT, MPI_SUM, handle_);
}

void Communicator::sum_slices(const float* values, float* my_slice, std::int64_t slice) const {
  wait_in("MPI_Reduce_scatter_block", MPI_Reduce_scatter_block, values, my_slice, mpi_count(slice), MPI_FLOAT, MPI_SUM,
          handle_);
}

void Communicator::all_gather_bytes(const void* mine, void* all, std::int64_t bytes_each) const {
  const int count = mpi_count(bytes_each);
  wait_in("MPI_Allgather", MPI_Allgather, mine, count, MPI_BYTE, all, count, MPI_BYTE, handle_);
}

std::vector<std::string> Communicator::all_gather(const std::string& mine) const {
  const Blocks blocks(all_gather(static_cast<std::int64_t>(mine.size())));
  std::vector<std::string> texts(size_);
  if (blocks.total == 0) return texts;
  std::string joined(blocks.total, '\0');
  wait_in("MPI_Allgatherv", MPI_Allgatherv, mine.data(), blocks.counts[rank_], MPI_BYTE, joined.data(),
          blocks.counts.data(), blocks.offsets.data(), MPI_BYTE, handle_);
  for (int rank = 0; rank < size_; ++rank) texts[rank] = joined.substr(blocks.offsets[rank], blocks.counts[rank]);
  return texts;
}

std::string Communicator::first_message(const std::string& mine) const {
  const std::vector<std::string> messages = all_gather(mine);
  const auto first = std::find_if(messages.begin(), messages.end(), [](const auto& text) { return !text.empty(); });
  if (first == messages.end()) return {};
  if (std::count(messages.begin(), messages.end(), *first) == size_) return *first;
  int in_job = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &in_job);
  return fmt::format("rank {}: {}", all_gather(in_job)[first - messages.begin()], *first);
}

void Communicator::swap_with(int peer, const void* send, std::int64_t send_bytes, void* receive,
                             std::int64_t receive_bytes) const {
  wait_in("MPI_Sendrecv", MPI_Sendrecv, send, mpi_count(send_bytes), MPI_BYTE, peer, 0, receive,
          mpi_count(receive_bytes), MPI_BYTE, peer, 0, handle_, MPI_STATUS_IGNORE);
}

void Communicator::all_to_all(const void* send, const std::vector<std::int64_t>& send_bytes, void* receive,
                              const std::vector<std::int64_t>& receive_bytes) const {
  const Blocks out(send_bytes);
  const Blocks in(receive_bytes);
  wait_in("MPI_Alltoallv", MPI_Alltoallv, send, out.counts.data(), out.offsets.data(), MPI_BYTE, receive,
          in.counts.data(), in.offsets.data(), MPI_BYTE, handle_);
}

}  // namespace moebench
