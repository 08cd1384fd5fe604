// The part of Cluster that tells one job's or one pool's step what it needs to know.
#include <cmath>

#include "controllers/cluster.h"

namespace trimtab::controllers {
namespace {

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

const PoolEntry* Cluster::poolNamed(const std::string& name) const {
  return poolsByName_.contains(name) ? poolsByName_.at(name) : nullptr;
}

std::vector<lifecycle::QuotaLimit> Cluster::quotaFor(const api::TrainingJob& job) const {
  auto limits = surroundings_.quotaOf(job.meta.space);
  const auto others = promisedQuota_.find(job.meta.space);
  if (others == promisedQuota_.end()) return limits;
  for (lifecycle::QuotaLimit& limit : limits) {
    for (const JobEntry* other : others->second) {
      if (&other->job() != &job) limit.used += lifecycle::quotaPromisedTo(other->job(), limit.resource);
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
      .launch = job.launch,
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
  return !pods_.isOrdinary(pod) && !metrics::isAttemptPodName(pod.name);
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
  seen.idleRates = pool.idleRates;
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
