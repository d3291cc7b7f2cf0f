#include "predict/communication.hpp"

#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>

#include "predict/scheme.hpp"
#include "results/derived.hpp"
#include "support/random.hpp"
#include "support/text.hpp"
#include "tests/support/helpers.hpp"

namespace moebench::predict {
namespace {

using kernels::ExchangeMode;

// Four experts on four ranks in two domains. One token, of rank 0, chooses experts 1, 2 and 3.
std::vector<Traffic> one_token(ExchangeMode mode) {
  return count_traffic({.mode = mode, .hidden = 8, .experts = 4, .top_k = 3, .ranks = 4}, {1, 2, 3}, {1, 4}, 2);
}

TEST(Traffic, ATokenCrossesTheNetworkOnceForEachDomain) {
  const std::vector<Traffic> ranks = one_token(ExchangeMode::throughput);
  EXPECT_EQ(ranks[0].counted.sent.off_node, 2);
  EXPECT_EQ(ranks[0].network.sent, 1);
  EXPECT_EQ(ranks[0].link.sent, 1);
  EXPECT_EQ(ranks[2].network.received, 1);
  EXPECT_EQ(ranks[2].link.sent, 1);
  EXPECT_EQ(ranks[3].link.received, 1);
  EXPECT_EQ(ranks[3].network.received, 0);
  EXPECT_EQ(ranks[3].counted.least.network.received, 0.5);
}

TEST(Traffic, LowLatencyMessagesAreNotRelayed) {
  const std::vector<Traffic> ranks = one_token(ExchangeMode::low_latency);
  EXPECT_EQ(ranks[0].network.sent, 2);
  EXPECT_EQ(ranks[3].network.received, 1);
  EXPECT_EQ(ranks[2].link.sent, 0);
  EXPECT_EQ(ranks[0].counted.least.network.sent, 0.5);
}

TEST(Traffic, TheRanksOfAGroupShareItsTokens) {
  const kernels::ExchangeShape shape{
      .mode = ExchangeMode::throughput, .hidden = 8, .experts = 2, .top_k = 1, .ranks = 2};
  const std::vector<Traffic> ranks = count_traffic(shape, {1, 1, 1, 1}, {2, 2}, 2);
  for (const int rank : {0, 1}) {
    EXPECT_EQ(ranks[rank].network.sent, 1);
    EXPECT_EQ(ranks[rank + 2].network.received, 1);
  }
}

TEST(Traffic, NeitherRelayingNorSendingStraightBeatsTheSpeedOfLight) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const auto pick = [&](int key, int most) { return 1 + static_cast<int>(random_bits(seed, key) % most); };
    const int ranks = 1 + pick(0, 11);
    const int domain = pick(1, 5);
    const kernels::ExchangeShape shape{.mode = seed % 2 == 0 ? ExchangeMode::throughput : ExchangeMode::low_latency,
                                       .hidden = 8,
                                       .experts = 24,
                                       .top_k = pick(2, 8),
                                       .ranks = ranks};
    const Hardware hardware{.nvlink_gbps = 50.0 * pick(3, 9), .network_gbps = 50};
    std::vector<Cost> least;
    std::vector<Cost> routed;
    for (const Traffic& own :
         count_traffic(shape, draw_expert_ids({}, {pick(4, 20), 24, shape.top_k, ranks}, seed), {1, ranks}, domain)) {
      least.push_back(wire_cost(own.counted.least, 1, 0));
      routed.push_back(wire_cost({own.link, own.network}, 1, 0));
    }
    const Placement placement = Placement::regular(ranks, domain);
    EXPECT_LE(speed_of_light(least, hardware, placement).us, 1.000001 * speed_of_light(routed, hardware, placement).us)
        << seed;
  }
}

double allreduce_on(const std::string& profile, int ranks, double bytes) {
  const Hardware hardware = load_hardware(profile);
  return Fabric(hardware, ranks, default_domain(hardware)).allreduce_us(bytes, ranks);
}

