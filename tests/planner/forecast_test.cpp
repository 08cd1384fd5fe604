#include "core/planner/forecast.h"

#include <gmock/gmock.h>

#include "tests/support/resources.h"

namespace trimtab::planner {
namespace {

constexpr const char* kA100 = "nvidia-tesla-a100";

using testing::HasSubstr;

Forecast forecast(const api::TrainingJob& job) { return {job, {kA100, 16}, 30min}; }

double speedOf(const api::TrainingJob& job, const Shape& shape) {
  return forecast(job).speedOn(shape).stepsPerSecond.value();
}

api::TrainingJob measured(std::vector<api::Measurement> measurements) {
  api::TrainingJob job = test::job("gpu: {chips: 16}, work: {steps: 36000, expectedRuntime: 10h}");
  job.status.measurements = std::move(measurements);
  return job;
}

TEST(Forecast, StartsFromTheUsersGuessAtTheSizeAskedFor) {
  EXPECT_DOUBLE_EQ(speedOf(measured({}), {kA100, 16}), 1);
  EXPECT_NEAR(speedOf(measured({}), {kA100, 8}), 0.51, 0.02);
}

TEST(Forecast, ReplacesTheGuessWithAMeasurementAndCorrectsOtherShapes) {
  const api::TrainingJob job = measured({{kA100, 16, 4.0, 0.55}});
  EXPECT_DOUBLE_EQ(speedOf(job, {kA100, 16}), 4);
  EXPECT_NEAR(speedOf(job, {kA100, 8}), 2.1, 0.15);
  EXPECT_EQ(forecast(job).speedOn({kA100, 16}).source, api::SpeedSource::Measured);
  EXPECT_EQ(forecast(job).diagnose({kA100, 16}), "");
}

TEST(Forecast, IsLessSureOfAnotherFamilyThanOfAnotherSize) {
  const api::TrainingJob job = measured({{kA100, 16, 4.0, 0.55}});
  const Speed size = forecast(job).speedOn({kA100, 8});
  const Speed family = forecast(job).speedOn({"tpu-v5-lite-podslice", 8});
  EXPECT_LT(family.cautious / family.pace, size.cautious / size.pace);
  EXPECT_GT(family.hopeful / family.pace, size.hopeful / size.pace);
}

TEST(Forecast, KeepsItsEstimateWithinItsRange) {
  for (const double activity : {0.05, 0.1, 0.24, 0.4, 0.55}) {
    for (const int chips : {1, 4, 8, 32}) {
      const api::TrainingJob job = measured({{kA100, 16, 4.0, activity}});
      const Speed speed = forecast(job).speedOn({kA100, chips});
      EXPECT_LE(speed.cautious, speed.pace) << activity << " " << chips;
      EXPECT_LE(speed.pace, speed.optimistic) << activity << " " << chips;
    }
  }
}

TEST(Forecast, RecognisesAnInputBoundJob) {
  const api::TrainingJob job = measured({{kA100, 16, 4.0, 0.1}});
  EXPECT_NEAR(speedOf(job, {kA100, 8}), 4, 0.05);
  EXPECT_NEAR(speedOf(job, {kA100, 32}), 4, 0.05);
  EXPECT_LT(speedOf(job, {kA100, 2}), 3);
  EXPECT_THAT(forecast(job).diagnose({kA100, 16}), HasSubstr("waiting for input"));
}

TEST(Forecast, StopsBelievingThatOnceFewerChipsProveSlower) {
  EXPECT_LT(speedOf(measured({{kA100, 16, 4.0, 0.1}, {kA100, 8, 2.0, 0.1}}), {kA100, 4}), 1.15);
}

TEST(Forecast, RecognisesPoorScaling) {
  const api::TrainingJob job =
      measured({{kA100, 8, 2.0, 0.55}, {kA100, 16, 3.3, 0.454}, {kA100, 32, 5.4, 0.371}});
  EXPECT_LT(speedOf(job, {kA100, 64}), 9.3);
  EXPECT_THAT(forecast(job).diagnose({kA100, 16}), HasSubstr("scales poorly beyond 8 chips"));
}

TEST(Forecast, RecognisesUntunedTpuCodeAndHoldsItAgainstOtherTpus) {
  const api::TrainingJob tuned = measured({{kA100, 16, 4.0, 0.55}});
  const api::TrainingJob untuned =
      measured({{kA100, 16, 4.0, 0.55}, {"tpu-v5-lite-podslice", 16, 1.2, 0.26}});
  EXPECT_LT(speedOf(untuned, {"tpu-v6e-slice", 4}), 0.6 * speedOf(tuned, {"tpu-v6e-slice", 4}));
  EXPECT_THAT(forecast(untuned).diagnose({"tpu-v5-lite-podslice", 16}), HasSubstr("untuned for TPUs"));
}

TEST(Forecast, ReadsLittleIntoChipsThatReportNoActivityAtAll) {
  EXPECT_LT(speedOf(measured({{kA100, 16, 4.0, 0.0}}), {kA100, 8}), 2.3);
}

TEST(Forecast, ExpectsPyTorchAndSparseModelsToSuitTpusLess) {
  const Shape slice{"tpu-v6e-slice", 16};
  const double jax = expectedThroughput(test::job("tpu: {}, framework: JAX").spec, slice);
  EXPECT_LT(expectedThroughput(test::job("tpu: {}, framework: PyTorch").spec, slice), jax);
  EXPECT_LT(
      expectedThroughput(test::job("tpu: {}, framework: JAX, model: {architecture: Sparse}").spec, slice),
      jax);
}

TEST(Forecast, ExpectsAJobOfUnknownLengthToRunAsLongAgain) {
  api::TrainingJob job = test::job("gpu: {}");
  job.status.progress.done = 30;
  EXPECT_EQ(forecast(job).remaining(), 30);
  EXPECT_EQ(forecast(job).speedOn({kA100, 1}).source, api::SpeedSource::Unknown);
}

}  // namespace
}  // namespace trimtab::planner
