#include "runtime/watchdog.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <utility>

#include "support/error.hpp"
#include "support/stopwatch.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

enum Tag { kGreeting, kAlarm, kRollCall, kAnswer };
constexpr double kTickSeconds = 0.02;
constexpr double kRollCallSeconds = 0.5;
constexpr double kStoppedSeconds = 1;
constexpr std::array kEndingSignals{SIGINT, SIGTERM};

std::atomic<const char*> current_wait = nullptr;
std::atomic<double> current_wait_start = 0;
std::atomic<int> distrusts = 0;
std::atomic<int> caught_signal = 0;

void note_signal(int number) {
  caught_signal = number;
}

void pause_for(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

struct Message {
  int source = 0;
  std::string text;
};

// Never waits: even a few bytes can block in MPI_Send until a stopped receiver accepts a connection or drains one. The
// send may outlive this call, so `literal` must be one.
void post(const Communicator& channel, int to, Tag tag, std::string_view literal = "") {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(literal.data(), static_cast<int>(literal.size()), MPI_CHAR, to, tag, channel.handle(), &request);
  MPI_Request_free(&request);
}

// MPI may connect two ranks only at their first message. A roll call is too short for that on a large job.
void greet_rank_zero(const Communicator& channel) {
  const Waiting waiting("MPI_Sendrecv");
  const auto greet = [&](int rank) {
    MPI_Sendrecv(nullptr, 0, MPI_CHAR, rank, kGreeting, nullptr, 0, MPI_CHAR, rank, kGreeting, channel.handle(),
                 MPI_STATUS_IGNORE);
  };
  if (channel.rank() != 0) return greet(0);
  for (int rank = 1; rank < channel.size(); ++rank) greet(rank);
}

std::optional<Message> poll(const Communicator& channel, Tag tag) {
  int arrived = 0;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, tag, channel.handle(), &arrived, &status);
  if (arrived == 0) return std::nullopt;
  std::array<char, 128> text{};
  MPI_Recv(text.data(), text.size() - 1, MPI_CHAR, status.MPI_SOURCE, tag, channel.handle(), MPI_STATUS_IGNORE);
  return Message{status.MPI_SOURCE, text.data()};
}

// What the main thread has been waiting in for at least `seconds`; empty otherwise.
std::string_view wait_longer_than(double seconds) {
  const char* what = current_wait;
  return what != nullptr && monotonic_seconds() - current_wait_start > seconds ? what : "";
}

std::string blame(const std::vector<std::optional<std::string>>& answers) {
  std::vector<int> silent;
  std::vector<int> elsewhere;
  std::vector<std::string> waits;
  for (int rank = 0; rank < std::ssize(answers); ++rank) {
    if (!answers[rank]) {
      silent.push_back(rank);
    } else if (answers[rank]->empty()) {
      elsewhere.push_back(rank);
    } else {
      waits.push_back(fmt::format("rank {} in {}", rank, *answers[rank]));
    }
  }
  if (!silent.empty()) return fmt::format("for {} (no answer: stopped or dead)", ranks_text(silent));
  if (!elsewhere.empty()) return fmt::format("for {} (running, but not in the call)", ranks_text(elsewhere));
  return "with " + join(waits, ", ");
}

}  // namespace

Waiting::Waiting(const char* what) : outermost_(current_wait == nullptr) {
  if (!outermost_) return;
  current_wait_start = monotonic_seconds();
  current_wait = what;
}

Waiting::~Waiting() {
  if (outermost_) current_wait = nullptr;
}

Distrust::Distrust() {
  ++distrusts;
}

Distrust::~Distrust() {
  --distrusts;
}

bool is_time_out(const std::string& reason) {
  return reason.starts_with("timed out");
}

Watchdog::LastWords::LastWords(Watchdog& watchdog, Handler handler) : watchdog_(&watchdog) {
  const std::lock_guard lock(watchdog_->mutex_);
  watchdog_->handler_ = std::move(handler);
}

Watchdog::LastWords::~LastWords() {
  const std::lock_guard lock(watchdog_->mutex_);
  watchdog_->handler_ = nullptr;
}

