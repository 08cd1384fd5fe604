#include "sandbox/autoscaler.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "kube/events.h"

namespace trimtab::sandbox {
namespace {

using State = Instance::State;

// GKE's are 10 s and 5 minutes.
constexpr Duration kScanInterval = 1s;
constexpr Duration kBackoff = 5s;

bool tolerates(const Json& pod, const std::string& taint) {
  return std::ranges::any_of(itemsAt(pod, {"spec", "tolerations"}), [&](const Json& toleration) {
    return textAt(toleration, {"key"}) == taint || textAt(toleration, {"key"}).empty();
  });
}

// Node affinity is not evaluated, so a pod that has any is taken to want particular nodes.
bool fitsNewNode(const Json& pod, const NodePool& pool) {
  const int chips = chipsRequested(pod, pool.resource());
  return chips > 0 && chips <= pool.chips && hasAll(pool.labels, labelsAt(pod, {"spec", "nodeSelector"})) &&
         jsonAt(pod, {"spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"})
             .is_null() &&
         std::ranges::all_of(pool.taints(), [&](const auto& taint) { return tolerates(pod, taint.first); });
}

int nodesFor(const std::vector<const Json*>& pods, const NodePool& pool) {
  std::vector<int> freeChips;
  for (const Json* pod : pods) {
    const int chips = chipsRequested(*pod, pool.resource());
    auto node = std::ranges::find_if(freeChips, [&](int free) { return free >= chips; });
    if (node == freeChips.end()) node = freeChips.insert(node, pool.chips);
    *node -= chips;
  }
  return static_cast<int>(freeChips.size());
}

}  // namespace

void Autoscaler::tick(const Objects& pods, Time now) {
  if (now < scanAt_) return;
  scanAt_ = now + kScanInterval;
  std::vector<const Json*> pending;
  std::set<std::string> occupied;
  for (const auto& [uid, pod] : pods) {
    if (hasEnded(*pod)) continue;
    occupied.insert(textAt(*pod, {"spec", "nodeName"}));
    if (textAt(findItem(itemsAt(*pod, {"status", "conditions"}), "type", "PodScheduled"), {"reason"}) ==
        "Unschedulable") {
      pending.push_back(pod.get());
    }
  }
  for (auto& [name, pool] : fleet_.pools()) {
    if (!pool.autoscaled) continue;
    scaleUp(pool, pending, now);
    scaleDown(pool, occupied, now);
  }
}

void Autoscaler::scaleUp(NodePool& pool, std::vector<const Json*>& pending, Time now) {
  if (now < backoffUntil_[pool.name]) return;
  std::vector<const Json*> fitting;
  std::ranges::copy_if(pending, std::back_inserter(fitting),
                       [&](const Json* pod) { return fitsNewNode(*pod, pool); });

  if (std::ranges::any_of(pool.instances, &Instance::outOfStock)) {
    for (Instance& instance : pool.instances) {
      if (instance.outOfStock || pool.sliceHosts > 0) instance.state = State::Deleting;
    }
    backoffUntil_[pool.name] = now + kBackoff;
    return tell(fitting, true, "FailedScaleUp",
                fmt::format("Node scale up in zones {} failed: GCE out of resources.", kZone));
  }

  // A node that has only just joined still counts as coming, since the scheduler may not have used it yet.
  const auto coming = std::ranges::count_if(pool.instances, [&](const Instance& each) {
    return each.state != State::Deleting &&
           (each.state != State::Running || now < each.since + 2 * kScanInterval);
  });
  const int more = nodesFor(fitting, pool) - static_cast<int>(coming);
  const int size = pool.sliceHosts > 0 ? pool.sliceHosts : std::min(pool.maxNodes, pool.targetSize() + more);
  if (more > 0 && size > pool.targetSize()) {
    tell(fitting, false, "TriggeredScaleUp",
         fmt::format("pod triggered scale-up: {} {}->{}", pool.name, pool.targetSize(), size));
    fleet_.resize(pool, size, now);
  }
  std::erase_if(pending, [&](const Json* pod) { return std::ranges::count(fitting, pod) > 0; });
}

void Autoscaler::scaleDown(NodePool& pool, const std::set<std::string>& occupied, Time now) {
  std::vector<Instance*> unneeded;
  for (Instance& instance : pool.instances) {
    if (instance.state != State::Running || occupied.contains(instance.name) ||
        !neededAt_.contains(instance.name))
      neededAt_[instance.name] = now;
    if (instance.state == State::Running &&
        now >= neededAt_[instance.name] + std::max(pool.unneededTime, 3 * kScanInterval)) {
      unneeded.push_back(&instance);
    }
  }
  if (pool.sliceHosts > 0 && (std::ssize(unneeded) < pool.sliceHosts || pool.minNodes > 0)) return;
  for (Instance* instance : unneeded) {
    if (pool.targetSize() > pool.minNodes) instance->state = State::Deleting;
  }
}

void Autoscaler::tell(const std::vector<const Json*>& pods, bool warning, const char* reason,
                      const std::string& message) {
  for (const Json* pod : pods) {
    const Json& metadata = jsonAt(*pod, {"metadata"});
    const kube::ObjectReference about{"v1", "Pod", textAt(metadata, {"namespace"}),
                                      textAt(metadata, {"name"}), textAt(metadata, {"uid"})};
    if (const auto told = kube::recordEvent(client_, about, "cluster-autoscaler", warning, reason, message);
        !told) {
      log::warning("autoscaler: {}", told.error().message);
    }
  }
}

}  // namespace trimtab::sandbox
