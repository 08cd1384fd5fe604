#include "core/capacity/pool_step.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "api/names.h"
#include "core/capacity/backoff.h"
#include "core/capacity/cluster_fit.h"
#include "core/capacity/dead_nodes.h"
#include "core/capacity/idle_spend.h"
#include "core/capacity/pool_conditions.h"
#include "core/capacity/pool_history.h"
#include "core/capacity/providers.h"

namespace trimtab::core {
namespace {

void notePrice(api::PoolStatus& status, const PoolObservation& seen, Time now) {
  const planner::Pool& pool = seen.snapshot->pool();
  if (seen.skuPrices == nullptr || !seen.skuPrices->usd.empty())
    status.billingPrice = seen.skuPrices != nullptr ? billingPrice(*seen.skuPrices, pool.spec) : std::nullopt;

  const auto price = pool.price ? std::optional(pool.price->node) : std::nullopt;
  const bool changed = std::exchange(status.nodeHourly, price) != price;
  status.priceSource = pool.price ? pool.price->source : "";
  if (!pool.spec.nodeHourly) {
    status.priceDate = pool.price ? pool.price->date : "";
  } else if (changed || status.priceDate.empty()) {
    status.priceDate = formatDate(now);
  }
}

void holdNodes(PoolDecision& decision, const PoolSnapshot& snapshot) {
  HoldNodes hold{.held = true};
  HoldNodes shield{.held = true, .shielded = true};
  HoldNodes release;
  for (const NodeView& node : snapshot.nodes()) {
    if (snapshot.needsHold(node.name)) {
      // An autoscaler would remove a move's empty node while the job saves, whatever its taints.
      const bool atRisk = snapshot.pool().traits.autoscaled && snapshot.isAllocated(node.name);
      const bool shieldIsRight = atRisk ? node.shielded || node.keep : !node.shielded;
      if (!node.held || node.released || !shieldIsRight) (atRisk ? shield : hold).names.push_back(node.name);
    } else if (node.hasHoldMarks()) {
      release.names.push_back(node.name);
    }
  }
  for (const HoldNodes* change : {&hold, &shield, &release}) {
    if (!change->names.empty()) decision.actions.emplace_back(*change);
  }
}

// The finalizer is there only while it is needed, so an empty pool can be deleted with no operator running.
void guardAgainstDeletion(PoolDecision& decision, const PoolContext& context) {
  const PoolSnapshot& snapshot = *context.seen.snapshot;
  const auto& cloud = context.seen.cloud;
  const bool present = context.resource.meta.hasFinalizer(api::kNodesFinalizer);
  const bool awaitsRead = (!cloud || (!cloud->error.empty() && !cloud->absent)) &&
                          !snapshot.pool().spec.paused && snapshot.pool().problem.empty();
  const bool hasNodes = !snapshot.nodes().empty() || snapshot.shortfall().count() > 0 ||
                        (present && awaitsRead) ||
                        (cloud && (!cloud->instances.empty() || (present && cloud->busy)));
  const bool needed = snapshot.pool().traits.resizesNodePool && hasNodes && !(cloud && cloud->autoscaled);
  // The API server lets no finalizer be added to an object that is being deleted.
  if (needed != present && !(needed && snapshot.pool().deleting))
    decision.actions.emplace_back(SetFinalizer{needed});
}

void recordInventory(api::PoolStatus& status, const PoolObservation& seen) {
  const PoolSnapshot& snapshot = *seen.snapshot;
  const planner::Pool& pool = snapshot.pool();
  status.accelerator = pool.accelerator;
  status.nodes = static_cast<int>(snapshot.nodes().size());
  if (seen.cloud && !seen.cloud->zones.empty()) {
    status.zones = seen.cloud->zones;
  } else if (pool.isSlice() && status.nodes > 0 && !snapshot.nodes().front().zone.empty()) {
    status.zones = {snapshot.nodes().front().zone};
  }
  if (!pool.isGke()) {
    status.provisioning.reset();
  } else if (status.nodes > 0 && snapshot.nodes().front().labels) {
    status.provisioning = api::provisioningOf(*snapshot.nodes().front().labels);
  }
  status.busyChips = snapshot.busyChips();
  status.idleChips = status.nodes * pool.chipsPerNode - status.busyChips;
}

// A pool that counted on longer lives would buy node after node, each too near its end to be used.
void learnLifetime(api::PoolStatus& status, const PoolContext& context) {
  // The annotation counts from the VM's start, and the Node is created a varying time later.
  constexpr double kNoise = 0.05;
  const std::int64_t generation = context.resource.meta.generation;
  auto& learned = status.nodeLifetime;
  if (learned &&
      (learned->generation != generation || status.nodeTemplate != context.resource.status.nodeTemplate))
    learned = {.since = context.now, .generation = generation};
  const Time since = learned ? learned->since : Time{};
  double longest = 0;
  for (const NodeView& node : context.seen.snapshot->nodes()) {
    if (node.lifetime && node.created >= since) longest = std::max(longest, inSeconds(*node.lifetime));
  }
  if (longest > 0 && (!learned || std::abs(learned->seconds.value_or(0) / longest - 1) > kNoise))
    learned = {longest, since, generation};
}

void wakeForEnds(PoolDecision& decision, const PoolContext& context) {
  const planner::Pool& pool = context.seen.snapshot->pool();
  const Duration lead = pool.leadBeforeEnd(context.tuning.maintenanceLead);
  for (const NodeView& node : context.seen.snapshot->nodes()) {
    if (node.maintenanceAt) decision.reached(*node.maintenanceAt - lead, context.now);
  }
  if (const auto start = pool.spec.reservation.startTime) decision.reached(*start, context.now);
  if (const auto end = pool.spec.reservation.endTime; end && decision.reached(*end - lead, context.now))
    decision.reached(*end, context.now);
}

// Nothing is bought, removed or learned, and the nodes are billed as they were last seen. But the cloud may
// show that the VMs of a blocked job are gone.
void awaitCluster(PoolDecision& decision, const PoolContext& context) {
  const auto& [resource, seen, tuning, now] = context;
  const planner::Pool& pool = seen.snapshot->pool();
  decision.record.history.requestTime.reset();
  decision.record.idleMeter.changeRate(decision.record.idleMeter.rate, now);
  const bool mayAsk = seen.link.reason != ClusterLink::kUnknown &&
                      pool.selector.contains(api::kNodePoolLabel) && !(seen.cloud && seen.cloud->absent);
  if (mayAsk && seen.snapshot->attempts() > 0 &&
      (!seen.cloud || decision.reached(seen.cloud->at + tuning.restingInterval(), now)))
    decision.actions.emplace_back(DescribeNodePool{seen.cloud ? seen.cloud->at : Time{}});
}

// The cloud's word counts in an outage only if it was seen to list the member's nodes beforehand.
void matchCloud(PoolDecision& decision, const PoolContext& context) {
  const auto& [resource, seen, tuning, now] = context;
  const planner::Pool& pool = seen.snapshot->pool();
  if (seen.cloudUnmatchedAt && !pool.traits.resizesNodePool && pool.selector.contains(api::kNodePoolLabel) &&
      seen.snapshot->attempts() > 0 &&
      decision.reached(*seen.cloudUnmatchedAt + tuning.restingInterval(), now))
    decision.actions.emplace_back(DescribeNodePool{*seen.cloudUnmatchedAt});
}

void advance(PoolDecision& decision, const PoolContext& context) {
  const auto& [pool, observation, tuning, now] = context;
  const PoolSnapshot& snapshot = *observation.snapshot;
  followSource(decision.record, context);
  checkAdmission(decision, context);
  holdNodes(decision, snapshot);
  wakeForEnds(decision, context);
  checkProvisionTimeout(decision, observation, tuning, now);
  trackUnreadyNodes(decision, context);
  guardAgainstDeletion(decision, context);
  matchCloud(decision, context);
  for (const CapacityProvider* provider : allProviders()) {
    if (context.isActive() && provider->serves(pool.spec)) {
      provider->advance(decision, context);
    } else {
      provider->standDown(decision, context);
    }
  }

  learnFromPool(decision, pool.status, observation, now);
  forgetOldFailures(decision, snapshot, tuning, now);
  recordInventory(decision.record, observation);
  learnLifetime(decision.record, context);
  meterIdleTime(decision.record, observation, now);
}

// Returns the status without its conditions, and without the figures that drift.
api::PoolStatus essentials(api::PoolStatus status) {
  status.idleMeter = {.rate = status.idleMeter.rate};
  status.history = {.preemptionTime = status.history.preemptionTime, .advice = status.history.advice};
  if (status.outageTime) status.outageTime = Time{};
  status.conditions.clear();
  return status;
}

}  // namespace

PoolDecision step(const api::AcceleratorPool& pool, const PoolObservation& observation, const Tuning& tuning,
                  Time now) {
  PoolDecision decision{.record = pool.status};
  const PoolContext context{pool, observation, tuning, now};

  if (observation.link.isConnecting()) return decision;
  if (observation.link.usable()) {
    advance(decision, context);
  } else {
    awaitCluster(decision, context);
  }
  notePrice(decision.record, observation, now);
  setConditions(decision, context);
  if (decision.record.idleMeter.rate > HourlyRate{}) decision.wakeBy(now + tuning.statusInterval);
  decision.urgent = !sameButForMessages(decision.record.conditions, pool.status.conditions) ||
                    essentials(decision.record) != essentials(pool.status);
  return decision;
}

}  // namespace trimtab::core
