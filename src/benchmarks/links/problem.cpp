#include "benchmarks/links/problem.hpp"

namespace moebench::links {

LinkProblem::LinkProblem(Device& on, const LinkShape& shape, int sets) : device(on) {
  const int rank = on.world().rank();
  if (rank != shape.rank && rank != shape.peer) return;
  partner = rank == shape.rank ? shape.peer : shape.rank;
  sent = Tensor(on, kMessageType, 1, shape.bytes / size_of(kMessageType), sets);
  received = Tensor(on, kMessageType, 1, sent.columns(), sets);
}

void LinkProblem::load(const Inputs& inputs) {
  seed_ = inputs.data_seed;
  if (partner) sent.fill(message(device.world().rank(), *partner));
}

Verdict LinkProblem::verify(int set) {
  if (!partner) return {};
  RowSums oracle;
  oracle.copy(0, oracle.add_source(message(*partner, device.world().rank())), 0);
  return check_rows(device, "received", received.matrix(set), oracle);
}

}  // namespace moebench::links
