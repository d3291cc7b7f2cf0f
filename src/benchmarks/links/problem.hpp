// The data and the oracle of two ranks that send each other a message in turn. The other ranks are idle.
#pragma once

#include <array>
#include <optional>

#include "harness/benchmark.hpp"
#include "runtime/tensor.hpp"

namespace moebench::links {

constexpr DType kMessageType = DType::bf16;

struct LinkShape {
  int rank = 0;
  int peer = 0;
  std::int64_t bytes = 0;  // each way
};

class LinkProblem final : public Problem {
 public:
  LinkProblem(Device& on, const LinkShape& shape, int sets);

  void load(const Inputs& inputs) override;
  void reset() override { received.poison(); }
  Verdict verify(int set) override;

  // Whether this rank sends in the first turn and in the second.
  std::array<bool, 2> turns() const {
    const bool first = device.world().rank() < partner;
    return {first, !first};
  }

  Device& device;
  std::optional<int> partner;  // nothing on an idle rank, whose tensors are empty
  Tensor sent;
  Tensor received;

 private:
  Source message(int from, int to) const { return {source_key(seed_, to, from), kMessageType}; }

  std::uint64_t seed_ = 0;
};

}  // namespace moebench::links
