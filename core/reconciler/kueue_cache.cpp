#include "core/reconciler/kueue_cache.h"

#include <algorithm>

#include <fmt/core.h>

#include "api/names.h"

namespace trimtab::core {

std::vector<std::string> KueueCache::apply(Changed<Workload> change) {
  const std::string& uid = change.object.jobUid;
  auto& own = workloadsByJob_[uid];
  if (!change.deleted && std::ranges::count(own, change.object.view) > 0) return {};
  std::erase_if(own, [&](const WorkloadView& each) { return each.name == change.object.view.name; });
  if (!change.deleted) own.push_back(std::move(change.object.view));
  if (own.empty()) workloadsByJob_.erase(uid);
  return {uid};
}

std::vector<std::string> KueueCache::apply(Listed<Workload> list) {
  std::vector<std::string> jobs;
  for (const auto& [uid, own] : std::exchange(workloadsByJob_, {})) jobs.push_back(uid);
  for (Workload& each : list.objects)
    std::ranges::move(apply(Changed<Workload>{std::move(each)}), std::back_inserter(jobs));
  return jobs;
}

void KueueCache::noteRequest(const std::string& jobUid, const api::JobStatus* status) {
  const auto tally = [&](const std::pair<QuotaKey, Asked>& request, int sign) {
    Asked& sum = asked_[request.first];
    sum.chips += sign * request.second.chips;
    sum.multisliceJobs += sign * request.second.multisliceJobs;
    if (sum.chips == 0) asked_.erase(request.first);
  };
  if (const auto before = askedByJob_.extract(jobUid)) tally(before.mapped(), -1);
  if (status == nullptr || !status->reservation || !status->reservation->workload ||
      status->reservation->workload->admitted)
    return;
  const api::Placement& placement = status->reservation->placement;
  const api::WorkloadRef& workload = *status->reservation->workload;
  tally(askedByJob_[jobUid] = {{workload.clusterQueue, workload.flavor, api::resourceOf(placement.family())},
                               {placement.heldChips(), placement.slices() > 1 ? 1 : 0}},
        1);
}

KueueCache::Asked KueueCache::askedByOthers(const QuotaKey& key, const std::string& jobUid) const {
  const auto sum = asked_.find(key);
  if (sum == asked_.end()) return {};
  const auto own = askedByJob_.find(jobUid);
  if (own == askedByJob_.end() || own->second.first != key) return sum->second;
  return {sum->second.chips - own->second.second.chips,
          sum->second.multisliceJobs - own->second.second.multisliceJobs};
}

std::string KueueCache::queueOf(const api::TrainingJob& job) const {
  if (job.meta.labels.contains(api::kQueueLabel)) return job.meta.labels.at(api::kQueueLabel);
  for (const auto& needs : job.spec.variants()) {
    if (needs->demand.labels.contains(api::kQueueLabel)) return needs->demand.labels.at(api::kQueueLabel);
  }
  const bool mayHaveDefault =
      detected_.unreadable.contains("localqueues") || all<LocalQueue>().contains(job.meta.ns + "/default");
  return mayHaveDefault ? "default" : "";
}

// This only guides the choice of a flavor. It leaves out nested cohorts, and Kueue has the last word.
double KueueCache::lendable(const ClusterQueue& borrower, const ClusterQueue::Quota& wanted) const {
  double unused = 0;
  for (const auto& [name, lender] : all<ClusterQueue>()) {
    if (name == borrower.key || borrower.cohort.empty() || lender.cohort != borrower.cohort) continue;
    for (const ClusterQueue::Quota& each : lender.quotas) {
      if (each.flavor == wanted.flavor && each.resource == wanted.resource)
        unused += std::min(each.lendingLimit, each.nominal - each.used);
    }
  }
  return std::min(unused, wanted.borrowingLimit);
}

KueueView KueueCache::viewOf(const api::TrainingJob& job) const {
  if (!detected_.installed) return {};
  KueueView view{.installed = true, .queue = queueOf(job)};
  if (const auto own = workloadsByJob_.find(job.meta.uid); own != workloadsByJob_.end())
    view.workloads = own->second;
  if (view.queue.empty()) return view;
  if (!detected_.unreadable.empty()) {
    view.problem =
        fmt::format("the API server cannot list Kueue's {}; check that Kueue's controller is running",
                    *detected_.unreadable.begin());
    return view;
  }

  const auto* local = find<LocalQueue>(job.meta.ns + "/" + view.queue);
  if (local == nullptr) {
    view.problem = fmt::format("namespace {} has no LocalQueue {}; create it, or correct the label {}",
                               job.meta.ns, view.queue, api::kQueueLabel);
    return view;
  }
  view.clusterQueue = local->clusterQueue;
  const auto* queue = find<ClusterQueue>(view.clusterQueue);
  if (queue == nullptr) {
    view.problem = fmt::format("LocalQueue {} names the ClusterQueue {}, which does not exist; create it",
                               view.queue, view.clusterQueue);
    return view;
  }
  for (const ClusterQueue::Quota& quota : queue->quotas) {
    const auto* flavor = find<ResourceFlavor>(quota.flavor);
    if (flavor == nullptr) {
      view.problem =
          fmt::format("ClusterQueue {} names the ResourceFlavor {}, which does not exist; create it",
                      view.clusterQueue, quota.flavor);
      return view;
    }
    if (view.flavors.empty() || view.flavors.back().name != quota.flavor)
      view.flavors.push_back(flavor->view);
    const Asked asked = askedByOthers({view.clusterQueue, quota.flavor, quota.resource}, job.meta.uid);
    view.flavors.back().multisliceJobsWaiting += asked.multisliceJobs;
    view.flavors.back().quotas[quota.resource] = {
        quota.nominal - quota.used - asked.chips + lendable(*queue, quota),
        quota.nominal + quota.borrowingLimit};
  }
  return view;
}

std::string KueueCache::jobOf(const std::string& workload) const {
  for (const auto& [jobUid, own] : workloadsByJob_) {
    if (std::ranges::count(own, workload, &WorkloadView::name) > 0) return jobUid;
  }
  return "";
}

}  // namespace trimtab::core
