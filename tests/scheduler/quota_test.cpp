#include "core/scheduler/quota.h"

#include <gtest/gtest.h>

#include "tests/support/resources.h"

namespace trimtab::core {
namespace {

TEST(Quota, ThatAMovingJobsPodsGiveBackStaysPromisedToIt) {
  api::TrainingJob job = test::job("gpu: {chips: 8}");
  const api::Placement placement{.pool = "p", .accelerator = "nvidia-l4", .chips = 8, .nodes = 2};
  job.status.attempts = {{.placement = placement, .gangComplete = true, .end = api::AttemptEnd::Moved}};
  job.status.reservation = api::Reservation{.placement = placement};
  for (const auto& [podsAlive, promised] : {std::pair{2, 0}, {1, 4}, {0, 8}})
    EXPECT_EQ(quotaPromisedTo(job, {}, podsAlive, "local", "requests.nvidia.com/gpu"), promised);
}

TEST(Quota, OfARankThatHasEndedIsNoLongerTheJobsToMoveWith) {
  api::TrainingJob job = test::job("gpu: {chips: 8}");
  const api::Placement placement{.pool = "p", .accelerator = "nvidia-l4", .chips = 8, .nodes = 2};
  job.status.attempts = {{.placement = placement, .gangComplete = true}};
  const std::vector<QuotaLimit> full{{"q", "requests.nvidia.com/gpu", 8, 8}};
  EXPECT_FALSE(quotaObjection(job, 2, placement, full));
  EXPECT_TRUE(quotaObjection(job, 1, placement, full));
}

}  // namespace
}  // namespace trimtab::core
