// Ends the job when a rank has waited too long for the others, or on Ctrl-C, after saving what is finished.
//
// Each rank runs a thread. One whose main thread has been inside a `Waiting` for longer than the time-out alarms rank
// 0. Rank 0 then calls the roll, and names the ranks that do not answer, or else those that wait for nobody.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "runtime/communicator.hpp"

namespace moebench {

// Marks a call of the main thread that may block on other ranks. `what` must be a literal.
class Waiting {
 public:
  explicit Waiting(const char* what);
  ~Waiting();
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;

 private:
  bool outermost_;
};

// While it lives, waits are bounded in a job of one rank too. Code that is not ours has no time-out of its own.
class Distrust {
 public:
  Distrust();
  ~Distrust();
  Distrust(const Distrust&) = delete;
  Distrust& operator=(const Distrust&) = delete;
};

// Whether the watchdog gives this reason for a time-out, and not for a signal.
bool is_time_out(const std::string& reason);

class Watchdog {
 public:
  using Handler = std::function<void(const std::string& reason)>;

  explicit Watchdog(double timeout_seconds);  // collective
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  // Waits a little longer than the time-out, so that a kernel with the same bound reports first.
  void defer_to_kernels() { grace_seconds_ = 2; }

  // While it lives, its handler is called on the watchdog's thread before the process ends with exit code 4.
  class LastWords {
   public:
    LastWords(Watchdog& watchdog, Handler handler);
    ~LastWords();
    LastWords(const LastWords&) = delete;
    LastWords& operator=(const LastWords&) = delete;

   private:
    Watchdog* watchdog_;
  };

 private:
  void watch();
  bool answer_roll_call() const;
  std::string call_roll() const;
  [[noreturn]] void alarm_rank_zero(bool called);
  [[noreturn]] void end_job(const std::string& reason, bool speak);

  Communicator channel_;
  double timeout_seconds_;
  std::atomic<double> grace_seconds_ = 0;
  bool can_talk_ = false;  // MPI may be called from a second thread
  std::mutex mutex_;
  Handler handler_;
  std::atomic<bool> stop_ = false;
  std::thread thread_;
};

}  // namespace moebench
