// What a job makes of a step that comes from its log, and of chips that it leaves idle.
#include "tests/lifecycle/world.h"

namespace trimtab::core {
namespace {

World running(const std::string& spec) {
  World world("gpu: {chips: 1}, checkpoint: {path: /c}, " + spec,
              {{"gpu", "machineType: g2-standard-8"}, {"cpu", "machineType: n2-standard-4"}});
  world.start();
  return world;
}

// Each reading comes a minute after the last.
void read(World& world, MetricsSample sample, int minutes, int stepsPerMinute) {
  sample.attempt = 1;
  for (int minute = 0; minute < minutes; ++minute) {
    sample.at = world.now + 1min;
    *sample.step += stepsPerMinute;
    world.seen.sample = sample;
    world.step(1min);
  }
}

TEST(StepFromLog, IsNotOverdueWhileTheRuntimeMayBeHoldingTheBarBack) {
  World world = running("work: {steps: 100000}, stallTimeout: 10m");
  MetricsSample sample{
      .step = 200, .stepsPerSecond = 0.1, .compute = 0.5, .log = LogTiming{1min, {}, world.now}};
  read(world, sample, 40, 0);
  EXPECT_FALSE(world.status().live()->end);
  sample.step = 400;
  sample.log = LogTiming{1min, 40min, world.now};
  read(world, sample, 85, 0);
  EXPECT_FALSE(world.status().live()->end);
  read(world, sample, 10, 0);
  EXPECT_EQ(world.status().attempts.front().end, api::AttemptEnd::Stalled);
}

TEST(StepFromLog, ProvesSuccessOnlyIfItsFormatWasGiven) {
  for (const bool given : {false, true}) {
    World world =
        running(given ? "work: {steps: 100}, progress: {logPattern: '(.+)'}" : "work: {steps: 100}");
    read(world, {.step = 90, .stepsPerSecond = 1, .log = LogTiming{1min}}, 3, 10);
    world.job.spec.suspend = true;
    world.step();
    world.endPods(0);
    world.step();
    EXPECT_EQ(world.status().phase, given ? api::Phase::Succeeded : api::Phase::Suspended);
  }
}

TEST(IdleChips, SendAJobThatAllowsItToCpus) {
  for (const double busy : {0.0, 0.5}) {
    World world = running("cpu: {}, work: {steps: 100000, expectedRuntime: 10h}");
    ASSERT_EQ(world.runsOn(), "gpu/1");
    read(world, {.step = 1, .stepsPerSecond = 2, .compute = 0, .busy = busy}, 15, 120);
    EXPECT_EQ(world.reservation(), busy == 0 ? "cpu/1" : "nothing");
  }
}

}  // namespace
}  // namespace trimtab::core
