#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "core/capacity/providers.h"
#include "core/planner/pool.h"
#include "sandbox/container_setup.h"
#include "sandbox/node_pool.h"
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
  }
}

}  // namespace
}  // namespace trimtab::sandbox
