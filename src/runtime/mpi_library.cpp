#include "runtime/mpi_library.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <optional>

#include "runtime/communicator.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

struct LauncherClaim {
  const char* variable;
  std::int64_t size;
  std::int64_t rank;
};

// The innermost launcher comes first: mpirun inside a Slurm step inherits Slurm's variables.
std::optional<LauncherClaim> launcher_claim() {
  constexpr std::array<std::array<const char*, 2>, 4> kVariables{{{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
                                                                  {"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK"},
                                                                  {"PMI_SIZE", "PMI_RANK"},
                                                                  {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"}}};
  const auto number = [](const char* name) {
    const char* text = std::getenv(name);
    return text == nullptr ? std::nullopt : parse_size(text);
  };
  for (const auto& [size, rank] : kVariables) {
    if (const auto count = number(size)) return LauncherClaim{size, *count, number(rank).value_or(0)};
  }
  return std::nullopt;
}

// Read before MPI_Init, which may set these variables itself.
const std::optional<LauncherClaim>& claim_at_start() {
  static const std::optional<LauncherClaim> claim = launcher_claim();
  return claim;
}

}  // namespace

bool launched_as_one_of_several() {
  return claim_at_start() && claim_at_start()->size > 1;
}

MpiLibrary::MpiLibrary() {
  claim_at_start();
  // A lone process spawns nothing, so Open MPI need not start a daemon for it.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  int provided = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided), "MPI_Init_thread");
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
}

MpiLibrary::~MpiLibrary() {
  MPI_Finalize();
}

void MpiLibrary::check_launcher() const {
  if (size_ > 1 || !launched_as_one_of_several()) return;
  throw InputError(
      "the launcher started {} ranks ({}), but MPI sees 1. The launcher belongs to another MPI than moebench was built "
      "with ({}): use that MPI's mpirun, or srun --mpi=pmix",
      claim_at_start()->size, claim_at_start()->variable, version());
}

bool MpiLibrary::speaks() const {
  return size_ == 1 && launched_as_one_of_several() ? claim_at_start()->rank == 0 : rank_ == 0;
}

void MpiLibrary::let_the_speaker_finish() const {
  if (size_ == 1 && !speaks()) sleep(1);
}

std::string MpiLibrary::host_name() {
  std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
  int length = 0;
  check_mpi(MPI_Get_processor_name(name.data(), &length), "MPI_Get_processor_name");
  return name.data();
}

std::string MpiLibrary::version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string whole = text.data();
  return whole.substr(0, whole.find_first_of(",\n"));
}

}  // namespace moebench
