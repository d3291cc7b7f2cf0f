#include "harness/same_input.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "harness/same_work.hpp"
#include "input/file.hpp"
#include "results/display.hpp"
#include "results/output.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

// One rank's inputs by topic, each topic's in the order in which they were read.
using InputsByTopic = std::map<std::string, std::vector<SharedInput>>;

bool may_differ_between_ranks(const std::string& key) {
  const std::vector<Flag> outputs = output_flags();
  return key == "--timeout" || key == "--verbose" || key == "--anonymous" ||
         std::ranges::count(outputs, key, flag_key) > 0;
}

// A bare word may be a built-in name even where a folder has that name too.
bool is_path_value(const Flag& flag, const std::string& value) {
  if (flag.value == "FILE" || flag.value == "DIR") return true;
  std::error_code ignored;
  return flag.value.find("FILE") != std::string::npos &&
         (value.find('/') != std::string::npos || std::filesystem::is_regular_file(value, ignored));
}

std::vector<InputsByTopic> gather_inputs(const Communicator& ranks, const std::vector<SharedInput>& mine) {
  std::string lines;
  for (const SharedInput& input : mine) {
    lines += fmt::format("{}\n{}\n{}\n", input.topic, checksum(input.identity), printable(input.shown));
  }
  std::vector<InputsByTopic> all;
  for (const std::string& text : ranks.all_gather(lines)) {
    const std::vector<std::string> parts = split(text, '\n');
    InputsByTopic& inputs = all.emplace_back();
    for (std::size_t i = 0; i + 2 < parts.size(); i += 3) {
      inputs[parts[i]].push_back({parts[i], parts[i + 1], parts[i + 2]});
    }
  }
  return all;
}

// For each version of the topic's input number `index`, a text such as "ranks 0-2 have 'a.json'".
std::vector<std::string> versions_of(std::vector<InputsByTopic>& all, const std::string& topic, std::size_t index) {
  constexpr std::size_t kMostVersions = 4;
  std::vector<SharedInput> versions;
  std::map<std::string, std::vector<int>> holders;
  for (int rank = 0; rank < std::ssize(all); ++rank) {
    const std::vector<SharedInput>& inputs = all[rank][topic];
    const SharedInput input = index < inputs.size() ? inputs[index] : SharedInput{topic, "", "none"};
    if (!holders.contains(input.identity)) versions.push_back(input);
    holders[input.identity].push_back(rank);
  }
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < std::min(versions.size(), kMostVersions); ++i) {
    const std::vector<int>& ranks = holders[versions[i].identity];
    texts.push_back(fmt::format("{} {} {}", ranks_text(ranks), ranks.size() == 1 ? "has" : "have", versions[i].shown));
  }
  if (versions.size() > kMostVersions) texts.push_back(fmt::format("and {} more", versions.size() - kMostVersions));
  return texts;
}

}  // namespace

std::vector<SharedInput> shared_flags(const std::vector<Flag>& flags, const Arguments& arguments) {
  std::vector<SharedInput> inputs;
  for (const Flag& flag : flags) {
    const std::string key = flag_key(flag);
    if (may_differ_between_ranks(key)) continue;
    for (const std::string& value : arguments.texts(key)) {
      inputs.push_back({"values of " + key, is_path_value(flag, value) ? "a path" : "=" + value,
                        flag.value.empty() ? key : "'" + excerpt(value) + "'"});
    }
  }
  return inputs;
}

void refuse_different_inputs(const Communicator& ranks, const std::vector<SharedInput>& mine) {
  std::vector<InputsByTopic> all = gather_inputs(ranks, mine);
  std::map<std::string, std::size_t> counts;
  for (const InputsByTopic& of_rank : all) {
    for (const auto& [topic, inputs] : of_rank) counts[topic] = std::max(counts[topic], inputs.size());
  }
  for (const auto& [topic, count] : counts) {
    for (std::size_t index = 0; index < count; ++index) {
      const std::vector<std::string> versions = versions_of(all, topic, index);
      if (versions.size() > 1) throw InputError("the ranks have different {}: {}", topic, join(versions, "; "));
    }
  }
}

void agree_on_input(const Communicator& ranks, const std::function<void()>& read) {
  std::string complaint;
  try {
    read();
  } catch (const InputError& error) {
    complaint = error.what();
  }
  complaint = ranks.first_message(complaint);
  if (!complaint.empty()) throw InputError("{}", complaint);
}

void agree_on_files(const Communicator& ranks, const std::function<void()>& read) {
  if (ranks.size() == 1) return read();
  std::vector<SharedInput> files;
  std::set<std::string> paths;
  const FileObserver observer([&](const std::string& path, std::string_view what, std::string_view bytes) {
    if (!paths.insert(path).second) return;
    const std::string sum = checksum(bytes);
    files.push_back({fmt::format("{}s", what), sum,
                     fmt::format("'{}' ({}, checksum {})", path, count_text(bytes.size(), "byte"), sum)});
  });
  agree_on_input(ranks, read);
  refuse_different_inputs(ranks, files);
}

}  // namespace moebench
