// One pool on a virtual clock. A test sets its nodes and allocations, and reads what its step decides.
#pragma once

#include <algorithm>

#include <gmock/gmock.h>

#include "api/names.h"
#include "core/capacity/backoff.h"
#include "core/capacity/pool_step.h"
#include "core/capacity/providers.h"
#include "core/planner/fit.h"
#include "core/scheduler/packing.h"
#include "core/scheduler/vacancy.h"
#include "tests/support/decisions.h"
#include "tests/support/resources.h"

namespace trimtab::core {

using Names = std::vector<std::string>;
using Stage = Allocation::Stage;

class PoolTest : public testing::Test {
 protected:
  void use(const std::string& spec) {
    resource = test::pool("p", spec);
    pool = resolvePool(resource);
  }
  void SetUp() override {
    use("machineType: a2-highgpu-4g, nodeHourlyUSD: 12, scaling: Operator, maxNodes: 4");
  }

  NodeView& addNode(const std::string& name, const std::string& zone = "a") {
    cloud.instances.push_back({name, zone});
    return nodes.emplace_back(NodeView{.name = name, .zone = zone, .ready = true});
  }
  void allocate(const std::string& job, int chips, Names names = {}, Stage stage = Stage::Reserved) {
    allocations.push_back(
        {job, planner::placementIn(pool, chips), std::move(names), now + 1ms * allocations.size(), stage});
  }
  PoolSnapshot snapshot() const {
    PoolSnapshot fresh(pool);
    fresh.setSupply({supplyOf(fresh.pool(), resource.status, cloud, {}, now).shortage});
    fresh.setHorizon(now + 1h);
    fill(fresh, nodes, allocations);
    return fresh;
  }

  planner::Fit fitOfOneChip() const {
    return fitIn(snapshot(), {"asker", planner::placementIn(pool, 1), {}});
  }

  std::optional<Vacancy> vacancy(const std::string& node) const {
    PoolSnapshot fresh = snapshot();
    return vacancyOf(fresh, node);
  }

  const PoolDecision& step(Duration later = 1s) {
    cloud.at = now += later;
    const PoolSnapshot current = snapshot();
    const bool resized = pool.traits.resizesNodePool;
    last = core::step(resource,
                      {.snapshot = &current,
                       .cloud = resized ? std::optional(cloud) : std::nullopt,
                       .placeholders = placeholders,
                       .autoscalerRefusal = refusal,
                       .clusterNodes = otherNodes + static_cast<int>(nodes.size()),
                       .clusterNodesDown = otherNodesDown +
                                           static_cast<int>(std::ranges::count(nodes, true, &NodeView::down)),
                       .cordonedAt = cordonedAt},
                      {}, now);
    resource.status = last.record;
    // The finalizer is applied here, so that the actions that are left are all about nodes.
    if (const auto* finalizer = actionIn<SetFinalizer>(last))
      resource.meta.finalizers.assign(finalizer->present ? 1 : 0, api::kNodesFinalizer);
    std::erase_if(last.actions,
                  [](const PoolAction& each) { return std::holds_alternative<SetFinalizer>(each); });
    return last;
  }
  // Lets the idle timeout pass, applies any cordon, and returns the nodes that are then removed.
  Names removedAfterTimeout() {
    step();
    if (const auto* cordon = actionIn<CordonNodes>(step(pool.spec.idleTimeout))) {
      EXPECT_FALSE(actionIn<RemoveNodes>(last));
      for (NodeView& node : nodes) node.retiring = std::ranges::count(cordon->names, node.name) > 0;
    }
    const auto* removal = actionIn<RemoveNodes>(step(Tuning().cordonSettle));
    return removal == nullptr ? Names{} : removal->names;
  }

  api::AcceleratorPool resource;
  planner::Pool pool;
  std::vector<NodeView> nodes;
  std::vector<Allocation> allocations;
  std::vector<Placeholder> placeholders;
  std::string refusal;
  int otherNodes = 0;
  int otherNodesDown = 0;
  std::map<std::string, Time> cordonedAt;
  CloudView cloud{.zones = {"a", "b"}};
  Time now{1'800'000'000s};
  PoolDecision last;
};

}  // namespace trimtab::core
