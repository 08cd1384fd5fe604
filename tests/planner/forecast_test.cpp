#include "planner/forecast.h"

#include <gtest/gtest.h>

#include "tests/support/resources.h"

namespace trimtab::planner {
namespace {

constexpr const char* kA100 = "nvidia-tesla-a100";

double speedOf(const api::TrainingJob& job, const Shape& shape) {
  return Forecast(job, {kA100, 16}).speedOn(shape).stepsPerSecond.value();
}

api::TrainingJob measured(std::vector<api::Measurement> measurements) {
  api::TrainingJob job = test::job("gpu: {chips: 16}, work: {steps: 36000, expectedRuntime: 10h}");
  job.status.measurements = std::move(measurements);
  return job;
}

TEST(Forecast, StartsFromTheUsersGuessAtTheSizeAskedFor) {
  EXPECT_DOUBLE_EQ(speedOf(measured({}), {kA100, 16}), 1);
  EXPECT_NEAR(speedOf(measured({}), {kA100, 8}), 0.53, 0.02);
}

TEST(Forecast, ReplacesTheGuessWithAMeasurementAndCorrectsOtherShapes) {
  const api::TrainingJob job = measured({{kA100, 16, 4.0, 0.45}});
  EXPECT_DOUBLE_EQ(speedOf(job, {kA100, 16}), 4);
  EXPECT_DOUBLE_EQ(speedOf(job, {"tpu7x", 8}), 4 * speedOf(measured({}), {"tpu7x", 8}));
  EXPECT_EQ(Forecast(job, {kA100, 16}).speedOn({kA100, 16}).source, api::SpeedSource::Measured);
  EXPECT_EQ(Forecast(job, {kA100, 16}).speedOn({kA100, 8}).source, api::SpeedSource::Estimated);
}

TEST(Forecast, ExpectsAJobThatLeavesChipsWaitingToKeepItsPaceOnFewerAndGainNothingFromMore) {
  const api::TrainingJob job = measured({{kA100, 16, 4.0, 0.1}});
  EXPECT_DOUBLE_EQ(speedOf(job, {kA100, 8}), 4);
  EXPECT_DOUBLE_EQ(speedOf(job, {kA100, 32}), 4);
  EXPECT_LT(speedOf(job, {kA100, 2}), 3);
}

TEST(Forecast, StopsBelievingThatOnceFewerChipsProveSlower) {
  EXPECT_LT(speedOf(measured({{kA100, 16, 4.0, 0.1}, {kA100, 8, 2.0, 0.1}}), {kA100, 4}), 1.1);
}

TEST(Forecast, ReadsNothingIntoChipsThatReportNoActivityAtAll) {
  EXPECT_LT(speedOf(measured({{kA100, 16, 4.0, 0.0}}), {kA100, 8}), 2.2);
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
  EXPECT_EQ(Forecast(job, {kA100, 1}).remaining(), 30);
  EXPECT_EQ(Forecast(job, {kA100, 1}).speedOn({kA100, 1}).source, api::SpeedSource::Unknown);
}

}  // namespace
}  // namespace trimtab::planner
