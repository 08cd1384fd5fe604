#include "tests/invariants/cloud_model.h"

#include <algorithm>

#include "api/names.h"
#include "core/capacity/providers.h"

namespace trimtab::invariants {
namespace {

using Vm = Machine::Vm;

constexpr Duration kMinBoot = 50s;
constexpr Duration kShutdownNotice = 30s;
constexpr Duration kNodeMonitorGrace = 40s;
constexpr Duration kUnneededTime = 3min;
constexpr Duration kBooking = 5min;

void become(Machine& machine, Vm vm, Time changeAt) {
  machine.vm = vm;
  machine.changeAt = changeAt;
}

void join(Machine& machine, const planner::Pool& pool, Time now) {
  machine.vm = Vm::Running;
  machine.node = {.name = machine.name, .zone = machine.zone};
  if (pool.runLimit) machine.node->expiresAt = machine.node->maintenanceAt = now - kMinBoot + *pool.runLimit;
  machine.heardAt = machine.usedAt = now;
  machine.cutOffUntil = {};
}

Machine& addMachine(Truth& truth, const std::string& pool, const std::string& zone) {
  return truth.machines.emplace_back(Machine{
      .name = truth.newName(pool), .pool = pool, .zone = zone, .labels = truth.pools.at(pool).labels});
}

void advanceMachine(Truth& truth, Machine& machine) {
  const Time now = truth.now;
  if (machine.vm == Vm::OutOfStock && now >= truth.pools.at(machine.pool).stockoutUntil) {
    become(machine, Vm::Booting, now + kMinBoot + truth.roll(3) * kTick);
  } else if (machine.vm == Vm::Booting && now >= machine.changeAt) {
    join(machine, truth.pools.at(machine.pool).facts, now);
  } else if (machine.vm == Vm::ShuttingDown && now >= machine.changeAt) {
    become(machine, Vm::Dead, now + kTick);
  } else if (machine.vm == Vm::Dead && now >= machine.changeAt) {
    // The group then recreates the VM under the same name.
    machine.node.reset();
    machine.vm = Vm::OutOfStock;
    truth.nodeGoneAt[machine.name] = now;
  }
  if (!machine.node || !machine.node->ready) machine.unreadyFor += kTick;
  if (!machine.node) return;
  if (machine.alive() && now >= machine.cutOffUntil) {
    machine.heardAt = now;
    machine.node->ready = machine.vm == Vm::Running;
  } else if (now >= machine.heardAt + kNodeMonitorGrace) {
    machine.node->ready = false;
  }
}

// Returns the zone that each pending pod asks for, if a new node of the pool would take it.
std::vector<std::string> demandOn(Truth& truth, const NodePool& pool) {
  std::vector<std::string> zones;
  for (const Pod& pod : truth.pods) {
    if (!pod.view.node.empty()) continue;
    if (pod.kind == Pod::Kind::Placeholder && pod.owner == pool.stored->meta.uid) zones.push_back(pod.zone);
    const Gang* gang =
        pod.view.trouble.empty() || pod.view.ended ? nullptr : truth.gang(pod.owner, pod.view.attempt);
    if (gang == nullptr || !pool.facts.traits.unpinned || gang->attempt.placement.pool != pool.facts.name)
      continue;
    zones.push_back(gang->zone);
  }
  return zones;
}

int sizeOf(const Truth& truth, const std::string& pool, const std::string& zone) {
  return static_cast<int>(std::ranges::count_if(truth.machines, [&](const Machine& each) {
    return each.pool == pool && !each.deleting && (zone.empty() || each.zone == zone);
  }));
}

void advanceRequest(Truth& truth, ProvisioningRequest& request) {
  const NodePool& pool = truth.pools.at(request.pool);
  if (request.grantedAt) request.view.lapsed = truth.now >= *request.grantedAt + kBooking;
  if (request.grantedAt || !request.view.failure.empty()) return;
  request.view.resizeRequest = "gke-" + request.view.uid;
  constexpr int kTicksPerFailure = 100;
  if (sizeOf(truth, request.pool, "") + request.nodes > pool.facts.maxNodes ||
      truth.roll(kTicksPerFailure) == 0) {
    request.view.failure = "QuotaExceeded";
    ++truth.tally["request failed"];
  }
  if (!request.view.failure.empty() || truth.now < pool.stockoutUntil) return;
  request.grantedAt = truth.now;
  ++truth.tally["request granted"];
  Labels labels = *pool.labels;
  labels[api::kResizeRequestLabel] = request.view.resizeRequest;
  const std::string zone = request.zone.empty() ? pool.zones[truth.roll(2)] : request.zone;
  for (int count = 0; count < request.nodes; ++count) {
    Machine& machine = addMachine(truth, request.pool, zone);
    machine.labels = std::make_shared<Labels>(labels);
    machine.bookedUntil = truth.now + kBooking;
  }
}

void autoscale(Truth& truth, const std::string& name, const NodePool& pool) {
  const auto demand = demandOn(truth, pool);
  auto wanted = std::ssize(demand);
  int size = 0;
  for (Machine& machine : truth.machines) {
    if (machine.pool != name || machine.deleting) continue;
    ++size;
    wanted -= machine.node ? 0 : 1;
    const auto runsHere = [&](const Pod& pod) { return !pod.view.ended && pod.view.node == machine.name; };
    if (std::ranges::any_of(truth.pods, runsHere)) machine.usedAt = truth.now;
    const bool unneeded =
        machine.node && truth.now >= std::max(machine.usedAt + kUnneededTime, machine.bookedUntil);
    if (unneeded || (machine.vm == Vm::OutOfStock && truth.now < pool.stockoutUntil))
      deleteMachine(truth, machine);
  }
  std::string zone = pool.zones[truth.roll(static_cast<int>(pool.zones.size()))];
  if (!demand.empty() && !demand.back().empty() && !pool.facts.isSlice()) zone = demand.back();
  const int zoneLimit = pool.facts.spec.maxNodesPerZone.value_or(pool.facts.maxNodes);
  for (; wanted > 0 && size < pool.facts.maxNodes && sizeOf(truth, name, zone) < zoneLimit; --wanted, ++size)
    addMachine(truth, name, zone);
}

}  // namespace

void createPools(Truth& truth, const std::set<std::string>& memberPools) {
  truth.hasMember = !memberPools.empty();
  for (api::AcceleratorPool resource : poolKinds()) {
    if (memberPools.contains(resource.meta.name)) resource.spec.cluster = kMember;
    NodePool& pool = truth.pools[resource.meta.name] = {nullptr, core::resolvePool(resource), {"a", "b"}};
    pool.labels = std::make_shared<Labels>(pool.facts.selector);
    truth.store(resource);
    if (pool.facts.isSlice()) pool.zones = {resource.meta.name == kFarSlicePool ? "b" : "a"};
    if (resource.spec.scaling == api::Scaling::Autoscaler) pool.autoscaledSince = Time{};
    if (resource.spec.scaling != api::Scaling::Fixed) continue;
    for (int index = 0; index < pool.facts.maxNodes; ++index)
      join(addMachine(truth, resource.meta.name, pool.zones[index % 2]), pool.facts, truth.now);
  }
}

void advanceCloud(Truth& truth) {
  for (ProvisioningRequest& request : truth.requests) advanceRequest(truth, request);
  for (const auto& [name, pool] : truth.pools) {
    if (pool.autoscaledSince) autoscale(truth, name, pool);
  }
  std::erase_if(truth.machines, [](const Machine& each) { return each.deleting && !each.node; });
  for (Machine& machine : truth.machines) {
    const bool serviced =
        machine.node && machine.node->maintenanceAt && truth.now >= machine.node->maintenanceAt;
    if (machine.node && truth.now >= machine.node->expiresAt.value_or(kNever)) deleteMachine(truth, machine);
    if (serviced && machine.vm == Vm::Running) preempt(truth, machine, true);
    advanceMachine(truth, machine);
  }
}

core::CloudView describePool(const Truth& truth, const std::string& pool) {
  if (truth.now < truth.cloudDownUntil) return {.at = truth.now, .error = "HTTP 503"};
  const NodePool& described = truth.pools.at(pool);
  core::CloudView view{.at = truth.now,
                       .autoscaled = described.autoscaledSince.has_value(),
                       .busy = truth.now < described.busyUntil,
                       .zones = described.zones};
  for (const Machine& machine : truth.machines) {
    if (machine.pool != pool) continue;
    const bool failed = machine.vm == Vm::OutOfStock && truth.now < described.stockoutUntil;
    view.instances.push_back({.name = machine.name,
                              .zone = machine.zone,
                              .deleting = machine.deleting,
                              .error = failed ? "ZONE_RESOURCE_POOL_EXHAUSTED" : ""});
  }
  return view;
}

void growPool(Truth& truth, const std::string& pool, const std::string& zone, int total) {
  auto size = std::ranges::count_if(truth.machines, [&](const Machine& each) {
    return each.pool == pool && each.zone == zone && !each.deleting;
  });
  for (; size < total; ++size) addMachine(truth, pool, zone);
  truth.pools.at(pool).busyUntil = truth.now + truth.roll(3) * kTick;
}

void deleteMachine(Truth& truth, Machine& machine) {
  machine.deleting = true;
  if (machine.vm == Vm::Running) become(machine, Vm::ShuttingDown, truth.now + kShutdownNotice);
}

void preempt(Truth& truth, const Machine& victim, bool graceful) {
  const bool slice = truth.pools.at(victim.pool).facts.isSlice();
  for (Machine& machine : truth.machines) {
    if (machine.vm != Vm::Running || (slice ? machine.pool != victim.pool : &machine != &victim)) continue;
    become(machine, graceful ? Vm::ShuttingDown : Vm::Dead,
           truth.now + (graceful ? kShutdownNotice : kNodeMonitorGrace + kTick));
  }
}

}  // namespace trimtab::invariants
