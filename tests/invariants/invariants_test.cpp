// RC_PARAMS="seed=7 max_success=5000" tries other and more scenarios.
#include <algorithm>
#include <cstdlib>
#include <iostream>

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "core/capacity/providers.h"
#include "tests/invariants/defects.h"
#include "tests/invariants/run.h"

namespace trimtab::invariants {
namespace {

namespace gen = rc::gen;

constexpr const char* kDefaultParameters = "seed=2 max_success=300";
constexpr int kMinVisits = 5;

// RapidCheck's own ranges start narrow, and grow over the test.
rc::Gen<int> between(int minimum, int maximum) {
  return gen::resize(rc::kNominalSize, gen::inRange(minimum, maximum + 1));
}

template <class Enum>
rc::Gen<Enum> anyOf() {
  return gen::map(between(0, static_cast<int>(Enum::Count) - 1),
                  [](int value) { return static_cast<Enum>(value); });
}

rc::Gen<Scenario> scenarios() {
  const auto arrival = gen::construct<Arrival>(between(0, static_cast<int>(jobKinds().size()) - 1),
                                               between(0, kStormTicks / 4));
  const auto fault =
      gen::construct<Fault>(anyOf<Fault::Kind>(), between(0, kStormTicks - 1), anyOf<Fault::Cue>(),
                            between(0, 59), gen::oneOf(between(1, 10), between(1, 20), between(1, 60)));
  return gen::construct<Scenario>(
      gen::resize(8, gen::nonEmpty(gen::container<std::vector<Arrival>>(arrival))),
      gen::resize(60, gen::container<std::vector<Fault>>(fault)), between(kStormTicks / 10, kStormTicks / 3),
      gen::cast<unsigned>(between(0, 9999)));
}

std::vector<std::string> statesWorthTesting() {
  std::vector<std::string> states{"attempt Finished",
                                  "attempt Moved",
                                  "attempt Preempted",
                                  "attempt Failed",
                                  "attempt Suspended",
                                  "attempt NotStarted",
                                  "job blocked",
                                  "node removed",
                                  "dead node removed",
                                  "slice host removed",
                                  "status conflict",
                                  "start on two slices",
                                  "urgent job queued",
                                  "stopped for another job",
                                  "stopped for Kueue",
                                  "waiting in Kueue",
                                  "waiting for quota",
                                  "budget raised",
                                  "left before maintenance",
                                  "left before the run limit",
                                  "request granted",
                                  "request failed",
                                  "request cancelled",
                                  "move to queued",
                                  "move to flex-class",
                                  "crash between storing and acting"};
  for (const api::AcceleratorPool& pool : poolKinds()) {
    if (pool.meta.name != kUnpricedPool) states.push_back("start in " + pool.meta.name);
  }
  for (int kind = 0; kind < static_cast<int>(Fault::Kind::Count); ++kind)
    states.push_back(std::string("fault: ") + nameOf(static_cast<Fault::Kind>(kind)));
  return states;
}

TEST(Invariants, CoverEveryCapacityProvider) {
  for (const core::CapacityProvider* provider : core::allProviders())
    EXPECT_TRUE(
        std::ranges::any_of(poolKinds(), [&](const auto& pool) { return provider->serves(pool.spec); }));
}

TEST(Invariants, HoldThroughAnyFaultsAndEverythingEnds) {
  // Of two values for a key, RapidCheck takes the later.
  const char* given = std::getenv("RC_PARAMS");
  setenv("RC_PARAMS", (std::string(kDefaultParameters) + " " + (given != nullptr ? given : "")).c_str(), 1);

  Tally tally;
  const auto property = [&] {
    if (const std::string story = play(*scenarios(), tally); !story.empty()) RC_FAIL(story);
  };
  ASSERT_TRUE(rc::check(property));
  for (const auto& [state, count] : tally) std::cout << count << "\t" << state << "\n";
  for (const std::string& state : statesWorthTesting()) EXPECT_GE(tally[state], kMinVisits) << state;
}

Scenario drawn(int index) {
  return scenarios()(rc::Random(static_cast<std::uint64_t>(index)), rc::kNominalSize).value();
}

// Each pool is in the member in one of the two layouts. The pools of Kueue's flavors stay together, as do the
// slices of one job.
Scenario withMember(int index) {
  const std::set<std::string> first{"spot", "on-demand", "slice", "second-slice", "flex-class", "queued"};
  const auto cut = gen::construct<LinkCut>(
      between(0, kStormTicks - 1),
      gen::map(between(0, 3), [](int cue) { return static_cast<Fault::Cue>(cue); }),
      gen::oneOf(between(1, 6), between(1, 90)), gen::weightedElement<bool>({{3, false}, {1, true}}));
  const auto seed = static_cast<std::uint64_t>(index);
  Scenario scenario = drawn(index);
  scenario.cuts = gen::container<std::vector<LinkCut>>(4, cut)(rc::Random(seed), rc::kNominalSize).value();
  for (const api::AcceleratorPool& pool : poolKinds()) {
    if (first.contains(pool.meta.name) == (index % 2 == 0)) scenario.memberPools.insert(pool.meta.name);
  }
  return scenario;
}

// MEMBER_SCENARIOS=2000 tries more.
TEST(Invariants, HoldAcrossTwoClustersWhoseLinkIsCut) {
  constexpr int kScenarios = 120;
  const char* given = std::getenv("MEMBER_SCENARIOS");
  Tally tally;
  for (int index = 0; index < (given != nullptr ? std::stoi(given) : kScenarios); ++index) {
    const Scenario scenario = withMember(index);
    ASSERT_EQ(play(scenario, tally), "") << "scenario " << index << ":\n" << scenario;
  }
  for (const char* state :
       {"job cut off", "ended on the cloud's word", "move to cluster west", "move to cluster local",
        "link cut at cue 1", "link cut at cue 2", "link cut at cue 3"})
    EXPECT_GE(tally[state], kMinVisits) << state;
  for (const api::AcceleratorPool& pool : poolKinds()) {
    const std::string& name = pool.meta.name;
    EXPECT_TRUE(name == kUnpricedPool || tally["start in the member's " + name] > 0) << name;
  }
}

std::vector<int> kindsWhere(bool (*wanted)(const api::JobSpec&)) {
  std::vector<int> kinds;
  for (int kind = 0; kind < std::ssize(jobKinds()); ++kind) {
    if (wanted(jobKinds()[kind].spec)) kinds.push_back(kind);
  }
  return kinds;
}

// The tests below aim at meetings that are too rare among all kinds of job. Their jobs arrive up to
// `lastTick`.
Scenario withJobsOf(const std::vector<int>& kinds, int count, int lastTick, int index) {
  Scenario scenario = drawn(index);
  const auto arrival = gen::construct<Arrival>(gen::elementOf(kinds), between(0, lastTick));
  scenario.jobs = gen::container<std::vector<Arrival>>(count, arrival)(
                      rc::Random(static_cast<std::uint64_t>(index)), rc::kNominalSize)
                      .value();
  scenario.spotStockoutTicks = 0;
  return scenario;
}

bool usesComputeClasses(const api::JobSpec& spec) { return std::ranges::count(spec.pools, "flex-class") > 0; }

TEST(Invariants, HoldWhereTheSchedulerPicksAmongNodesWithMaintenance) {
  constexpr int kScenarios = 30;
  const std::vector<int> kinds = kindsWhere(usesComputeClasses);
  Tally tally;
  for (int index = 0; index < kScenarios; ++index) {
    Scenario scenario = drawn(index);
    for (Arrival& job : scenario.jobs) job.kind = kinds[job.kind % kinds.size()];
    for (Fault& fault : scenario.faults) fault.kind = Fault::Kind::Maintenance;
    ASSERT_EQ(play(scenario, tally), "") << "scenario " << index << ":\n" << scenario;
  }
  EXPECT_GE(tally["left before maintenance"], kMinVisits);
}

TEST(Invariants, HoldForJobsThatArriveAsOthersLeaveTheirNodes) {
  constexpr int kScenarios = 30;
  Tally tally;
  for (int index = 0; index < kScenarios; ++index) {
    Scenario scenario = withJobsOf(kindsWhere(usesComputeClasses), 8, kStormTicks - 1, index);
    for (Fault& fault : scenario.faults) {
      if (fault.victim % 2 == 0) fault.kind = Fault::Kind::Maintenance;
    }
    ASSERT_EQ(play(scenario, tally), "") << "scenario " << index << ":\n" << scenario;
  }
  EXPECT_GE(tally["left before maintenance"], kMinVisits);
}

TEST(Invariants, HoldWhileAnUrgentGangGathersItsChips) {
  constexpr int kScenarios = 20;
  const auto isSmall = [](const api::JobSpec& spec) {
    return !spec.poolSelector.matchLabels.empty() && spec.gpu->chips == 4;
  };
  const int gang = kindsWhere([](const api::JobSpec& spec) { return !spec.mayPreempt; }).at(0);
  Tally tally;
  for (int index = 0; index < kScenarios; ++index) {
    Scenario scenario = withJobsOf(kindsWhere(isSmall), 6, kStormTicks / 2, index);
    scenario.jobs.push_back({gang, kStormTicks / 2});
    ASSERT_EQ(play(scenario, tally), "") << "scenario " << index << ":\n" << scenario;
  }
  EXPECT_GE(tally["urgent job queued"], kMinVisits);
}

TEST(Invariants, HoldWhenASliceComesUpInAnotherZone) {
  constexpr int kScenarios = 20;
  const auto needsSlices = [](const api::JobSpec& spec) { return spec.tpu && spec.tpu->slices > 1; };
  Tally tally;
  for (int index = 0; index < kScenarios; ++index) {
    const Scenario scenario = withJobsOf(kindsWhere(needsSlices), 1, kStormTicks / 10, index);
    ASSERT_EQ(play(scenario, tally), "") << "scenario " << index << ":\n" << scenario;
  }
  EXPECT_GE(tally["start on two slices"], kMinVisits);
}

// SCREENED_SCENARIOS=2000 tries more.
TEST(Invariants, HoldWhenWaitingJobsAreScreened) {
  constexpr int kScenarios = 80;
  const char* given = std::getenv("SCREENED_SCENARIOS");
  Tally tally;
  for (int index = 0; index < (given != nullptr ? std::stoi(given) : kScenarios); ++index) {
    Scenario scenario = drawn(index);
    scenario.screens = true;
    ASSERT_EQ(play(scenario, tally), "") << "scenario " << index << ":\n" << scenario;
  }
  for (const char* state :
       {"urgent job queued", "stopped for another job", "waiting in Kueue", "waiting for quota"})
    EXPECT_GE(tally[state], kMinVisits) << state;
}

TEST(Invariants, BoundTheLossOfAJobThatCanNeverRun) {
  constexpr int kScenarios = 6;
  Tally tally;
  for (int kind = 1; kind < static_cast<int>(Defect::Count); ++kind) {
    const auto defect = static_cast<Defect>(kind);
    for (int index = 0; index < kScenarios; ++index) {
      Scenario scenario = drawn(kind * kScenarios + index);
      // Some come as the other faults stop, so that all of their attempts are counted.
      scenario.jobs.push_back({.tick = index % 2 == 0 ? kStormTicks - 1 : 0, .defect = defect});
      ASSERT_EQ(play(scenario, tally), "") << nameOf(defect) << " among\n" << scenario;
    }
    EXPECT_GE(tally[std::string("defect: ") + nameOf(defect)], kScenarios) << nameOf(defect);
  }
}

}  // namespace
}  // namespace trimtab::invariants
