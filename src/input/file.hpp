// Reads a user's file as UTF-8 text with '\n' line ends, however it was saved. Faults are InputErrors.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace moebench {

constexpr std::size_t kMaxConfigBytes = std::size_t{16} << 20;  // layer, hardware, suite and threshold files
constexpr std::size_t kMaxDataBytes = std::size_t{1} << 30;     // load and result files

// How messages name a file: "suite file 'a.json'", where `what` is "suite file".
std::string file_origin(const std::string& path, std::string_view what);

// Also reads pipes.
std::string read_file_bytes(const std::string& path, std::string_view what, std::size_t max_bytes);

// While it lives, `seen` is called for each file that read_file_bytes returns on this thread.
class FileObserver {
 public:
  using Seen = std::function<void(const std::string& path, std::string_view what, std::string_view bytes)>;

  explicit FileObserver(Seen seen);
  ~FileObserver();
  FileObserver(const FileObserver&) = delete;
  FileObserver& operator=(const FileObserver&) = delete;

 private:
  Seen seen_;
  const Seen* outer_;
};

// Takes every encoding of to_utf8. Refuses binary data, and text that is empty or blank.
std::string decode_text(std::string_view bytes, const std::string& origin);

// A piece of a user's file as a message can show it: short, and without control characters.
std::string excerpt(std::string_view text);

}  // namespace moebench
