#include "core/reconciler/observations.h"

#include <algorithm>

#include "api/names.h"
#include "core/scheduler/landing.h"
#include "core/scheduler/quota.h"
#include "core/state/causes.h"

namespace trimtab::core {
namespace {

std::vector<QuotaLimit> quotaFor(const ClusterCache& cache, const ClusterState& cluster,
                                 const JobEntry& entry) {
  const std::string& ns = entry.job().meta.ns;
  auto limits = cluster.listers.quotaOf(ns);
  if (limits.empty()) return limits;
  const auto isAlive = [&](const PodInfo* pod) {
    return !pod->ended && cache.placementOf(cluster, *pod) != nullptr;
  };
  for (const JobEntry* other : cache.jobs().promisedQuotaIn(ns)) {
    if (other == &entry) continue;
    const auto alive =
        static_cast<int>(std::ranges::count_if(cluster.pods.ofJob(other->job().meta), isAlive));
    for (QuotaLimit& limit : limits)
      limit.used += quotaPromisedTo(other->job(), other->quotaInDoubt, alive, cluster.name, limit.resource);
  }
  return limits;
}

void addPods(JobObservation& seen, const ClusterState& cluster, const api::Meta& job) {
  for (const PodInfo* pod : cluster.pods.ofJob(job)) {
    if (pod->own->jobUid != job.uid) {
      if (!pod->ended) seen.predecessors.push_back(pod->own->view.name);
      continue;
    }
    PodView& view = seen.pods.emplace_back(pod->own->view);
    const Node* node = cluster.node(view.node);
    view.cluster = cluster.name;
    view.nodeGone = !view.node.empty() && node == nullptr;
    view.nodeDown = node != nullptr && !node->up;
    // Once any container has run, the volumes were mounted after all.
    if (!view.started && !view.initTime && view.trouble.empty())
      view.mountFailure = cluster.listers.mountFailureOf(*pod->own);
  }
}

ClusterView viewOf(const ClusterCache& cache, const ClusterState& cluster, const JobEntry& entry) {
  const api::TrainingJob& job = entry.job();
  if (!cluster.link.usable()) {
    ClusterView view{cluster.link};
    for (const PodInfo* pod : cluster.pods.ofJob(job.meta)) {
      if (!pod->ended && pod->own->jobUid == job.meta.uid)
        view.lastSeenAttempt = std::max(view.lastSeenAttempt, pod->own->view.attempt);
    }
    return view;
  }
  return {.link = cluster.link,
          .hasNamespace = cluster.name == api::kLocalCluster || cluster.listers.hasNamespace(job.meta.ns),
          .volumes = cluster.listers.volumesOf(job),
          .quota = quotaFor(cache, cluster, entry),
          .kueue = cluster.kueue.viewOf(job),
          .hasDependents = cluster.hasDependentsOf(job.meta.uid)};
}

// Returns nothing unless the cloud has listed every one of the attempt's pools since it began.
std::optional<std::set<std::string>> vmsOf(const ClusterCache& cache, const api::Attempt& attempt) {
  std::set<std::string> vms;
  int listed = 0;
  for (const auto& [uid, entry] : cache.pools()) {
    const auto& cloud = entry.cloud;
    if (!attempt.placement.uses(entry.pool.name) || entry.pool.spec.cluster != attempt.placement.cluster ||
        !cloud || !cloud->error.empty() || cloud->busy ||
        cloud->at <= attempt.runningTime.value_or(attempt.startTime))
      continue;
    ++listed;
    for (const InstanceView& instance : cloud->instances) vms.insert(instance.name);
  }
  return listed == attempt.placement.slices() ? std::optional(vms) : std::nullopt;
}

int leftInMember(const ClusterCache& cache, const ClusterState& cluster) {
  const auto isTied = [](const auto& each) {
    return each.second.job().meta.hasFinalizer(api::kMembersFinalizer);
  };
  return static_cast<int>(std::ssize(cluster.dependents) + std::ranges::count_if(cache.jobs().all(), isTied));
}

std::vector<Placeholder> placeholdersOf(const ClusterState& cluster, const PoolEntry& entry,
                                        const std::string& ownNamespace) {
  std::vector<Placeholder> placeholders;
  for (const PodInfo* pod : cluster.pods.placeholdersOf(entry.resource().meta.uid)) {
    if (pod->own->ns != ownNamespace || pod->own->view.deleteTime) continue;
    const Node* host = cluster.node(pod->node);
    placeholders.push_back({.name = pod->own->view.name,
                            .uid = pod->own->uid,
                            .zone = host != nullptr ? host->view.zone : pod->own->zone.str(),
                            .bound = !pod->node.empty(),
                            .spent = pod->ended || (host != nullptr && host->view.held) ||
                                     entry.expectations.isBeingDeleted(pod->own->uid),
                            .node = pod->node});
  }
  return placeholders;
}

// Returns whether the job had any ended attempt that the pool's status does not count yet.
bool addEndedAttempts(PoolObservation& seen, const api::JobStatus& job, const api::AcceleratorPool& pool) {
  const std::size_t before = seen.preemptions.size() + seen.lateReleases.size();
  for (const api::Attempt& attempt : job.attempts) {
    if (!attempt.endTime || !attempt.placement.uses(pool.meta.name)) continue;
    if (causeOf(attempt) == api::Cause::SpotPreempted && attempt.endTime > pool.status.history.preemptionTime)
      seen.preemptions.push_back(*attempt.endTime);
    if (attempt.releaseTime > pool.status.releaseTime) seen.lateReleases.push_back(attempt);
  }
  return seen.preemptions.size() + seen.lateReleases.size() > before;
}

// A node may lack the annotation that gives its end.
void noteExpiry(NodeView& view, const planner::Pool& pool) {
  if (!view.expiresAt && view.created && pool.runLimit) view.expiresAt = *view.created + *pool.runLimit;
  if (const auto end = pool.spec.reservation.endTime)
    view.expiresAt = std::min(*end, view.expiresAt.value_or(kNever));
  if (view.expiresAt) view.maintenanceAt = std::min(*view.expiresAt, view.maintenanceAt.value_or(kNever));
}

std::string bookingOf(const ClusterState& cluster, const Node& node) {
  const ProvisioningRequest* request = cluster.capacity.requestThatBrought(*node.labels);
  if (request == nullptr) return "";
  const std::string job = request->jobUid.empty() ? cluster.kueue.jobOf(request->workload) : request->jobUid;
  // Someone else's nodes are theirs for as long as GKE keeps them booked.
  return !job.empty() || request->view.lapsed ? job : request->view.uid;
}

void noteParking(NodeView& view, const ClusterState& cluster, const PoolEntry& entry) {
  view.occupied = view.foreignChips > 0;
  for (const PodInfo* pod : cluster.pods.on(view.name)) {
    if (!pod->own || pod->ended) continue;
    const bool leaving = pod->own->view.deleteTime || entry.expectations.isBeingDeleted(pod->own->uid);
    if (pod->own->placeholderFor.empty()) {
      view.occupied = true;
    } else {
      view.parking = std::max(view.parking, leaving ? Parking::Leaving : Parking::Parked);
    }
  }
}

}  // namespace

NodeView observeNode(const ClusterCache& cache, const Node& node, const PoolEntry& entry) {
  const planner::Pool& pool = entry.pool;
  const ClusterState& cluster = cache.in(pool.spec.cluster);
  NodeView view = node.view;
  noteExpiry(view, pool);
  if (pool.traits.allAtOnce) view.bookedFor = bookingOf(cluster, node);
  view.down = !node.up;
  view.keep = view.keep || cache.isInDoubt({cluster.name, view.name});
  view.ready = view.ready && (pool.isCpu() || node.chips >= pool.chipsPerNode);
  api::Requests strayRequests;
  for (const api::Toleration& toleration : pool.tolerations())
    std::erase_if(view.taints, [&](const api::Taint& taint) { return toleration.tolerates(taint); });

  for (const PodInfo* pod : cluster.pods.on(view.name)) {
    const api::Placement* placement = cache.placementOf(cluster, *pod);
    if (placement != nullptr && placement->uses(pool.name)) continue;
    if (pod->workload) {
      view.foreignPods = true;
      view.foreignChips += pod->chips;
      view.strayChips += pod->own ? pod->chips : 0;
      if (pod->own) strayRequests = strayRequests + pod->requests;
      view.foreignRequests = view.foreignRequests + pod->requests;
    } else if (pod->daemon && !pod->ended && view.allocatable) {
      view.allocatable = *view.allocatable - pod->requests;
    }
  }
  // A job's share is rounded up, so that of other pods is rounded down, or a pod that fits would be turned
  // away.
  if (pool.isCpu()) {
    view.foreignChips = static_cast<int>(pool.vcpusOf(view.foreignRequests).first);
    view.strayChips = static_cast<int>(pool.vcpusOf(strayRequests).first);
  }
  if (hasGatedLanding(pool)) noteParking(view, cluster, entry);
  return view;
}

JobObservation observeJob(const ClusterCache& cache, const JobEntry& entry) {
  const api::TrainingJob& job = entry.job();
  const Listers& listers = cache.listers();
  const PriorityClass& priority = listers.priorityClassOf(job);
  const api::Attempt* live = job.status.live();
  const ClusterState& host = cache.in(live != nullptr ? live->placement.cluster : api::kLocalCluster);
  JobObservation seen{
      .namespaceLabels = listers.labelsOf(job.meta.ns),
      .sample = entry.sample,
      .metricsError = host.metricsError.value_or(""),
      .podCheck = entry.answers.podCheck,
      .limit = entry.answers.limit,
      .profileHistory = job.status.attempts.empty() ? listers.profileHistoryFor(job) : nullptr,
      .priority = priority.value,
      .launch = entry.answers.launch,
      .sharesCheckpointWith = cache.jobs().sharesCheckpointWith(entry),
      .sampleAwaited = !host.metricsError};
  seen.requestCheck = entry.answers.requestCheck;
  seen.mayPreempt = priority.mayPreempt;
  seen.priorityClassMissing = priority.key.empty() && !job.spec.priorityClassName.empty();
  for (const auto& [name, cluster] : cache.clusters()) {
    seen.clusters[name] = viewOf(cache, cluster, entry);
    if (cluster.link.usable()) addPods(seen, cluster, job.meta);
  }
  std::ranges::sort(seen.pods, {}, &PodView::name);
  if (!host.link.usable() && host.uidOfCloud == live->clusterUid) seen.vms = vmsOf(cache, *live);
  cache.dependencies().describe(entry, seen);
  return seen;
}

PoolObservation observePool(const ClusterCache& cache, PoolEntry& entry, const PoolSnapshot& snapshot,
                            const ReconcilerOptions& options) {
  const ClusterState& cluster = cache.in(entry.pool.spec.cluster);
  PoolObservation seen{.snapshot = &snapshot,
                       .cloud = entry.cloud,
                       .placeholders = placeholdersOf(cluster, entry, options.ownNamespace),
                       .skuPrices = options.refreshesPrices ? &cache.prices() : nullptr,
                       .idleRates = entry.idleRates,
                       .clusterNodes = static_cast<int>(cluster.nodes.size()),
                       .clusterNodesDown = cluster.nodesDown,
                       .mayCheck = options.checksPools,
                       .check = entry.check,
                       .advice = entry.advice,
                       .link = cluster.link,
                       .cordonedAt = entry.cordonedAt};
  for (const PodInfo* pod : cluster.pods.placeholdersOf(entry.resource().meta.uid)) {
    if (pod->own->view.deleteTime) seen.endingPlaceholders.push_back(pod->own->view.name);
  }
  if (entry.pool.spec.inMember() && cluster.uidOfCloud != cluster.link.uid)
    seen.cloudUnmatchedAt = entry.cloudReadAt;
  cluster.listers.describeAutoscaler(seen);
  cluster.capacity.describe(entry.pool, seen);
  std::erase_if(entry.jobsToLearnFrom, [&](const std::string& uid) {
    const JobEntry* job = cache.jobs().find(uid);
    return job == nullptr || !addEndedAttempts(seen, job->job().status, entry.resource());
  });
  if (!options.tuning.draining) return seen;
  for (const auto& [ns, pods] : cluster.pods.withFinalizer())
    seen.unsettledPods += options.serves(ns) ? pods : 0;
  if (entry.pool.spec.inMember()) seen.dependents = leftInMember(cache, cluster);
  return seen;
}

}  // namespace trimtab::core
