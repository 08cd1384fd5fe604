#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "core/capacity/providers.h"
#include "core/planner/pool.h"
#include "sandbox/container_setup.h"
#include "sandbox/node_pool.h"
#include "sandbox/node_resources.h"
#include "tests/support/resources.h"

namespace trimtab::sandbox {
namespace {

TEST(Kubelet, ExpandsVariablesAsKubernetesDocuments) {
  EXPECT_EQ(expandVariables("$(A) $$(A) $(B) $A $$ $(", {{"A", "$(A)1"}}), "$(A)1 $(A) $(B) $A $ $(");
}

TEST(Kubelet, RewritesOnlyWholeMountPaths) {
  EXPECT_EQ(rewritePaths("/c --out=/c/x /c/d/y /cd /a/c '/c'", {{"/c", "/one"}, {"/c/d", "/two"}}),
            "/one --out=/one/x /two/y /cd /a/c '/one'");
}

TEST(NodePools, AgreeWithThePlannersCatalogOnEveryMachine) {
  for (const planner::Machine& machine : planner::allMachines()) {
    const std::string spec = "capacity: Spot, machineType: " + std::string(machine.name);
    const NodePool nodes = nodePoolFor(test::yaml(test::poolManifest("p", spec))).value();
    EXPECT_EQ(nodes.chips, machine.chips) << machine.name;
    EXPECT_TRUE(hasAll(nodes.labels, core::resolvePool(test::pool("p", spec)).selector)) << machine.name;
    const NodeResources capacity = nodes.capacity();
    EXPECT_EQ(capacity.millicores, machine.cpus * 1000L) << machine.name;
    EXPECT_EQ(capacity.memoryMiB, machine.memoryGiB * 1024L) << machine.name;
  }
}

TEST(NodePools, KeepGkesReservationFromPods) {
  const NodeResources small = allocatableOf(capacityOf("g2-standard-8", 1));
  EXPECT_EQ(small.millicores, 8000 - 60 - 10 - 10 - 10);
  EXPECT_EQ(small.memoryMiB, 32768 - 1000 - 800 - 800 - 1006 - 100);

  const NodeResources large = allocatableOf(capacityOf("a2-highgpu-4g", 4));
  EXPECT_EQ(large.millicores, 48000 - 60 - 10 - 10 - 110);
  EXPECT_EQ(large.memoryMiB, 348160 - 1000 - 800 - 800 - 6720 - 4403 - 100);
}

}  // namespace
}  // namespace trimtab::sandbox
