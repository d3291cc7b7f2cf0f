#include "cli/parser/nccl_tests.hpp"

#include <algorithm>
#include <array>

namespace moebench {
namespace {

struct ForeignFlag {
  const char* letter;  // this and the name are null where moebench has them too
  const char* name;
  const char* where;  // a flag of the subcommands to which the advice applies
  const char* advice;
};

constexpr const char* kOneGpuEach = "each rank drives one GPU, so start a rank for each: mpirun -n GPUS moebench ...";

constexpr auto kNcclTestsFlags = std::to_array<ForeignFlag>({
    {"-g", "--ngpus", "--dry-run", kOneGpuEach},
    {"-t", "--nthreads", "--factor", kOneGpuEach},
    {"-d", "--datatype", "--dtype", "use --dtype, where bfloat16, half and float are bf16, fp16 and fp32"},
    {"-o", nullptr, "--factor", "the reduction is always a sum"},
    {"-c", "--check", "--factor", "every result is checked, outside the timed calls"},
    {"-i", "--stepbytes", "--factor", "use -f for a factor, or list the sizes with --elements"},
    {"-m", "--agg_iters", "--factor", "a sample holds as many calls as take a millisecond, and -n counts samples"},
    {"-G", "--cudagraph", "--factor", "calls run in a CUDA graph unless you give --launch eager"},
    {"-R", "--local_register", "--factor", "use --input symmetric; the variant nccl-window registers its buffers"},
    {"-a", "--average", "--factor", "a time is the slowest rank's, and --csv and --json hold each rank's"},
    {"-T", nullptr, "--factor", "use --timeout"},
    {nullptr, "--minbytes", "--factor", "use -b or --min-bytes"},
    {nullptr, "--maxbytes", "--factor", "use -e or --max-bytes"},
    {nullptr, "--stepfactor", "--factor", "use -f or --factor"},
    {nullptr, "--warmup_iters", "--factor", "use -w or --warmup"},
});

}  // namespace

std::optional<std::string> instead_of_nccl_tests_flag(const std::string& word, const std::vector<std::string>& known) {
  const std::string name = word.substr(0, word.find('='));
  // "-dtype" is more likely our own flag, short of a dash.
  if (std::ranges::count(known, "-" + name) > 0) return std::nullopt;
  for (const ForeignFlag& flag : kNcclTestsFlags) {
    const bool meant =
        (flag.letter != nullptr && name.starts_with(flag.letter)) || (flag.name != nullptr && name == flag.name);
    if (meant && std::ranges::count(known, flag.where) > 0) return flag.advice;
  }
  return std::nullopt;
}

}  // namespace moebench
