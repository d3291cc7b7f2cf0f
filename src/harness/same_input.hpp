// Each rank reads its own command line and its own files. Ranks that read different ones would verify against different
// oracles or make different calls, and so report wrong results or time out. All calls here are collective, and throw
// the same InputError on every rank.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/communicator.hpp"
#include "support/arguments.hpp"

namespace moebench {

// Something that must be the same on all ranks.
struct SharedInput {
  std::string topic;     // completes "the ranks have different ..."; several may have the same
  std::string identity;  // what is compared
  std::string shown;     // how a message gives it
};

// Those of `flags`. A file may have another path on each rank, and flags that only rank 0 heeds are left out.
std::vector<SharedInput> shared_flags(const std::vector<Flag>& flags, const Arguments& arguments);

// Names the first input that differs, and which ranks have what.
void refuse_different_inputs(const Communicator& ranks, const std::vector<SharedInput>& mine);

// Passes on an InputError of `read` on any rank, such as for a file that only some can open.
void agree_on_input(const Communicator& ranks, const std::function<void()>& read);

// The same, and refuses if `read` did not read the same bytes from files on all ranks.
void agree_on_files(const Communicator& ranks, const std::function<void()>& read);

}  // namespace moebench
