#include "sandbox/autoscaler.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/quantity.h"
#include "clients/kube/events.h"

namespace trimtab::sandbox {
namespace {

using State = Instance::State;

// These are shorter than GKE's, which are 10 s and 5 minutes, so that tests are quick.
constexpr Duration kScanInterval = 1s;
constexpr Duration kBackoff = 5s;

constexpr const char* kZoneLabel = "topology.kubernetes.io/zone";

bool tolerates(const Json& pod, const Json& taint) {
  return std::ranges::any_of(itemsAt(pod, {"spec", "tolerations"}), [&](const Json& toleration) {
    return textAt(toleration, {"key"}) == textAt(taint, {"key"}) || textAt(toleration, {"key"}).empty();
  });
}

// In a CPU pool a pod is counted as a whole node, which is right for one that repels its like.
int shareOf(const Json& pod, const NodePool& pool) {
  if (!pool.isCpu()) return chipsRequested(pod, pool.resource());
  double cpus = 0;
  double bytes = 0;
  for (const Json& container : itemsAt(pod, {"spec", "containers"})) {
    cpus += parseQuantity(textAt(container, {"resources", "requests", "cpu"})).value_or(0);
    bytes += parseQuantity(textAt(container, {"resources", "requests", "memory"})).value_or(0);
  }
  const NodeResources room = allocatableOf(pool.capacity());
  const bool fits = cpus * 1000 <= static_cast<double>(room.millicores) &&
                    bytes / (1U << 20U) <= static_cast<double>(room.memoryMiB);
  return fits && chipsRequested(pod, "nvidia.com/gpu") + chipsRequested(pod, "google.com/tpu") == 0
             ? pool.chips
             : 0;
}

// Compute Engine keeps a request for a slice or for flex-start VMs queued, and the autoscaler says nothing
// meanwhile. See gke_cloud_provider_impl.go in its source.
bool isStillQueued(const NodePool& pool, const Instance& instance, Time now) {
  const Duration patience = pool.sliceHosts > 0 ? 10h : pool.flexStart ? 15min : 0min;
  return instance.error != "QUOTA_EXCEEDED" && now < instance.requestedAt + patience;
}

}  // namespace

// Node affinity is not evaluated, so a pod that has any is taken to want particular nodes.
bool fitsNewNode(const Json& pod, const NodePool& pool, const std::string& zone) {
  const int chips = shareOf(pod, pool);
  Labels labels = pool.labels;
  labels[kZoneLabel] = zone;
  const Json taints = pool.taints();
  return chips > 0 && chips <= pool.chips && hasAll(labels, labelsAt(pod, {"spec", "nodeSelector"})) &&
         jsonAt(pod, {"spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"})
             .is_null() &&
         std::ranges::all_of(itemsAt(taints, {}), [&](const Json& taint) { return tolerates(pod, taint); });
}

// A pod that fits on an empty node only waits for the scheduler. It triggers no scale-up, and keeps the node
// from being removed. See core/podlistprocessor/filter_out_schedulable.go in the real one's source.
static void filterOutSchedulable(const NodePool& pool, const Objects& nodes,
                                 std::vector<const Json*>& pending, std::set<std::string>& needed) {
  for (const auto& each : nodes) {
    const Json& node = *each.second;
    const std::string name = textAt(node, {"metadata", "name"});
    const auto instance = std::ranges::find(pool.instances, name, &Instance::name);
    if (instance == pool.instances.end() || instance->state != State::Running || pool.driversHeld ||
        needed.contains(name) || flagAt(node, {"spec", "unschedulable"}) ||
        textAt(findItem(itemsAt(node, {"status", "conditions"}), "type", "Ready"), {"status"}) != "True")
      continue;
    int room = pool.chips;
    std::erase_if(pending, [&](const Json* pod) {
      const bool fits = shareOf(*pod, pool) <= room && fitsNewNode(*pod, pool, instance->zone) &&
                        jsonAt(*pod, {"spec", "affinity", "podAffinity"}).is_null() &&
                        std::ranges::all_of(itemsAt(node, {"spec", "taints"}),
                                            [&](const Json& taint) { return tolerates(*pod, taint); });
      if (fits) room -= shareOf(*pod, pool);
      return fits;
    });
    if (room < pool.chips) needed.insert(name);
  }
}

void Autoscaler::tick(const Objects& pods, const Objects& nodes, Time now) {
  if (now < scanAt_) return;
  scanAt_ = now + kScanInterval;
  std::vector<const Json*> pending;
  std::set<std::string> needed;
  for (const auto& [uid, pod] : pods) {
    if (hasEnded(*pod)) continue;
    needed.insert(textAt(*pod, {"spec", "nodeName"}));
    if (textAt(findItem(itemsAt(*pod, {"status", "conditions"}), "type", "PodScheduled"), {"reason"}) ==
        "Unschedulable") {
      pending.push_back(pod.get());
    }
  }
  // The real one honours this annotation, and not status taints: see core/scaledown/eligibility in its
  // source. Karpenter honours neither.
  for (const auto& [uid, node] : nodes) {
    if (textAt(*node, {"metadata", "annotations", "cluster-autoscaler.kubernetes.io/scale-down-disabled"}) ==
            "true" &&
        textAt(*node, {"metadata", "labels", "karpenter.sh/nodepool"}).empty())
      needed.insert(textAt(*node, {"metadata", "name"}));
  }
  for (auto& [name, pool] : fleet_.pools()) {
    if (pool.autoscaled) filterOutSchedulable(pool, nodes, pending, needed);
  }
  for (auto& [name, pool] : fleet_.pools()) {
    if (!pool.autoscaled) continue;
    giveUpOnFailed(pool, pending, now);
    scaleUp(pool, pending, now);
    scaleDown(pool, needed, now);
  }
  tell(pending, false, "NotTriggerScaleUp",
       "pod didn't trigger scale-up: no node group fits, or each is at its maximum or in backoff");
}

void Autoscaler::giveUpOnFailed(NodePool& pool, const std::vector<const Json*>& pending, Time now) {
  const auto failed = std::ranges::find_if(pool.instances, [&](const Instance& each) {
    return each.failed() && each.state != State::Deleting && !isStillQueued(pool, each, now);
  });
  if (failed == pool.instances.end()) return;
  for (Instance& instance : pool.instances) {
    if (instance.zone == failed->zone && (instance.failed() || pool.sliceHosts > 0))
      instance.state = State::Deleting;
  }
  backoffUntil_[pool.name + "/" + failed->zone] = now + kBackoff;
  std::vector<const Json*> affected;
  std::ranges::copy_if(pending, std::back_inserter(affected),
                       [&](const Json* pod) { return fitsNewNode(*pod, pool, failed->zone); });
  tell(affected, true, "FailedScaleUp",
       fmt::format("Node scale up in zones {} associated with this pod failed: {}.", failed->zone,
                   failed->error == "QUOTA_EXCEEDED" ? "GCE quota exceeded" : "GCE out of resources"));
}

std::string Autoscaler::zoneFor(const Json& pod, const NodePool& pool, Time now) {
  std::string best;
  for (const std::string& zone : pool.zones) {
    if (now >= backoffUntil_[pool.name + "/" + zone] && fitsNewNode(pod, pool, zone) &&
        pool.mayGrow(zone, std::max(1, pool.sliceHosts)) &&
        (best.empty() || pool.targetSize(zone) < pool.targetSize(best)))
      best = zone;
  }
  return best;
}

void Autoscaler::scaleUp(NodePool& pool, std::vector<const Json*>& pending, Time now) {
  // A node that has just joined, or has no chips yet, still counts as coming.
  std::vector<std::pair<std::string, int>> coming;
  for (const Instance& each : pool.instances) {
    if (each.state != State::Deleting &&
        (each.state != State::Running || pool.driversHeld || now < each.since + 3 * kScanInterval))
      coming.emplace_back(each.zone, pool.chips);
  }
  std::erase_if(pending, [&](const Json* pod) {
    const int chips = shareOf(*pod, pool);
    auto room = std::ranges::find_if(coming, [&](const auto& each) {
      return each.second >= chips && fitsNewNode(*pod, pool, each.first);
    });
    if (room == coming.end()) {
      const std::string zone = zoneFor(*pod, pool, now);
      const int more = std::max(1, pool.sliceHosts);
      if (zone.empty() || pool.queued) return false;
      fleet_.resize(pool, zone, pool.targetSize(zone) + more, now);
      room = coming.insert(coming.end(), static_cast<std::size_t>(more), {zone, pool.chips});
      tell({pod}, false, "TriggeredScaleUp",
           fmt::format("pod triggered scale-up: {} in {}", pool.name, zone));
    }
    room->second -= chips;
    return true;
  });
}

void Autoscaler::scaleDown(NodePool& pool, const std::set<std::string>& needed, Time now) {
  std::vector<Instance*> unneeded;
  for (Instance& instance : pool.instances) {
    if (instance.state != State::Running || pool.driversHeld || instance.booked ||
        needed.contains(instance.name) || !neededAt_.contains(instance.name))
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
    // A repeat would only raise the count of the event before it.
    std::string& last = told_[textAt(metadata, {"uid"})];
    if (last == reason || (last == "FailedScaleUp" && std::string_view(reason) == "NotTriggerScaleUp"))
      continue;
    last = reason;
    const kube::ObjectReference about{"v1", "Pod", textAt(metadata, {"namespace"}),
                                      textAt(metadata, {"name"}), textAt(metadata, {"uid"})};
    if (const auto told = kube::recordEvent(client_, about, "cluster-autoscaler", warning, reason, message);
        !told) {
      log::warning("autoscaler: {}", told.error().message);
    }
  }
}

}  // namespace trimtab::sandbox
