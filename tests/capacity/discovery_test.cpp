#include "core/capacity/discovery.h"

#include <gmock/gmock.h>

#include "api/schema.h"
#include "core/capacity/providers.h"
#include "tests/support/resources.h"

namespace trimtab::core {
namespace {

class Discovery : public testing::Test {
 protected:
  // Applies the changes, and returns how many there were.
  std::size_t run(bool complete = true) {
    const auto changes = discover({nodePools, complete}, patterns, pools);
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
  DiscoveryPatterns patterns{.nodePools = {"train-*"}};
};

TEST_F(Discovery, CreatesOnlyAllowedAcceleratorPoolsAndOnlyOnce) {
  ASSERT_EQ(run(), 1);
  EXPECT_TRUE(api::checkSchema(api::AcceleratorPool::kKind, pools[0]).empty());
  EXPECT_EQ(pools[0]["spec"]["tolerations"],
            test::yaml("[{key: team, operator: Equal, value: a, effect: NoSchedule}]"));
  EXPECT_EQ(run(), 0);
}

TEST_F(Discovery, NamesAMembersPoolsAfterItAndLeavesOtherClustersAlone) {
  run();
  const auto changes = discover({nodePools, true, "west"}, patterns, pools);
  ASSERT_EQ(changes.size(), 1);
  pools.push_back(changes[0].body);
  const planner::Pool pool = resolvePool(api::parseAcceleratorPool(pools[1]));
  EXPECT_EQ(pool.name, "west-train-l4");
  EXPECT_EQ(pool.spec.cluster, "west");
  EXPECT_EQ(pool.selector.at(api::kNodePoolLabel), "train-l4");
  EXPECT_EQ(run(), 0);
  EXPECT_TRUE(discover({nodePools, true, "west"}, patterns, pools).empty());
  const auto deletions = discover({{}, true, "west"}, patterns, pools);
  ASSERT_EQ(deletions.size(), 1);
  EXPECT_EQ(deletions[0].name, "west-train-l4");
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

TEST_F(Discovery, CorrectsAFlexStartPoolThatPassedForOnDemand) {
  run();
  nodePools[0].provisioning = api::Provisioning::FlexStart;
  nodePools[0].queued = true;
  nodePools[0].maxRunDuration = 2h;
  nodePools[0].maxNodesPerZone = 2;
  run();
  EXPECT_TRUE(api::checkSchema(api::AcceleratorPool::kKind, pools[0]).empty());
  const planner::Pool pool = resolvePool(api::parseAcceleratorPool(pools[0]));
  EXPECT_TRUE(pool.isFlexStart() && pool.traits.allAtOnce);
  EXPECT_EQ(std::tie(pool.runLimit, pool.spec.maxNodesPerZone), std::tuple(2h, 2));
}

TEST_F(Discovery, ReportsAMachineThatTheCatalogLacks) {
  for (const char* machineType : {"ct9z-standard-4t", "tpu9-standard-4t"}) {
    pools.clear();
    nodePools = {{.name = "train-new", .machineType = machineType}};
    ASSERT_EQ(run(), 1);
    EXPECT_THAT(resolvePool(api::parseAcceleratorPool(pools[0])).problem, testing::HasSubstr(machineType));
  }
}

TEST_F(Discovery, MakesAPoolOfAClassInPlaceOfItsNodePools) {
  using Kind = api::NodePoolFacts::Kind;
  patterns.computeClasses = {"h100*"};
  nodePools = {{.name = "train-nap",
                .machineType = "a3-highgpu-8g",
                .accelerator = "nvidia-h100-80gb",
                .computeClass = "h100"},
               {.name = "h100-cpu", .machineType = "n2-standard-8", .kind = Kind::ComputeClass},
               {.name = "train-other", .machineType = "a3-highgpu-8g", .kind = Kind::ComputeClass},
               {.name = "h100",
                .machineType = "a3-highgpu-8g",
                .provisioning = api::Provisioning::Spot,
                .kind = Kind::ComputeClass}};
  ASSERT_EQ(run(false), 1);
  EXPECT_EQ(
      pools[0]["spec"],
      test::yaml("{computeClass: h100, machineType: a3-highgpu-8g, capacity: Spot, scaling: Autoscaler}"));
  EXPECT_EQ(run(false), 0);
  nodePools.pop_back();
  run(false);
  EXPECT_TRUE(pools.empty());
}

TEST_F(Discovery, MakesAPoolOfAKarpenterNodePool) {
  patterns = {.karpenterNodePools = {"*"}};
  nodePools = {{.name = "gpu",
                .machineType = "g6.xlarge",
                .kind = api::NodePoolFacts::Kind::Karpenter,
                .hasAccelerators = true}};
  ASSERT_EQ(run(), 1);
  EXPECT_EQ(api::parseAcceleratorPool(pools[0]).spec.karpenterPool(), "gpu");
  EXPECT_EQ(run(), 0);
}

}  // namespace
}  // namespace trimtab::core
