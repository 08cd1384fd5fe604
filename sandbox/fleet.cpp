#include "sandbox/fleet.h"

#include <algorithm>
#include <ranges>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/text.h"

namespace trimtab::sandbox {
namespace {

using State = Instance::State;

constexpr Duration kCreationAttempt = 300ms;
constexpr Duration kBoot = 1700ms;
constexpr Duration kDriverInstall = 300ms;  // after the node is Ready

}  // namespace

void Fleet::adopt(NodePool pool, Time now) {
  const std::string name = pool.name;
  const auto [entry, isNew] = pools_.emplace(name, std::move(pool));
  NodePool& made = entry->second;
  for (std::size_t index = 0; isNew && made.targetSize() < made.initialNodes; ++index) {
    const std::string& zone = made.zones[index % made.zones.size()];
    resize(made, zone, made.targetSize(zone) + 1, now);
  }
}

void Fleet::resize(NodePool& pool, const std::string& zone, int size, Time now) {
  if (size != pool.targetSize(zone))
    log::info("node pool {} in {}: {} -> {} nodes", pool.name, zone, pool.targetSize(zone), size);
  while (pool.targetSize(zone) < size) {
    const long id = ++instancesMade_;
    const std::string name =
        fmt::format("gke-{}-{}", pool.name.substr(0, 40), stableHash(fmt::format("{} {}", id, pool.name)));
    pool.instances.push_back(
        {.name = name, .id = id, .since = now, .zone = zone, .requestedAt = now, .runLimit = pool.runLimit});
  }
  for (Instance& instance : pool.instances | std::views::reverse) {
    if (instance.zone == zone && pool.targetSize(zone) > size) instance.state = State::Deleting;
  }
}

Result<> Fleet::preempt(const std::string& node, bool notice, Time now) {
  for (auto& [name, pool] : pools_) {
    const auto victim = std::ranges::find(pool.instances, node, &Instance::name);
    if (victim == pool.instances.end() || victim->state != State::Running) continue;
    if (!pool.spot) return fail(fmt::format("node {} is on-demand, and only spot nodes are preempted", node));
    for (Instance& instance : pool.instances) {
      if (&instance != &*victim && (pool.sliceHosts == 0 || instance.state == State::Deleting)) continue;
      const bool vanishes = !notice && instance.state == State::Running;
      if (vanishes) kubelet_.loseVm(instance.name, now);
      instance.billed = instance.billed && !vanishes;
      instance.state = vanishes ? State::Requested : State::Preempted;
      instance.since = now;
      log::info("preempting {}", instance.name);
    }
    return {};
  }
  return fail(fmt::format("there is no running node \"{}\"; \"kubectl get nodes\" lists them", node));
}

bool Fleet::advance(const NodePool& pool, Instance& instance, Time now) {
  const auto enter = [&](State state) {
    instance.state = state;
    instance.since = now;
    instance.billed = state != State::Requested;
  };
  switch (instance.state) {
    case State::Requested:
      // An instance group tries again for as long as the instance is wanted.
      if (now < instance.since + kCreationAttempt) break;
      instance.error = pool.shortageIn(instance.zone);
      if (instance.failed())
        kubelet_.shutDown(instance.name, now);  // the Node that its last VM may have left
      enter(instance.failed() ? State::Requested : State::Booting);
      if (instance.billed && instance.runLimit) instance.expiresAt = now + *instance.runLimit;
      break;
    case State::Booting:
      if (now >= instance.since + kBoot && kubelet_.join(pool, instance)) enter(State::Running);
      break;
    case State::Running:
      if (!pool.driversHeld && now >= instance.since + kDriverInstall) kubelet_.offerChips(instance.name);
      if (now >= instance.expiresAt.value_or(kNever)) {
        log::info("{} has reached its run limit", instance.name);
        enter(State::Deleting);
      }
      break;
    case State::Preempted:
      // It comes back under the same name.
      if (kubelet_.shutDown(instance.name, now)) enter(State::Requested);
      break;
    case State::Deleting:
      return !kubelet_.shutDown(instance.name, now);
  }
  return true;
}

Json Fleet::bill() const {
  Json bill = Json::object();
  for (const auto& [name, pool] : pools_) {
    bill[name] = {{"nodeSeconds", inSeconds(pool.billedTime)}};
    if (pool.nodeHourlyUsd > 0) bill[name]["usd"] = inHours(pool.billedTime) * pool.nodeHourlyUsd;
  }
  return bill;
}

void Fleet::tick(Time now) {
  const Duration elapsed = now - std::exchange(billedTo_, now);
  for (auto& [name, pool] : pools_) {
    pool.billedTime += elapsed * std::ranges::count_if(pool.instances, &Instance::billed);
    for (auto instance = pool.instances.begin(); instance != pool.instances.end();) {
      instance = advance(pool, *instance, now) ? instance + 1 : pool.instances.erase(instance);
    }
  }
}

}  // namespace trimtab::sandbox
