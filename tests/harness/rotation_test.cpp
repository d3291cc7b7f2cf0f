#include "harness/rotation.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "support/random.hpp"

namespace moebench {
namespace {

constexpr double kL2 = 50e6;

TEST(Rotation, CoversTheCacheThreeTimes) {
  EXPECT_EQ(plan_rotation(1e6, 1e6, kL2, 1e10).sets, 150);
  EXPECT_EQ(plan_rotation(1e9, 1e9, kL2, 1e10).sets, 1);
  EXPECT_EQ(plan_rotation(75e6, 1.2e9, kL2, 1e10).sets, 2);
}

TEST(Rotation, IsWarmWhereMemoryIsShortOrNobodyAsked) {
  EXPECT_FALSE(plan_rotation(10e6, 4e9, kL2, 1e10).cold);
  EXPECT_FALSE(plan_rotation(1e6, 1e6, 0, 1e10).cold);
}

// Between two uses of a set, either the cache is emptied or three times its size is touched.
TEST(Rotation, WhatIsCalledColdIsCold) {
  Random random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    const double touched = std::exp2(random.unit() * 32);
    const Rotation rotation = plan_rotation(touched, touched * std::exp2(random.unit() * 6), kL2, 1e10);
    const SamplePlan plan = plan_sample(rotation, std::exp2(random.unit() * 14), trial % 8 == 0);
    ASSERT_GE(plan.calls, 1);
    ASSERT_LE(plan.calls, trial % 8 == 0 ? 1 : kMostCalls);
    if (!rotation.cold) continue;
    if (plan.evict) {
      ASSERT_LE(plan.calls, rotation.sets);
    } else {
      ASSERT_EQ(plan.calls % rotation.sets, 0);
      ASSERT_GE(rotation.sets * touched, 3 * kL2);
    }
  }
}

// The calls of a sample in the end, where it costs `fixed_us` beside them.
int settled_calls(double fixed_us, double call_us) {
  SamplePlan last;
  lengthen_sample({}, plan_sample({}, fixed_us + call_us, false), [&](const SamplePlan& plan) {
    last = plan;
    return fixed_us + plan.calls * call_us;
  });
  return last.calls;
}

TEST(Rotation, AFixedCostDoesNotShortenTheSample) {
  EXPECT_EQ(plan_sample({}, 48 + 5, false).calls, 19);
  EXPECT_EQ(settled_calls(48, 5), 187);
  EXPECT_EQ(settled_calls(4, 400), 3);
  Random random(2);
  for (int trial = 0; trial < 1000; ++trial) {
    const double fixed_us = random.unit() * 100;
    const double call_us = std::exp2(random.unit() * 8);
    const int calls = settled_calls(fixed_us, call_us);
    ASSERT_TRUE(fixed_us + calls * call_us > 750 || 5 * calls > 4 * kMostCalls) << fixed_us << " " << call_us;
  }
}

}  // namespace
}  // namespace moebench
