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
  io.check(std::ranges::none_of(
               spec.tolerations,
               [](const Toleration& each) { return each.relation == "Exists" && !each.value.empty(); }),
           "tolerations", "one with operator Exists takes no value");

  io.check(!spec.machineType.empty() || (!spec.accelerator.empty() && spec.chipsPerNode), "machineType",
           "set machineType, or both accelerator and chipsPerNode");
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
}

static void fields(auto& io, BillingPrice& price) {
  io("subject", price.subject);
  io("nodeHourlyUSD", price.nodeHourly);
  io("date", price.date);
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
  return valueOf(nodeLabels, kPreemptibleLabel) == "true" ? Provisioning::Preemptible
                                                          : Provisioning::Standard;
}

}  // namespace trimtab::api
