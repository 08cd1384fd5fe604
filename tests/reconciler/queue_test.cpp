#include <fmt/core.h>

#include "tests/reconciler/fixture.h"

namespace trimtab::core {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string kLong = "gpu: {chips: 1}, work: {expectedRuntime: 10h}, ";
const std::string kResumable = kLong + "checkpoint: {path: /c}, ";
const std::string kHigh =
    "gpu: {chips: 1}, template: {spec: {priorityClassName: high, containers: [{name: t}]}}";

class FullPool : public ReconcilerTest {
 protected:
  explicit FullPool(ReconcilerOptions options = {}) : ReconcilerTest(std::move(options)) {
    reconciler.apply(Changed<PriorityClass>{{"high", 100}});
  }

  void fill(const std::string& first, const std::string& second) {
    submit("a", first);
    submit("b", second);
    settle();
    for (const char* job : {"a", "b"}) showPod(job);
    settle();
  }
};

TEST_F(FullPool, TellsAWaitingJobItsPlaceButNoNameFromAnotherNamespace) {
  fill(kLong, kLong);
  submit("first", kLong);
  settle();
  ns = "other";
  submit("second", kLong);
  settle();
  submit("third", kLong);
  settle();
  EXPECT_EQ(status("first").queue->position, 1);
  EXPECT_THAT(status("first").queue->blockedBy, ElementsAre("a"));
  EXPECT_NEAR(inHours(*status("first").queue->expectedStart - now), 10, 0.3);
  EXPECT_EQ(status("third").queue->position, 3);
  EXPECT_THAT(status("third").queue->blockedBy, ElementsAre("second"));
  EXPECT_NEAR(inHours(*status("third").queue->expectedStart - now), 20, 0.5);
}

TEST_F(FullPool, PutsADeadlineAtRiskAtOnceIfNobodyCanMakeRoom) {
  fill(kLong, kLong);
  submit("late", "gpu: {chips: 1}, work: {expectedRuntime: 1h}, goal: {deadline: 5h}");
  submit("relaxed", "gpu: {chips: 1}, work: {expectedRuntime: 1h}, goal: {deadline: 15h}");
  settle();
  EXPECT_THAT(condition("late", "DeadlineAtRisk"), StartsWith("NoRoomInTime"));
  EXPECT_THAT(condition("relaxed", "DeadlineAtRisk"), StartsWith("OnTrack"));
}

TEST_F(FullPool, WritesToFewJobsWhenALongQueueMovesUp) {
  constexpr int kJobs = 300;
  fill(kLong, kLong);
  for (int job = 0; job < kJobs; ++job) submit(fmt::format("j{:03}", job), kLong);
  const auto rest = [&] {
    for (int minute = 0; minute < 3; ++minute, now += 1min) settle();
  };
  rest();
  writes = 0;
  submit("j000", kLong, true);
  rest();
  EXPECT_EQ(status("j001").queue->position, 1);
  EXPECT_LT(writes, kJobs / 10);
}

TEST_F(FullPool, DisplacesNobodyForAPodThatWouldBeRefused) {
  fill(kResumable, kResumable);
  refusal = "violates PodSecurity";
  submit("urgent", kHigh);
  settle();
  EXPECT_FALSE(status("a").live()->end || status("b").live()->end);
}

TEST_F(FullPool, KeepsFreedChipsForThePreemptorSoThatEvictionsStop) {
  fill(kResumable, kLong);
  submit("older", kLong);
  settle();
  ns = "other";
  submit("urgent", kHigh);
  settle();
  ASSERT_EQ(status("a").live()->end, api::AttemptEnd::Displaced);
  EXPECT_THAT(events["a"],
              Contains("Saving and making room, because a job in another namespace has a higher priority"));
  showPod("a", 0, 0);
  settle();
  EXPECT_NE(status("urgent").live(), nullptr);
  EXPECT_EQ(status("a").live(), nullptr);
  EXPECT_EQ(status("older").live(), nullptr);
}

TEST_F(FullPool, PlansAgainIfAVictimNeverEnds) {
  fill(kResumable, kResumable);
  submit("urgent", kHigh);
  settle();
  const std::string stuck = status("a").live()->end ? "a" : "b";
  const std::string other = stuck == "a" ? "b" : "a";
  for (int minute = 0; minute < 5 && !status(other).live()->end; ++minute) {
    now += 1min;
    settle();
  }
  EXPECT_THAT(condition(stuck, "Blocked"), HasSubstr("pod " + stuck + "-0"));
  EXPECT_THAT(events["urgent"], Contains(HasSubstr("a pod of job " + stuck + " has not ended")));
  ASSERT_EQ(status(other).live()->end, api::AttemptEnd::Displaced);
  showPod(other, 0, 0);
  settle();
  EXPECT_NE(status("urgent").live(), nullptr);
}

TEST_F(FullPool, AdmitsOtherJobsWhileAVictimIsStillSaving) {
  fill(kResumable, kLong);
  submit("urgent", kHigh);
  settle();
  const auto pool =
      test::pool("more", "machineType: g2-standard-8, scaling: Fixed, nodeSelector: {pool: more}");
  reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
  reconciler.apply(Changed<Node>{
      {{.name = "n3", .ready = true}, std::make_shared<Labels>(Labels{{"pool", "more"}}), 1, true}});
  submit("small", kLong);
  settle();
  EXPECT_NE(status("small").live(), nullptr);
}

TEST_F(FullPool, HonoursAPriorityClassThatNeverPreempts) {
  reconciler.apply(Changed<PriorityClass>{{.key = "high", .value = 100, .mayPreempt = false}});
  fill(kResumable, kResumable);
  submit("older", kLong);
  settle();
  submit("urgent", kHigh);
  settle();
  EXPECT_FALSE(status("a").live()->end || status("b").live()->end);
  EXPECT_EQ(status("urgent").queue->position, 1);
}

TEST_F(FullPool, KeepsAChipThatComesFreeForAGangOfHigherPriority) {
  fill(kLong, kLong);
  submit("small", kLong);
  settle();
  submit("gang", "gpu: {chips: 2}, template: {spec: {priorityClassName: high, containers: [{name: t}]}}");
  settle();
  showPod("a", 0, 0);
  settle();
  EXPECT_THAT(condition("small", "Placed"), HasSubstr("kept for a job that is ahead of it"));
  showPod("b", 0, 0);
  settle();
  EXPECT_NE(status("gang").live(), nullptr);
}

TEST_F(FullPool, NamesAMissingPriorityClassWithoutWaitingForRoom) {
  fill(kLong, kLong);
  submit("typo", "gpu: {chips: 1}, template: {spec: {priorityClassName: hihg, containers: [{name: t}]}}");
  settle();
  EXPECT_THAT(condition("typo", "Admitted"), HasSubstr("PriorityClass hihg does not exist"));
}

TEST_F(FullPool, ExpectsAGangToStartOnlyWhenTheJobAheadOfItHasEnded) {
  fill(kLong, kLong);
  submit("first", kLong);
  settle();
  submit("gang", "gpu: {chips: 2}, work: {expectedRuntime: 1h}");
  for (int minute = 0; minute < 3; ++minute, now += 1min) settle();
  EXPECT_NEAR(inHours(*status("gang").queue->expectedStart - now), 20, 0.5);
}

TEST_F(FullPool, LetsOverdueMultisliceJobsTakeTurnsInPlaceOfYieldingToEachOther) {
  for (const char* name : {"left", "right"}) {
    const auto pool = test::pool(
        name, "machineType: ct5lp-hightpu-4t, topology: 2x4, scaling: Autoscaler, provisionTimeout: 10h");
    reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
  }
  const std::string slices = "tpu: {chips: 16, slices: 2}";
  for (const char* job : {"holder", "first", "second"}) {
    submit(job, slices);
    settle();
  }
  now += 2h;
  settle();
  ASSERT_TRUE(status("second").queued);
  submit("holder", slices, true);
  settle();
  EXPECT_TRUE(status("first").reservation);
  EXPECT_FALSE(status("second").reservation);
  submit("first", slices, true);
  settle();
  EXPECT_TRUE(status("second").reservation);
}

class NoPreemption : public FullPool {
 protected:
  NoPreemption() : FullPool({.tuning = {.preemption = false}}) {}
};

TEST_F(NoPreemption, LeavesAHigherPriorityToWait) {
  fill(kResumable, kResumable);
  submit("urgent", kHigh);
  settle();
  EXPECT_THAT(events["urgent"], Not(Contains(StartsWith("Taking"))));
  EXPECT_THAT(condition("urgent", "Placed"), StartsWith("WaitingForCapacity"));
}

}  // namespace
}  // namespace trimtab::core
