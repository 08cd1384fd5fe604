#include "core/planner/pool.h"

#include <gmock/gmock.h>

#include "core/capacity/providers.h"
#include "tests/support/resources.h"

namespace trimtab::planner {
namespace {

using testing::HasSubstr;

Pool resolved(const std::string& spec) { return core::resolvePool(test::pool("p", spec)); }

TEST(Catalog, GivesThePublishedPriceOfAWholeMachine) {
  for (const auto& [spec, usd] : std::map<std::string, double>{
           {"machineType: a3-highgpu-8g", 88.49},
           {"machineType: a3-highgpu-1g, capacity: Spot, region: us-east4", 4.5401},
           {"machineType: g2-standard-8", 0.8536},
           {"machineType: g2-standard-96, capacity: Spot, region: europe-west4", 4.4142},
           {"machineType: ct6e-standard-4t, capacity: Spot", 2.1768},
           {"machineType: ct4p-hightpu-4t", 12.88},
           {"machineType: a3-highgpu-8g, nodeHourlyUSD: 61.5", 61.5}}) {
    EXPECT_NEAR(resolved(spec).price.value().node.usd(), usd, 0.0005) << spec;
  }
  EXPECT_THAT(resolved("machineType: a3-highgpu-8g").price->source,
              HasSubstr("us-central1 (Cyclenerd pricing calculator, 2026-07-30)"));
}

TEST(Catalog, NeverGuessesAPrice) {
  for (const char* spec :
       {"machineType: a3-highgpu-1g", "machineType: tpu7x-standard-4t, capacity: Spot",
        "machineType: g2-standard-8, region: mars-1", "machineType: n1-standard-8, chipsPerNode: 3",
        "accelerator: nvidia-l4, chipsPerNode: 1"}) {
    EXPECT_THAT(test::errorOf(resolved(spec).price), HasSubstr("set spec.nodeHourlyUSD on AcceleratorPool p"))
        << spec;
  }
}

TEST(Pool, KnowsASliceFromASingleHost) {
  EXPECT_EQ(resolved("machineType: ct6e-standard-4t, topology: 2x4").sliceHosts, 2);
  EXPECT_EQ(resolved("machineType: ct6e-standard-8t, topology: 2x4").sliceHosts, 0);
  EXPECT_EQ(resolved("machineType: ct5p-hightpu-4t, topology: 4x4x8").maxNodes, 32);
  EXPECT_EQ(resolved("machineType: ct5p-hightpu-4t").topology, "2x2x1");
}

TEST(Pool, SaysWhatIsWrongWithIt) {
  for (const auto& [spec, problem] :
       Labels{{"machineType: a9-huge", "no machine type \"a9-huge\""},
              {"machineType: g2-standard-8, topology: 2x2", "for TPUs only"},
              {"machineType: ct6e-standard-4t, topology: 2x2x2", "GKE has no 2x2x2 slice"},
              {"machineType: ct6e-standard-8t, topology: 4x4", "GKE has no 4x4 slice"},
              {"machineType: ct5p-hightpu-4t, topology: 8x4x4", "GKE has no 8x4x4 slice"},
              {"machineType: ct6e-standard-4t, topology: 4x4, maxNodes: 8", "exactly 4 nodes"}}) {
    EXPECT_THAT(resolved(spec).problem, HasSubstr(problem));
  }
}

TEST(Pool, OutsideGkeSelectsOnlyItsOwnLabels) {
  EXPECT_EQ(resolved("machineType: g2-standard-8, capacity: Spot, nodeSelector: {rack: a}").selector,
            (Labels{{"rack", "a"}}));
}

}  // namespace
}  // namespace trimtab::planner