Watchdog::Watchdog(double timeout_seconds) : channel_(MPI_COMM_WORLD, 0), timeout_seconds_(timeout_seconds) {
  int level = 0;
  MPI_Query_thread(&level);
  can_talk_ = level == MPI_THREAD_MULTIPLE && channel_.size() > 1;
  for (const int number : kEndingSignals) std::signal(number, note_signal);
  thread_ = std::thread([this] { watch(); });
  if (can_talk_) greet_rank_zero(channel_);
}

Watchdog::~Watchdog() {
  stop_ = true;
  thread_.join();
  for (const int number : kEndingSignals) std::signal(number, SIG_DFL);
}

void Watchdog::watch() {
  const bool first = channel_.rank() == 0;
  bool called = false;
  Stopwatch tick;
  double woke_at = -INFINITY;  // from being stopped; that time is no wait for the others
  for (; !stop_; pause_for(kTickSeconds)) {
    if (std::exchange(tick, {}).seconds() > std::max(kStoppedSeconds, timeout_seconds_ / 2))
      woke_at = monotonic_seconds();
    const bool just_woke = monotonic_seconds() - woke_at < timeout_seconds_ + grace_seconds_;
    if (caught_signal != 0) {
      end_job(caught_signal == SIGINT ? "interrupted" : "terminated by the launcher or a signal", first);
    }
    const bool bounded = channel_.size() > 1 || distrusts > 0;
    const bool late = bounded && !just_woke && !wait_longer_than(timeout_seconds_ + grace_seconds_).empty();
    if (!can_talk_) {
      if (late) end_job(fmt::format("timed out in {}", wait_longer_than(0)), true);
    } else if (first) {
      if (!late && !poll(channel_, kAlarm)) continue;
      // The launcher wakes a stopped rank to end it. The others are gone by then, and not to blame.
      end_job("timed out waiting " + (just_woke ? "for rank 0 (it was stopped)" : call_roll()), true);
    } else {
      called = answer_roll_call() || called;
      if (late) alarm_rank_zero(called);
    }
  }
}

bool Watchdog::answer_roll_call() const {
  if (!poll(channel_, kRollCall)) return false;
  post(channel_, 0, kAnswer, wait_longer_than(0));
  return true;
}

std::string Watchdog::call_roll() const {
  std::vector<std::optional<std::string>> answers(channel_.size());
  answers[0] = wait_longer_than(0);
  for (int rank = 1; rank < channel_.size(); ++rank) post(channel_, rank, kRollCall);
  for (const Stopwatch watch; watch.seconds() < kRollCallSeconds; pause_for(kTickSeconds)) {
    while (const auto answer = poll(channel_, kAnswer)) answers[answer->source] = answer->text;
  }
  return blame(answers);
}

// A live rank 0 has the launcher end this process. Otherwise the ranks give up one after another, so that one speaks.
void Watchdog::alarm_rank_zero(bool called) {
  post(channel_, 0, kAlarm);
  const double patience = 3 * kRollCallSeconds + (channel_.rank() == 1 ? 0 : 4);
  for (const Stopwatch watch; watch.seconds() < (called ? 10 : patience) && caught_signal == 0;
       pause_for(kTickSeconds)) {
    called = answer_roll_call() || called;
  }
  end_job("timed out waiting for rank 0 (no answer: stopped or dead)", !called && caught_signal == 0);
}

void Watchdog::end_job(const std::string& reason, bool speak) {
  const std::lock_guard lock(mutex_);
  try {
    if (handler_) handler_(reason);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "moebench: %s\n", error.what());
  }
  if (speak) std::fprintf(stderr, "moebench: %s\n", reason.c_str());
  std::fflush(nullptr);
  // Cancelled kernels need a moment to end, and the first rank to exit gets rank 0 killed while it may be writing.
  pause_for(channel_.rank() == 0 ? 0.1 : 0.5);
  std::_Exit(static_cast<int>(ExitCode::failure));
}

}  // namespace moebench
