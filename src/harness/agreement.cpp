#include "harness/agreement.hpp"

#include "runtime/device.hpp"

namespace moebench {
namespace {

double gravity(Status status) {
  return status == Status::failed ? 3 : status == Status::wrong ? 2 : status == Status::skipped ? 1 : 0;
}

}  // namespace

Outcome Agreement::on(const std::function<Outcome()>& step) const {
  Outcome mine;
  try {
    mine = step();
  } catch (const OutOfMemory& error) {
    mine = {Status::skipped, error.what()};
  } catch (const Declined& error) {
    mine = {Status::skipped, error.what()};
  } catch (const std::exception& error) {
    mine = {Status::failed, error.what()};
  }
  const double gravest = ranks_.max(gravity(mine.status));
  for (const Status status : {Status::failed, Status::wrong, Status::skipped}) {
    if (gravity(status) == gravest) return {status, ranks_.first_message(mine.status == status ? mine.reason : "")};
  }
  return {};
}

}  // namespace moebench
