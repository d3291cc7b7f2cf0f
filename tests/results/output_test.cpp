#include "results/output.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cmath>

#include "results/formats.hpp"
#include "results/read.hpp"
#include "tests/results/samples.hpp"

namespace moebench::test {
namespace {

namespace fs = std::filesystem;
using OutputFile = InScratchFolder;

template <typename Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

Outputs outputs_for(const std::vector<OutputPath>& flags) {
  Arguments arguments;
  for (const auto& [flag, value] : flags) arguments.add(flag, value);
  return Outputs(arguments);
}

TEST_F(OutputFile, CheckingTouchesNothing) {
  check_writable(write("old.json", "kept"));
  check_writable(path("new.json"));
  EXPECT_EQ(read("old.json"), "kept");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(OutputFile, RefusesWhatCannotBeWritten) {
  fs::create_symlink("loop", path("loop"));
  const std::vector<std::pair<std::string, std::string>> causes{{"", "empty"},
                                                                {path("."), "a folder"},
                                                                {path("new/"), "a folder"},
                                                                {path("absent/x.json"), "does not exist"},
                                                                {write("file", "") + "/x.json", "Not a directory"},
                                                                {path(std::string(300, 'x')), "too long"},
                                                                {path("loop"), "symbolic links"}};
  for (const auto& cause : causes) {
    EXPECT_THAT(refusal_of([&] { check_writable(cause.first); }), testing::HasSubstr(cause.second));
  }
}

TEST_F(OutputFile, ReplacesWholeAndKeepsLinkAndPermissions) {
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(write("real", "old text"), private_file);
  fs::create_symlink("real", path("link"));
  std::ifstream early_reader(path("real"));
  write_output(path("link"), "new");

  std::string seen;
  std::getline(early_reader, seen);
  EXPECT_EQ(seen, "old text");
  EXPECT_EQ(read("real"), "new");
  EXPECT_TRUE(fs::is_symlink(path("link")));
  EXPECT_EQ(fs::status(path("real")).permissions(), private_file);
  EXPECT_EQ(file_count(), 2);
}

TEST_F(OutputFile, FollowsADanglingLinkAndTakesAnyName) {
  const std::string name = "\xff" + std::string(254, 'x');
  fs::create_symlink(name, path("link"));
  check_writable(path("link"));
  write_output(path("link"), "text");
  EXPECT_EQ(read(name), "text");
}

TEST_F(OutputFile, RefusesOneFileUnderTwoNames) {
  const auto refusal = [](const std::vector<OutputPath>& flags) { return refusal_of([&] { outputs_for(flags); }); };
  fs::create_symlink("a", path("link"));
  EXPECT_THAT(refusal({{"--json", path("./a")}, {"--csv", path("link")}}), testing::HasSubstr("both write to"));
  EXPECT_THAT(refusal({{"--json", "-"}, {"--csv", "-"}}), testing::HasSubstr("standard output"));
  EXPECT_THAT(refusal({{"--json", write("config.json", "{}")}, {"--model", path(".")}}),
              testing::HasSubstr("would overwrite the input"));
  EXPECT_EQ(refusal({{"--json", "/dev/null"}, {"--csv", "/dev/null"}}), "accepted");
}

TEST_F(OutputFile, APipeIsWrittenOnlyAtTheEnd) {
  ASSERT_EQ(mkfifo(path("pipe").c_str(), S_IRWXU), 0);
  const int reader = open(path("pipe").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  const Outputs outputs = outputs_for({{"--bencher", path("pipe")}, {"--json", path("run.json")}});
  outputs.checkpoint({.complete = false});
  EXPECT_FALSE(read_result_file(path("run.json")).complete);
  outputs.finish({});

  std::array<char, 64> received{};
  EXPECT_EQ(::read(reader, received.data(), received.size()), 3);
  EXPECT_STREQ(received.data(), "{}\n");
  EXPECT_TRUE(fs::is_fifo(path("pipe")));
  close(reader);
}

TEST_F(OutputFile, OneFailureDoesNotCostTheOtherFiles) {
  fs::create_directory(path("gone"));
  const Outputs outputs = outputs_for({{"--json", path("gone/run.json")}, {"--csv", path("run.csv")}});
  fs::remove(path("gone"));
  EXPECT_THROW(outputs.finish({}), RunError);
  EXPECT_THAT(read("run.csv"), testing::StartsWith("id,"));
}

TEST_F(OutputFile, ResultsSurviveTheRoundTrip) {
  ResultFile file{{{{"gpu", std::string("G")}}, {{"hbm_gbps", 3350.5}}, {{"NCCL_ALGO", std::string("Ring")}}},
                  false,
                  "interrupted",
                  {sample_record("ours", 15.125), sample_record("bad\xff", 1, Role::baseline)}};
  file.results[0].details = {{"flag", true}, {"list", std::vector<double>{1, 2.5}}};
  file.results[0].rank_time_us = {15, 15.125};
  file.results[0].ranks = 2;
  file.results[0].rank_work = RankWork::collective;
  file.context.sites = {{"a", "G", "GPU-0"}, {"b", "", ""}};
  file.results[1].status = Status::wrong;
  file.results[1].max_error = NAN;
  file.results[1].ceiling = true;
  const std::string text = to_result_json(file);

  ResultFile again = read_result_file(write("run.json", text));
  EXPECT_EQ(to_result_json(again), text);
  EXPECT_EQ(again.context.sites, file.context.sites);
  EXPECT_EQ(again.results[0].rank_work, RankWork::collective);
  again.results[0].stored_id.clear();
  EXPECT_EQ(again.results[0].id(), file.results[0].id()) << "the params keep their order";
}

}  // namespace
}  // namespace moebench::test
