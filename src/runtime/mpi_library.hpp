// MPI's start and end, and what the launcher says of the job.
#pragma once

#include <string>

namespace moebench {

// Whether mpirun, mpiexec or srun started this process as one of several.
bool launched_as_one_of_several();

class MpiLibrary {
 public:
  MpiLibrary();
  ~MpiLibrary();
  MpiLibrary(const MpiLibrary&) = delete;
  MpiLibrary& operator=(const MpiLibrary&) = delete;

  // Throws an InputError when the launcher started more ranks than MPI sees, as another MPI's mpirun does.
  void check_launcher() const;
  // Whether this process speaks for the job. That is one process even under the wrong launcher.
  bool speaks() const;
  // Under the wrong launcher nothing ties the processes together, and the first to exit gets the others killed.
  void let_the_speaker_finish() const;

  static std::string version();
  static std::string host_name();

 private:
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace moebench