TEST(Communication, ASmallAllreduceCostsMoreOnEachFurtherNode) {
  EXPECT_GT(allreduce_on("h100", 16, 14336), 3 * allreduce_on("h100", 8, 14336));
  EXPECT_GT(allreduce_on("h100", 32, 14336),
            allreduce_on("h100", 16, 14336) + 2 * load_hardware("h100").network_latency_us);
  EXPECT_LT(allreduce_on("gb200", 32, 14336), 0.5 * allreduce_on("b200", 32, 14336));
}

TEST(Communication, TheKindOfLinkCounts) {
  constexpr double kBytes = 1e9;
  // Without a switch, two of four GPUs have a third of their links; beyond a bridged pair there is PCIe.
  EXPECT_NEAR(allreduce_on("gh200", 2, kBytes) / allreduce_on("h100", 2, kBytes), 3, 0.01);
  EXPECT_NEAR(allreduce_on("h100-pcie", 2, kBytes) / allreduce_on("h100-nvl", 2, kBytes), 300.0 / 64, 0.01);
  EXPECT_EQ(allreduce_on("h100-pcie", 4, kBytes), allreduce_on("h100-nvl", 4, kBytes));

  Hardware plain = load_hardware("h100");
  EXPECT_EQ(Fabric(plain, 8, 8).least_allreduce(kBytes, 8).wire_bytes, kBytes);
  plain.switch_reduces = false;
  EXPECT_EQ(Fabric(plain, 8, 8).least_allreduce(kBytes, 8).wire_bytes, 1.75 * kBytes);
  EXPECT_GT(Fabric(plain, 8, 8).allreduce_us(kBytes, 8), 1.4 * allreduce_on("h100", 8, kBytes));
}

// `row` holds the hardware, op, mode, ranks, hidden, experts, top-k and tokens.
StageTime predict_row(const std::vector<std::string>& row) {
  const bool allreduce = row[1] == "allreduce";
  const int ranks = std::stoi(row[3]);
  const Layer layer{"", std::stoi(row[4]), 64, allreduce ? 1 : std::stoi(row[5]), allreduce ? 1 : std::stoi(row[6])};
  const predict::Setup setup{load_hardware(row[0])};
  const Scheme scheme =
      predict_scheme(layer, setup, allreduce ? Layout{ranks, 1} : Layout{1, ranks}, {row[2] == "low-latency", true},
                     draw_routings(layer, {}, ranks, std::stoi(row[7])));
  return *std::ranges::find(scheme.stages, row[1], &StageTime::name);
}

// The constants were fitted to the first row and every second one after it. This prints the manual's table.
TEST(Communication, MatchesTimesThatWereMeasuredOnClusters) {
  std::ifstream table(test::reference_path("published/communication.tsv"));
  std::string line;
  if (!std::getline(table, line)) GTEST_SKIP() << "no reference data";
  std::map<std::string, std::vector<double>> errors;
  for (bool fitted = true; std::getline(table, line); fitted = !fitted) {
    const std::vector<std::string> row = split(line, '\t');
    const StageTime time = predict_row(row);
    const double measured = std::stod(row.at(8));
    EXPECT_LT(time.sol_us, measured) << line;
    errors[(row[2].empty() ? row[1] : row[2]) + (fitted ? ", fitted" : ", held out")].push_back(
        100 * std::abs(time.us / measured - 1));
  }
  EXPECT_EQ(errors.size(), 6);
  for (auto& [kind, percents] : errors) {
    std::sort(percents.begin(), percents.end());
    const double median = quantile_of_sorted(percents, 0.5);
    const double p90 = quantile_of_sorted(percents, 0.9);
    std::cout << fmt::format("{}: {} rows, median {:.1f}%, p90 {:.1f}%, largest {:.1f}%\n", kind, percents.size(),
                             median, p90, percents.back());
    EXPECT_LE(median, 10) << kind;
    EXPECT_LE(p90, 30) << kind;
  }
}

}  // namespace
}  // namespace moebench::predict
