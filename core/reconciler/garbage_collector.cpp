#include "core/reconciler/garbage_collector.h"

#include "api/names.h"

namespace trimtab::core {
namespace {

// The watch needs a moment to show that a clean-up has worked.
constexpr Duration kPause = 1s;
// Deleting a job's batch Jobs stops its pods within this time, unless the deletion orphaned them.
constexpr Duration kHeadStart = 15s;

bool runsOn(const Pod& pod) {
  return !pod.jobUid.empty() && !pod.view.ended && !pod.view.deleteTime &&
         api::isAttemptPodName(pod.view.name);
}

}  // namespace

Time GarbageCollector::dueAt(const ClusterState& cluster) const {
  const bool mayHaveWork =
      !cluster.mayBeOrphaned.empty() || !cluster.orphanedNodes.empty() || cluster.dependentsMayBeOrphaned;
  if (!mayHaveWork || !cluster.link.usable()) return kNever;
  const auto rest = restsUntil_.find(cluster.name);
  return rest == restsUntil_.end() ? Time{} : rest->second;
}

Time GarbageCollector::nextDue() const {
  Time soonest = kNever;
  for (const auto& [name, cluster] : cache_.clusters()) soonest = std::min(soonest, dueAt(cluster));
  return soonest;
}

void GarbageCollector::addPods(CleanupBatch& batch, ClusterState& cluster, Time now) const {
  std::erase_if(cluster.mayBeOrphaned, [&](const auto& each) {
    const PodInfo* pod = cluster.pods.find(each.first);
    return pod == nullptr || !pod->own || !(pod->own->view.hasFinalizer || runsOn(*pod->own)) ||
           cache_.jobs().find(pod->own->jobUid) != nullptr;
  });
  for (auto& [key, since] : cluster.mayBeOrphaned) {
    const Pod& pod = *cluster.pods.find(key)->own;
    since = std::min(since, now);
    if (pod.view.hasFinalizer) batch.pods.push_back(pod);
    if (runsOn(pod) && now >= since + kHeadStart) batch.running.push_back(pod);
  }
}

// A job stops its own attempt, so that its end is confirmed and its spend is counted.
bool GarbageCollector::isOrphaned(const Dependent& dependent, const std::string& cluster) const {
  if (cache_.pools().contains(dependent.ownerUid)) return false;
  const JobEntry* owner = cache_.jobs().find(dependent.ownerUid);
  if (owner == nullptr)
    return options_.serves(dependent.name.ns) || dependent.name.ns == options_.ownNamespace;
  const api::Attempt* live = owner->job().status.live();
  return (owner->job().meta.deleted || options_.tuning.draining) &&
         (live == nullptr || live->placement.cluster != cluster) && !owner->cache.storesStatus();
}

void GarbageCollector::collect(std::vector<Batch>& batches, Time now) {
  for (auto& [name, cluster] : cache_.clusters()) {
    if (now < dueAt(cluster)) continue;
    CleanupBatch batch{.nodes = {cluster.orphanedNodes.begin(), cluster.orphanedNodes.end()},
                       .cluster = name};
    addPods(batch, cluster, now);
    for (const Dependent& each : cluster.dependents) {
      if (isOrphaned(each, name)) batch.dependents.push_back(each);
    }
    cluster.dependentsMayBeOrphaned = !batch.dependents.empty();
    restsUntil_[name] = batch.empty() ? now + kPause : kNever;
    if (!batch.empty()) batches.emplace_back(std::move(batch));
  }
}

bool GarbageCollector::complete(const BatchResult& result, Time now) {
  const auto rest = restsUntil_.find(result.uid);
  if (rest == restsUntil_.end() || rest->second != kNever) return false;
  rest->second = now + kPause;
  return true;
}

}  // namespace trimtab::core
