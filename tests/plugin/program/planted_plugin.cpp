// An all-gather on the CPU, with the fault that $PLANTED names. It strikes only in cases of more than 6 elements, and
// only on the rank $VICTIM if that is set. $NAME and $OPS replace those of the variant, and $SECOND names a second one.
#include <moebench/plugin.h>
#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr const char* kHostileText = "=cmd|</svg><script>alert(1)</script>\"\x1b[2J\xff\n{}";

const char* setting(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

bool planted(const std::string& fault) {
  return fault == setting("PLANTED", "");
}

bool strikes(const MoebenchCase* c, const std::string& fault) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::string own = std::to_string(rank);
  return planted(fault) && moebench_number(c, "elements") > 6 && own == setting("VICTIM", own.c_str());
}

// The faults that any function can have.
int step(MoebenchCase* c, const std::string& name) {
  if (strikes(c, name + "-throws")) throw std::runtime_error("it broke");
  if (strikes(c, name + "-throws-a-number")) throw 7;
  if (strikes(c, name + "-fails")) return moebench_say(c, MOEBENCH_FAILED, "it gave up");
  if (strikes(c, name + "-declines")) return moebench_say(c, MOEBENCH_DECLINED, kHostileText);
  if (strikes(c, name + "-returns-9")) return 9;
  if (strikes(c, name + "-aborts")) std::abort();
  while (strikes(c, name + "-hangs")) sleep(1);
  return MOEBENCH_OK;
}

int plan(MoebenchCase* c) {
  if (strikes(c, "free-tolerance")) c->roundings = 1U << 20U;
  if (strikes(c, "eager")) c->needs = MOEBENCH_NEEDS_EAGER;
  if (strikes(c, "greedy")) c->memory_bytes = std::int64_t{1} << 50;
  return step(c, "plan");
}

int prepare(MoebenchCase* c) {
  memset(c->note, 'n', sizeof c->note);  // without an end
  memcpy(c->note, kHostileText, strlen(kHostileText));
  const int status = step(c, "prepare");
  if (status == MOEBENCH_OK) c->state = new std::vector<std::uint16_t>(moebench_tensor(c, 0, "y")->shape[0]);
  return status;
}

std::vector<std::uint16_t>& own_output(const MoebenchCase* c) {
  return *static_cast<std::vector<std::uint16_t>*>(c->state);
}

int enqueue(MoebenchCase* c) {
  if (const int status = step(c, "enqueue"); status != MOEBENCH_OK) return status;
  const DLTensor* x = moebench_tensor(c, c->set, "x");
  const auto count = static_cast<int>(x->shape[0]);
  MPI_Allgather(x->data, count, MPI_UINT16_T, own_output(c).data(), count, MPI_UINT16_T,
                MPI_Comm_f2c(static_cast<MPI_Fint>(c->mpi_comm)));
  if (strikes(c, "wrong")) own_output(c).back() ^= 1U;
  if (strikes(c, "spoils-its-input")) memset(x->data, 0, count * sizeof(std::uint16_t));
  return MOEBENCH_OK;
}

int collect(MoebenchCase* c) {
  if (strikes(c, "writes-nothing")) return MOEBENCH_OK;
  memcpy(moebench_tensor(c, c->set, "y")->data, own_output(c).data(), own_output(c).size() * sizeof(std::uint16_t));
  return step(c, "collect");
}

int release(MoebenchCase* c) {
  delete &own_output(c);
  return step(c, "release");
}

}  // namespace

const MoebenchPlugin* moebench_plugin() {
  if (planted("entry-throws")) throw std::runtime_error("it broke");
  while (planted("entry-hangs")) sleep(1);
  static std::vector<MoebenchVariant> variants{{.name = setting("NAME", "planted"),
                                                .ops = setting("OPS", "all_gather"),
                                                .plan = plan,
                                                .prepare = prepare,
                                                .enqueue = planted("no-enqueue") ? nullptr : enqueue,
                                                .collect = collect,
                                                .release = release}};
  if (const char* second = std::getenv("SECOND")) {
    variants.push_back({.name = second, .ops = "all_gather, allreduce", .enqueue = [](MoebenchCase*) { return 0; }});
  }
  static const MoebenchPlugin plugin{MOEBENCH_PLUGIN_ABI + (planted("other-abi") ? 1 : 0),
                                     planted("no-variants") ? 0 : static_cast<int>(variants.size()), variants.data()};
  return planted("null") ? nullptr : &plugin;
}
