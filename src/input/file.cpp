#include "input/file.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <utility>

#include "input/unicode.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

thread_local const FileObserver::Seen* file_observer = nullptr;

void normalize_line_ends(std::string& text) {
  std::size_t kept = 0;
  bool after_return = false;
  for (const char letter : text) {
    if (letter != '\n' || !after_return) text[kept++] = letter == '\r' ? '\n' : letter;
    after_return = letter == '\r';
  }
  text.resize(kept);
}

}  // namespace

std::string file_origin(const std::string& path, std::string_view what) {
  return fmt::format("{} '{}'", what, path);
}

std::string read_file_bytes(const std::string& path, std::string_view what, std::size_t max_bytes) {
  const std::string origin = file_origin(path, what);
  const auto too_large = [&] {
    return InputError("{} is larger than the limit of {}", origin, format_bytes(static_cast<double>(max_bytes)));
  };
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) throw InputError("{} is a folder, not a file", origin);
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (!error && size > max_bytes) throw too_large();

  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError("cannot read {}: {}", origin, std::generic_category().message(errno));
  std::string bytes;
  std::array<char, 1U << 16U> block{};
  while (file) {
    file.read(block.data(), block.size());
    bytes.append(block.data(), static_cast<std::size_t>(file.gcount()));
    if (bytes.size() > max_bytes) throw too_large();
  }
  if (file.bad()) throw InputError("cannot read {}: {}", origin, std::generic_category().message(errno));
  if (file_observer != nullptr) (*file_observer)(path, what, bytes);
  return bytes;
}

FileObserver::FileObserver(Seen seen) : seen_(std::move(seen)), outer_(std::exchange(file_observer, &seen_)) {}

FileObserver::~FileObserver() {
  file_observer = outer_;
}

std::string decode_text(std::string_view bytes, const std::string& origin) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (bytes.starts_with("\x1F\x8B")) throw InputError("{} is compressed; unpack it with gunzip", origin);
  std::string text = to_utf8(bytes);
  // A second mark is left by a program that took the first for text, and saved the file again.
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (text.find('\0') != std::string::npos) throw InputError("{} holds binary data, not text", origin);
  if (trimmed(text).empty()) throw InputError("{} is empty", origin);
  normalize_line_ends(text);
  return text;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::size_t length = std::min(text.size(), kLongest);
  while (length > 0 && length < text.size() && first_character(text.substr(length)).length == 0) --length;
  std::string shown(text.substr(0, length));
  std::replace_if(
      shown.begin(), shown.end(), [](unsigned char letter) { return letter < 0x20 || letter == 0x7F; }, ' ');
  return length < text.size() ? shown + "..." : shown;
}

}  // namespace moebench
