// What the tests of fused-moe share.
#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "benchmarks/fused_moe/benchmark.hpp"
#include "benchmarks/fused_moe/variants.hpp"
#include "results/display.hpp"
#include "tests/testing/ranks.hpp"

#define MOEBENCH_NEEDS_ONE_RANK() \
  if (moebench::test::world().size() > 1) GTEST_SKIP() << "needs one rank"
#define MOEBENCH_NEEDS_RANKS() \
  if (moebench::test::world().size() == 1) GTEST_SKIP() << "needs several ranks"

namespace moebench::fused_moe {

inline const std::string kSmallest = " --hidden 64 --intermediate 32 --experts 3 --top-k 2 ";
inline const std::string kPlainFormats = " --quant none,fp8-block,fp8-channel,fp8-tensor ";
inline const std::string k4BitFormats = " --quant mxfp4,nvfp4,int4-g32,int4z-g64,int4-g128 ";

inline std::vector<Record> run_moe(const std::string& flags) {
  return test::run(fused_moe::benchmark(), flags);
}

inline test::Variants all_variants(const Record& record) {
  if (record.op == "layer" && test::has_four_bits(record)) {
    return test::on_gpu_or_cpu({"fused", "expand-cublas", "fused-16-bit"}, {"cpu"});
  }
  if (record.op == "shared" && field_text(record.details, "shared_quant").find('4') != std::string::npos) {
    return test::on_gpu_or_cpu({"fused", "expand-cublas"}, {"cpu"});
  }
  for (const char* op : {"layer", "router", "shared", "down", "up"}) {
    if (record.op == op) return test::on_gpu_or_cpu({"fused", "unfused-cublas"}, {"cpu"});
  }
  return test::on_gpu_or_cpu({"fused"}, {"cpu"});
}

inline void expect_all_verified(const std::string& flags) {
  SCOPED_TRACE(flags);
  test::expect_verified(run_moe(flags), all_variants);
}

inline const Variants& own_variants() {
#if MOEBENCH_HAS_CUDA
  if (test::device().is_gpu()) return gpu_variants();
#endif
  return cpu_variants();
}

inline std::string own_variant() {
  return test::device().is_gpu() ? "fused" : "cpu";
}

// A path that is the same on all ranks, and whose file is removed at the end.
class SharedFile {
 public:
  explicit SharedFile(const std::string& name, const std::string& text = "")
      : path_(testing::TempDir() + "moebench-" + std::to_string(test::world().all().all_gather(getpid())[0]) + name) {
    if (test::world().rank() == 0 && !text.empty()) std::ofstream(path_) << text;
    test::world().all().barrier();
  }
  ~SharedFile() {
    test::world().all().barrier();
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace moebench::fused_moe
