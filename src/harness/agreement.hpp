// Runs a step on all ranks and gives all of them the same outcome, so that they skip, go on or stop together.
#pragma once

#include <functional>
#include <string>

#include "results/record.hpp"
#include "runtime/world.hpp"

namespace moebench {

struct Outcome {
  Status status = Status::ok;
  std::string reason;

  bool ok() const { return status == Status::ok; }
};

class Agreement {
 public:
  // Collective. It talks on a communicator of its own, so that a rank that fails in the middle of a step can never be
  // matched with the step's own collectives on the others.
  explicit Agreement(const World& world) : ranks_(world.all().handle(), 0) {}

  // The gravest outcome of any rank. OutOfMemory and Declined count as skipped, and any other exception as failed.
  Outcome on(const std::function<Outcome()>& step) const;

 private:
  Communicator ranks_;
};

}  // namespace moebench
