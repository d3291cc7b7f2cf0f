// A group of MPI ranks. All calls are blocking, and collective unless they say otherwise; the Watchdog bounds them.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

namespace moebench {

// Throws a RunError for anything but MPI_SUCCESS.
void check_mpi(int code, const char* what);

class Communicator {
 public:
  // The ranks of `parent` that give the same `color`, in their order there.
  Communicator(MPI_Comm parent, int color);
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  int rank() const { return rank_; }
  int size() const { return size_; }
  MPI_Comm handle() const { return handle_; }

  void barrier() const;
  bool any(bool mine) const;
  double max(double mine) const;
  double min(double mine) const { return -max(-mine); }
  void sum(float* values, std::int64_t count) const;  // in place
  void sum_slices(const float* values, float* my_slice, std::int64_t slice) const;

  template <typename T>
  std::vector<T> all_gather(const T& mine) const {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_same_v<T, bool>);
    std::vector<T> all(size_);
    all_gather_bytes(&mine, all.data(), sizeof(T));
    return all;
  }
  std::vector<std::string> all_gather(const std::string& mine) const;
  void all_gather_bytes(const void* mine, void* all, std::int64_t bytes_each) const;

  // The lowest rank's message that is not empty, with that rank named unless all say the same.
  std::string first_message(const std::string& mine) const;

  // Blocks lie packed in rank order on both sides; `send_bytes` and `receive_bytes` have one entry per rank.
  void all_to_all(const void* send, const std::vector<std::int64_t>& send_bytes, void* receive,
                  const std::vector<std::int64_t>& receive_bytes) const;

  // Only this rank and `peer` call it. Each receives as many bytes as the other sends.
  void swap_with(int peer, const void* send, std::int64_t send_bytes, void* receive, std::int64_t receive_bytes) const;

 private:
  MPI_Comm handle_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace moebench
