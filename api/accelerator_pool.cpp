#include "api/accelerator_pool.h"

#include <algorithm>

#include "api/codec.h"

namespace trimtab::api {

static void fields(auto& io, Toleration& toleration) {
  io("key", toleration.key);
  io("operator", toleration.relation);
  io("value", toleration.value);
  io("effect", toleration.effect);
}

static void fields(Reader& io, CloudReservation& reservation) {
  io("name", reservation.name);
  io("project", reservation.project);
  io("startTime", reservation.startTime);
  io("endTime", reservation.endTime);
  io.check(reservation.project.empty() || !reservation.name.empty(), "project", "set name too");
  io.check(reservation.startTime.value_or(Time{}) < reservation.endTime.value_or(kNever), "endTime",
           "must be after startTime");
}

static void checkWayOfBuying(Reader& io, const PoolSpec& spec) {
  const bool flexStart = spec.capacity == Capacity::FlexStart;
  const bool hasClass = !spec.computeClass.empty();
  const bool autoscaled = spec.scaling == Scaling::Autoscaler;
  io.check(autoscaled || (!flexStart && !hasClass), "scaling",
           "must be Autoscaler for a pool with capacity FlexStart or a computeClass");
  io.check(!spec.queuedProvisioning || flexStart, "queuedProvisioning", "set capacity to FlexStart too");
  io.check(!spec.queuedProvisioning || !hasClass, "queuedProvisioning",
           "GKE cannot combine it with a computeClass; remove one");
  io.check(io.raw("reservation").is_null() || spec.capacity == Capacity::Reserved, "reservation",
           "set capacity to Reserved too");
  io.check(spec.reservation.name.empty() || !hasClass, "reservation",
           "name the reservation in the ComputeClass, and give only its times here");
  io.check(!hasClass || (!spec.nodeSelector.contains(kNodePoolLabel) && spec.karpenterPool().empty()),
           "computeClass", "it takes the place of a node pool; remove that from nodeSelector");
  io.check(spec.maxRunDuration.value_or(1s) > 0s, "maxRunDuration", "must be above zero");
  io.check(!flexStart || spec.maxRunDuration.value_or(0s) <= kMaxFlexStartRun, "maxRunDuration",
           "flex-start nodes run for at most 7d");
}

static void fields(Reader& io, PoolSpec& spec) {
  io("machineType", spec.machineType);
  io("accelerator", spec.accelerator);
  io("chipsPerNode", spec.chipsPerNode);
  readTopology(io, spec.topology);
  io("capacity", spec.capacity);
  io("region", spec.region);
  io("nodeHourlyUSD", spec.nodeHourly);
  io("nodeSelector", spec.nodeSelector);
  io("namespaceSelector", spec.namespaceSelector);
  io("minNodes", spec.minNodes);
  io("maxNodes", spec.maxNodes);
  io("scaling", spec.scaling);
  io("idleTimeout", spec.idleTimeout);
  io("provisionTimeout", spec.provisionTimeout);
  io("paused", spec.paused);
  io("zones", spec.zones);
  io("tolerations", spec.tolerations);
  io("discountPercent", spec.discountPercent);
  io("queuedProvisioning", spec.queuedProvisioning);
  io("computeClass", spec.computeClass);
  io("maxNodesPerZone", spec.maxNodesPerZone);
  io("maxRunDuration", spec.maxRunDuration);
  io("reservation", spec.reservation);
  io("cluster", spec.cluster);
  if (const auto named = checkClusterName(spec.cluster); !named)
    io.check(false, "cluster", named.error().message);
  checkWayOfBuying(io, spec);
  io.check(std::ranges::none_of(
               spec.tolerations,
               [](const Toleration& each) { return each.relation == "Exists" && !each.value.empty(); }),
           "tolerations", "one with operator Exists takes no value");

  io.check(!spec.machineType.empty() || !spec.computeClass.empty() ||
               (!spec.accelerator.empty() && spec.chipsPerNode),
           "machineType", "set machineType, or both accelerator and chipsPerNode");
  io.check(spec.minNodes <= spec.maxNodes.value_or(spec.minNodes), "minNodes",
           "must not be more than maxNodes");
  io.check(spec.provisionTimeout > 0s, "provisionTimeout", "must be above zero");
}

static void fields(auto& io, IdleNode& node) {
  io("name", node.name);
  io("since", node.since);
}

static void fields(auto& io, Backoff& backoff) {
  io("until", backoff.until);
  io("failures", backoff.failures);
  io("message", backoff.message);
}

static void fields(auto& io, CapacityAdvice& advice) {
  io("obtainability", advice.obtainability);
  io("uptimeSeconds", advice.uptimeSeconds);
}

static void fields(auto& io, PoolHistory& history) {
  io("bootSeconds", history.bootSeconds);
  io("runHours", history.runHours);
  io("preemptions", history.preemptions);
  io("inStockHours", history.inStockHours);
  io("outOfStockHours", history.outOfStockHours);
  io("attempts", history.attempts);
  io("requestTime", history.requestTime);
  io("preemptionTime", history.preemptionTime);
  io("updateTime", history.updateTime);
  io("exposure", history.exposure);
  io("advice", history.advice);
}

static void fields(auto& io, BillingPrice& price) {
  io("subject", price.subject);
  io("nodeHourlyUSD", price.nodeHourly);
  io("date", price.date);
}

static void fields(auto& io, NodeTemplate& nodes) {
  io("machineType", nodes.machineType);
  io("topology", nodes.topology);
  io("capacity", nodes.capacity);
  io("zones", nodes.zones);
  io("maxRunSeconds", nodes.maxRunSeconds);
}

static void fields(auto& io, PoolProblem& problem) {
  io("reason", problem.reason);
  io("message", problem.message);
}

static void fields(auto& io, NodeLifetime& lifetime) {
  io("seconds", lifetime.seconds);
  io("since", lifetime.since);
  io("generation", lifetime.generation);
}

static void fields(auto& io, PoolStatus& status) {
  io("accelerator", status.accelerator);
  io("nodes", status.nodes);
  io("zones", status.zones);
  io("busyChips", status.busyChips);
  io("idleChips", status.idleChips);
  io("nodeHourlyUSD", status.nodeHourly);
  io("priceSource", status.priceSource);
  io("priceDate", status.priceDate);
  io("billingPrice", status.billingPrice);
  io("provisioning", status.provisioning);
  derived(io, "idleUSD", status.idleMeter.settled);
  io("idleMeter", status.idleMeter);
  io("releaseTime", status.releaseTime);
  io("idleNodes", status.idleNodes);
  io("removals", status.removals);
  io("unreadyNodes", status.unreadyNodes);
  io("outageTime", status.outageTime);
  unlessZero(io, "deadNodes", status.deadNodes);
  io("nodeTemplate", status.nodeTemplate);
  io("problem", status.problem);
  io("refusal", status.refusal);
  io("nodeLifetime", status.nodeLifetime);
  io("outstandingUntil", status.outstandingUntil);
  io("backoff", status.backoff);
  io("history", status.history);
  io("conditions", status.conditions);
}

AcceleratorPool parseAcceleratorPool(const Json& object) {
  AcceleratorPool pool;
  Reader io(object, "", pool.errors);
  io("metadata", pool.meta);
  io("spec", pool.spec);
  io("status", pool.status);
  if (!pool.spec.computeClass.empty()) pool.spec.nodeSelector[kComputeClassLabel] = pool.spec.computeClass;
  if (pool.spec.nodeSelector.empty()) pool.spec.nodeSelector[kNodePoolLabel] = pool.meta.name;
  if (predates(pool.status.idleMeter, pool.meta)) {
    pool.status.idleMeter.rate = {};
    pool.status.history.attempts = 0;
  }
  return pool;
}

Json toJson(const PoolStatus& status) { return Writer::toJson(status); }

Json toJson(const std::vector<Toleration>& tolerations) { return Writer::toJson(tolerations); }

Provisioning provisioningOf(const Labels& nodeLabels) {
  if (valueOf(nodeLabels, kSpotLabel) == "true") return Provisioning::Spot;
  if (valueOf(nodeLabels, kFlexStartLabel) == "true" || valueOf(nodeLabels, kQueuedLabel) == "true" ||
      valueOf(nodeLabels, kProvisioningLabel) == "flex-start")
    return Provisioning::FlexStart;
  return valueOf(nodeLabels, kPreemptibleLabel) == "true" ? Provisioning::Preemptible
                                                          : Provisioning::Standard;
}

Capacity capacityOf(Provisioning provisioning) {
  if (provisioning == Provisioning::FlexStart) return Capacity::FlexStart;
  return provisioning == Provisioning::Standard ? Capacity::OnDemand : Capacity::Spot;
}

}  // namespace trimtab::api
