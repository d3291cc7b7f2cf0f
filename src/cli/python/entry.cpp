// The program as a function, which `python -m moebench` calls.
#include "benchmarks/registry.hpp"
#include "cli/commands.hpp"
#include "cli/program.hpp"

// `words` is the command line without the program's name. Returns the exit code. A process may call it once.
extern "C" [[gnu::visibility("default")]] int moebench_main(int count, const char* const* words,
                                                            moebench::PythonLoader load_python) {
  return moebench::run_program({words, words + count}, moebench::job_commands(moebench::benchmarks(), load_python),
                               moebench::host_commands());
}
