#include "core/capacity/discovery.h"

#include <gmock/gmock.h>

#include "api/schema.h"
#include "tests/support/resources.h"

namespace trimtab::core {
namespace {

class Discovery : public testing::Test {
 protected:
  // Applies the changes, and returns how many there were.
  std::size_t run(bool complete = true) {
    const auto changes = discover({nodePools, complete}, {"train-*"}, pools);
    for (const PoolChange& change : changes) {
      if (change.kind == PoolChange::Kind::Create) pools.push_back(change.body);
      if (change.kind == PoolChange::Kind::Patch) pools.back().merge_patch(change.body);
      if (change.kind == PoolChange::Kind::Delete) pools.pop_back();
    }
    return changes.size();
  }

  std::vector<api::NodePoolFacts> nodePools{
      {.name = "train-l4",
       .machineType = "g2-standard-8",
       .accelerator = "nvidia-l4",
       .autoscaled = true,
       .maxNodes = 4,
       .taints = {{"nvidia.com/gpu", "present", "NoSchedule"}, {"team", "a", "NoSchedule"}}},
      {.name = "serve-l4", .machineType = "g2-standard-8", .accelerator = "nvidia-l4"},
      {.name = "train-cpu", .machineType = "n1-standard-8"},
      {.name = "train-mig",
       .machineType = "a2-highgpu-1g",
       .accelerator = "nvidia-tesla-a100",
       .unsupported = "split"}};
  std::vector<Json> pools;
};

TEST_F(Discovery, CreatesOnlyAllowedAcceleratorPoolsAndOnlyOnce) {
  ASSERT_EQ(run(), 1);
  EXPECT_TRUE(api::checkSchema(api::AcceleratorPool::kKind, pools[0]).empty());
  EXPECT_EQ(pools[0]["spec"]["tolerations"],
            test::yaml("[{key: team, operator: Equal, value: a, effect: NoSchedule}]"));
  EXPECT_EQ(run(), 0);
}

TEST_F(Discovery, FollowsTheNodePoolAndNeverGrantsScalingOperator) {
  run();
  nodePools[0].autoscaled = false;
  nodePools[0].maxNodes.reset();
  run();
  EXPECT_EQ(pools[0]["spec"]["scaling"], "Fixed");
  EXPECT_FALSE(pools[0]["spec"].contains("maxNodes"));
  EXPECT_EQ(run(), 0);
}

TEST_F(Discovery, LeavesAnEditedFieldForGoodEvenOnceItHasAgreed) {
  run();
  pools[0]["spec"]["maxNodes"] = 2;
  for (const int found : {8, 2, 16}) {
    nodePools[0].maxNodes = found;
    EXPECT_EQ(run(), 0);
  }
}

TEST_F(Discovery, LeavesANodePoolThatHasAHandWrittenPool) {
  pools = {test::yaml(
      test::poolManifest("mine", "machineType: x, nodeSelector: {cloud.google.com/gke-nodepool: train-l4}"))};
  EXPECT_EQ(run(), 0);
  nodePools.clear();
  EXPECT_EQ(run(), 0);
}

TEST_F(Discovery, DeletesOnlyAnUneditedPoolThatIsKnownToBeGone) {
  run();
  nodePools.clear();
  EXPECT_EQ(run(false), 0);
  pools[0]["spec"]["nodeHourlyUSD"] = 1;
  EXPECT_EQ(run(), 0);
  pools[0]["spec"].erase("nodeHourlyUSD");
  run();
  EXPECT_TRUE(pools.empty());
}

}  // namespace
}  // namespace trimtab::core
