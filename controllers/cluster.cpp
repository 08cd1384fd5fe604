#include "controllers/cluster.h"

#include <cmath>
#include <set>

#include "controllers/names.h"

namespace trimtab::controllers {
namespace {

void addUnclaimedPod(lifecycle::NodeView& node, const Pod& pod) {
  if (pod.isWorkload()) {
    node.foreignPods = true;
    node.foreignChips += pod.chips;
    node.strayChips += pod.jobUid.empty() ? 0 : pod.chips;
    node.foreignRequests = node.foreignRequests + pod.requests;
  } else if (pod.daemon && !pod.view.ended) {
    node.allocatable = *node.allocatable - pod.requests;
  }
}

lifecycle::NodeView viewIn(const planner::Pool& pool, const Node& node) {
  lifecycle::NodeView view = node.view;
  view.ready = view.ready && node.chips >= pool.chipsPerNode;
  for (const api::Toleration& toleration : pool.tolerations())
    std::erase_if(view.taints, [&](const api::Taint& taint) { return toleration.tolerates(taint); });
  return view;
}

lifecycle::Reading readingFor(const api::TrainingJob& job, int attempt,
                              const std::vector<lifecycle::PodView>& pods, const metrics::Profile& profile,
                              const metrics::Trust& trusted) {
  std::vector<std::string> names;
  for (const lifecycle::PodView& pod : pods) {
    if (pod.attempt == attempt) names.push_back(pod.name);
  }
  const metrics::Figures figures = profile.of(job.meta.space, names, job.spec.progress.metric, trusted);
  const Duration lag = figures.step ? figures.stepAge : figures.usageAge;
  lifecycle::Reading reading{.attempt = attempt,
                             .at = profile.at() - lag,
                             .stepsPerSecond = figures.stepsPerSecond,
                             .compute = figures.compute,
                             .memory = figures.memory,
                             .lag = lag,
                             .usageLag = std::max(0ms, figures.usageAge - lag)};
  if (figures.step) reading.step = std::llround(*figures.step);
  return reading;
}

}  // namespace

template <class Entry, class Resource>
void Cluster::track(std::map<std::string, Entry>& entries, const std::shared_ptr<const Resource>& before,
                    const std::shared_ptr<const Resource>& after,
                    const std::function<void(const Resource&)>& onGone) {
  const std::string& uid = (after ? after : before)->meta.uid;
  if (after && !after->meta.deleted) {
    entries[uid].tracked.watched(after);
  } else if (const auto gone = entries.extract(uid)) {
    onGone(gone.mapped().tracked.resource());
  }
}

Cluster::Cluster(kube::Client& client, Mailbox& mailbox, Scope scope, OnGone onGone)
    : scope_(std::move(scope)),
      onGone_(std::move(onGone)),
      jobCache_(client, kube::pathOf(api::kApiVersion, "trainingjobs"), mailbox, api::parseTrainingJob,
                [this](const auto& before, const auto& after) {
                  if (scope_.covers((after ? after : before)->meta.space))
                    track(jobs_, before, after, onGone_.job);
                }),
      poolCache_(
          client, kube::pathOf(api::kApiVersion, "acceleratorpools"), mailbox, api::parseAcceleratorPool,
          [this](const auto& before, const auto& after) { track(pools_, before, after, onGone_.pool); }),
      podCache_(client, kube::pathOf("v1", "pods"), mailbox, parsePod,
                [this](const auto& before, const auto& after) { podChanged(before.get(), after.get()); }),
      nodeCache_(client, kube::pathOf("v1", "nodes"), mailbox, parseNode,
                 [this](const auto& before, const auto& after) {
                   if (before && (!after || before->up != after->up ||
                                  before->view.maintenanceAt != after->view.maintenanceAt))
                     wakeAllJobs();
                 }),
      surroundings_(client, mailbox, scope_.ownNamespace) {}

bool Cluster::synced() const {
  return jobCache_.synced() && poolCache_.synced() && podCache_.synced() && nodeCache_.synced() &&
         surroundings_.synced();
}

void Cluster::podChanged(const Pod* before, const Pod* after) {
  if (before != nullptr && after != nullptr && *before == *after) return;
  if (after == nullptr) ordinaryPods_.erase({before->space, before->view.name});
  if (after != nullptr && !after->daemon) ordinaryPods_.insert({after->space, after->view.name});
  for (const Pod* pod : {before, after}) {
    if (pod != nullptr && jobs_.contains(pod->jobUid)) jobs_.at(pod->jobUid).tracked.wakeAt = {};
  }
}

void Cluster::wakeAllJobs() {
  for (auto& [uid, job] : jobs_) {
    if (!job.tracked.resource().status.finished()) job.tracked.wakeAt = {};
  }
}

void Cluster::refresh(Time now) {
  std::map<std::string, std::vector<lifecycle::Claim>> claims;
  std::map<std::string, std::vector<Time>> preemptions;
  std::map<std::string, std::vector<api::Attempt>> lateReleases;
  for (auto& [uid, job] : jobs_) {
    if (job.tracked.catchUp()) job.tracked.wakeAt = {};
    lifecycle::notePreemptions(job.tracked.resource().status, preemptions);
    lifecycle::noteLateReleases(job.tracked.resource().status, lateReleases);
    for (const lifecycle::Claim& claim : claimsOf(job.tracked.resource()))
      claims[claim.placement.pool].push_back(claim);
  }
  poolsByName_.clear();
  for (auto& [uid, entry] : pools_) {
    entry.tracked.catchUp();
    entry.pool = planner::resolvePool(entry.tracked.resource());
    if (entry.pool.spec.scaling != api::Scaling::Operator || entry.pool.spec.paused) entry.cloud.reset();
    entry.preemptions = std::move(preemptions[entry.pool.name]);
    entry.lateReleases = std::move(lateReleases[entry.pool.name]);
    poolsByName_[entry.pool.name] = &entry;
  }
  findSharedCheckpoints();

  leftovers_ = {};
  sortNodesIntoPools();
  sortPodsOntoNodes();
  sights_.clear();
  for (auto& [name, entry] : poolsByName_) {
    writeBook(*entry, claims[name], now);
    sights_.push_back({&*entry->book, entry->cloud && !entry->cloud->error.empty(),
                       &entry->tracked.resource().status.history});
  }
}

void Cluster::findSharedCheckpoints() {
  std::map<std::string, std::set<const api::TrainingJob*>> byPlace;
  for (const auto& [uid, entry] : jobs_) {
    const api::TrainingJob& job = entry.tracked.resource();
    if (job.status.finished()) continue;
    for (const auto& [accelerator, needs] : *job.spec.needs) {
      const std::string& place = needs.checkpointPlace;
      if (!place.empty()) byPlace[place.starts_with('/') ? job.meta.space + place : place].insert(&job);
    }
  }
  std::map<std::string, std::string> others;
  for (const auto& [place, sharers] : byPlace) {
    if (sharers.size() < 2) continue;
    for (const api::TrainingJob* job : sharers) {
      const api::Meta& other = (*sharers.begin() == job ? *sharers.rbegin() : *sharers.begin())->meta;
      others[job->meta.uid] =
          other.space == job->meta.space ? "job " + other.name : "a job in another namespace";
    }
  }
  for (auto& [uid, entry] : jobs_) {
    const std::string other = valueOf(others, uid);
    if (std::exchange(entry.sharesCheckpointWith, other) != other) entry.tracked.wakeAt = {};
  }
}

// A node that two pools select belongs to the older, so that it is never promised twice.
void Cluster::sortNodesIntoPools() {
  std::vector<PoolEntry*> byAge;
  for (auto& [uid, entry] : pools_) byAge.push_back(&entry);
  std::ranges::sort(byAge, {}, [](const PoolEntry* each) {
    return std::tie(each->tracked.resource().meta.created, each->pool.name);
  });
  for (auto older = byAge.begin(); older != byAge.end(); ++older) {
    (*older)->nodes.clear();
    for (auto newer = older + 1; newer != byAge.end(); ++newer)
      planner::checkOverlap((*older)->pool, (*newer)->pool, false);
  }

  nodesByName_.clear();
  for (const auto& [uid, node] : nodeCache_.items()) {
    nodesByName_[node->view.name] = node.get();
    PoolEntry* owner = nullptr;
    for (PoolEntry* entry : byAge) {
      if (!entry->pool.selects(*node->view.labels)) continue;
      if (owner != nullptr) planner::checkOverlap(owner->pool, entry->pool, true);
      if (owner == nullptr) owner = entry;
    }
    if (owner != nullptr) {
      owner->nodes.push_back(viewIn(owner->pool, *node));
    } else if (node->view.held || node->view.retiring) {
      leftovers_.nodes.push_back(node->view.name);
    }
  }
}

void Cluster::sortPodsOntoNodes() {
  std::map<std::string, std::pair<const PoolEntry*, lifecycle::NodeView*>> views;
  for (auto& [uid, entry] : pools_) {
    entry.placeholders.clear();
    entry.spentPlaceholders.clear();
    for (lifecycle::NodeView& view : entry.nodes) views[view.name] = {&entry, &view};
  }
  podsByJobLabel_.clear();
  unsettledPods_ = 0;
  for (const auto& [uid, pod] : podCache_.items()) {
    if (!pod->jobUid.empty()) podsByJobLabel_[{pod->space, pod->jobLabel}].push_back(pod.get());
    const bool unsettled = pod->view.remembered && scope_.covers(pod->space);
    unsettledPods_ += unsettled ? 1 : 0;
    if (unsettled && !jobs_.contains(pod->jobUid)) leftovers_.pods.push_back(*pod);
    const auto host = views.find(pod->view.node);
    if (pod->space == scope_.ownNamespace && pools_.contains(pod->placeholderFor) && !pod->view.deleteTime) {
      PoolEntry& entry = pools_.at(pod->placeholderFor);
      const bool spent = pod->view.ended || (host != views.end() && host->second.second->held);
      (spent ? entry.spentPlaceholders : entry.placeholders).push_back(*pod);
      if (!spent && host != views.end()) entry.placeholders.back().zone = host->second.second->zone;
    }
    if (host != views.end() && !claimAccountsFor(*pod, host->second.first->pool.name))
      addUnclaimedPod(*host->second.second, *pod);
  }
}

bool Cluster::claimAccountsFor(const Pod& pod, const std::string& poolName) const {
  if (!jobs_.contains(pod.jobUid)) return false;
  const api::TrainingJob& job = jobs_.at(pod.jobUid).tracked.resource();
  const api::Attempt* live = job.status.live();
  return job.meta.space == pod.space && live != nullptr && live->number == pod.view.attempt &&
         std::ranges::count(live->placement.pools(), poolName) > 0;
}

void Cluster::writeBook(PoolEntry& entry, std::vector<lifecycle::Claim> claims, Time now) {
  entry.book.emplace(entry.pool, entry.releases.correct(entry.nodes), std::move(claims),
                     lifecycle::shortageOf(entry.tracked.resource().status, entry.cloud, now),
                     now + scope_.maintenanceLead);
}

void Cluster::rewriteBook(const std::string& poolName, Time now) {
  PoolEntry* entry = poolNamed(poolName);
  if (entry == nullptr) return;
  std::vector<lifecycle::Claim> claims;
  for (const auto& [uid, job] : jobs_) {
    for (const lifecycle::Claim& claim : claimsOf(job.tracked.resource())) {
      if (claim.placement.pool == poolName) claims.push_back(claim);
    }
  }
  writeBook(*entry, std::move(claims), now);
}

PoolEntry* Cluster::poolNamed(const std::string& name) {
  return poolsByName_.contains(name) ? poolsByName_.at(name) : nullptr;
}

std::vector<const Pod*> Cluster::podsOf(const api::Meta& job) const {
  const auto found = podsByJobLabel_.find({job.space, jobLabelValue(job.name)});
  return found == podsByJobLabel_.end() ? std::vector<const Pod*>{} : found->second;
}

std::vector<lifecycle::QuotaLimit> Cluster::quotaFor(const api::TrainingJob& job) const {
  auto limits = surroundings_.quotaOf(job.meta.space);
  for (lifecycle::QuotaLimit& limit : limits) {
    for (const auto& [uid, entry] : jobs_) {
      const api::TrainingJob& other = entry.tracked.resource();
      if (uid != job.meta.uid && other.meta.space == job.meta.space)
        limit.used += lifecycle::quotaPromisedTo(other, limit.resource);
    }
  }
  return limits;
}

lifecycle::JobObservation Cluster::observe(const JobEntry& job,
                                           const Result<metrics::Profile>& profile) const {
  const api::TrainingJob& resource = job.tracked.resource();
  lifecycle::JobObservation seen{
      .pools = sights_,
      .namespaceLabels = surroundings_.labelsOf(resource.meta.space),
      .podCheck = job.podCheck,
      .limit = job.limit,
      .lessons = resource.status.attempts.empty() ? surroundings_.lessonsFor(resource) : nullptr,
      .priority = priorityOf(resource),
      .launchRefusal = job.launchRefusal,
      .volumes = surroundings_.volumesOf(resource),
      .quota = quotaFor(resource),
      .sharesCheckpointWith = job.sharesCheckpointWith};
  for (const Pod* pod : podsOf(resource.meta)) {
    if (pod->jobUid != resource.meta.uid) {
      if (!pod->view.ended) seen.predecessors.push_back(pod->view.name);
      continue;
    }
    lifecycle::PodView& view = seen.pods.emplace_back(pod->view);
    const auto node = nodesByName_.find(view.node);
    view.nodeGone = !view.node.empty() && node == nodesByName_.end();
    view.nodeDown = node != nodesByName_.end() && !node->second->up;
  }
  std::ranges::sort(seen.pods, {}, &lifecycle::PodView::name);

  seen.readingAwaited = profile && profile->at() == Time{};
  if (!profile) {
    seen.metricsError = profile.error().message;
  } else if (const api::Attempt* live = resource.status.live()) {
    seen.reading = readingFor(resource, live->number, seen.pods, *profile,
                              [this](const metrics::PodName& pod) { return mayReportOnOthers(pod); });
  }
  return seen;
}

// An exporter is a DaemonSet's pod, or no pod of this cluster. A trainer's samples may outlive its pod.
bool Cluster::mayReportOnOthers(const metrics::PodName& pod) const {
  return !ordinaryPods_.contains(pod) && !metrics::isAttemptPodName(pod.name);
}

lifecycle::PoolObservation Cluster::observe(const PoolEntry& pool) const {
  lifecycle::PoolObservation seen{&*pool.book,
                                  pool.cloud,
                                  static_cast<int>(pool.placeholders.size()),
                                  static_cast<int>(pool.spentPlaceholders.size()),
                                  pool.preemptions,
                                  pool.lateReleases,
                                  std::map<std::string, int>{},
                                  surroundings_.autoscalerRefusal(pool.placeholders)};
  for (const Pod& pod : pool.placeholders) ++(*seen.placeholdersByZone)[pod.zone];
  seen.unsettledPods = unsettledPods_;
  if (!seen.cloud) return seen;
  for (lifecycle::InstanceView& instance : seen.cloud->instances)
    instance.elsewhere = nodesByName_.contains(instance.name) && pool.book->node(instance.name) == nullptr;
  return seen;
}

std::vector<api::NodePoolFacts> Cluster::nodePools() const {
  std::vector<const Node*> nodes;
  nodes.reserve(nodesByName_.size());
  for (const auto& [name, node] : nodesByName_) nodes.push_back(node);
  return nodePoolsOf(nodes);
}

}  // namespace trimtab::controllers
