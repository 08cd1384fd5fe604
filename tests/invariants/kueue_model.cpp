#include "tests/invariants/kueue_model.h"

#include <algorithm>

#include "api/names.h"
#include "tests/invariants/kubernetes_model.h"
#include "tests/invariants/scenario.h"

namespace trimtab::invariants {
namespace {

int usedIn(const std::vector<Workload>& workloads, const std::string& flavor) {
  int chips = 0;
  for (const Workload& each : workloads) chips += each.holdsQuota && each.flavor == flavor ? each.chips : 0;
  return chips;
}

// Kueue frees the quota of an evicted Workload once its Job is suspended, while the pods are still saving. If
// the Job does not exist yet, nothing frees it.
void controlJob(Truth& truth, Gang& gang) {
  const auto workload = std::ranges::find(truth.workloads, gang.attempt.workload->name,
                                          [](const Workload& each) { return each.view.name; });
  const bool evicted = workload != truth.workloads.end() && !workload->view.eviction.empty();
  gang.suspended = workload == truth.workloads.end() || !workload->view.admitted || evicted;
  if (!gang.suspended) return;
  for (Pod& pod : truth.pods) {
    if (gang.owns(pod) && !pod.view.ended) deletePod(pod, truth.now);
  }
  if (evicted) workload->holdsQuota = workload->view.admitted = workload->view.quotaReserved = false;
}

}  // namespace

void advanceKueue(Truth& truth) {
  for (Workload& each : truth.workloads) {
    each.view.considered = true;
    // An evicted Workload that is left in place is admitted again, and its Job is resumed.
    if (each.holdsQuota || usedIn(truth.workloads, each.flavor) + each.chips > kFlavorChips) continue;
    each.holdsQuota = each.view.quotaReserved = each.view.admitted = true;
    each.view.flavors = {{api::kGpuResource, each.flavor}};
    truth.everAdmitted.insert(each.view.name);
  }
  for (Gang& gang : truth.gangs) {
    if (gang.attempt.workload) controlJob(truth, gang);
  }
}

bool evictWorkload(Truth& truth, int victim) {
  std::vector<Workload*> admitted;
  for (Workload& each : truth.workloads) {
    if (each.holdsQuota && each.view.eviction.empty()) admitted.push_back(&each);
  }
  if (!admitted.empty())
    admitted[static_cast<std::size_t>(victim) % admitted.size()]->view.eviction = "Preempted";
  return !admitted.empty();
}

void showQueues(core::Reconciler& reconciler, const std::string& cluster) {
  reconciler.apply(core::KueueDetected{true}, cluster);
  reconciler.apply(core::Changed<core::LocalQueue>{{std::string(kQueuedNamespace) + "/default", "all"}},
                   cluster);
  for (const std::string name : kFlavors)
    reconciler.apply(core::Changed<core::ResourceFlavor>{{name, {name, {{api::kNodePoolLabel, name}}}}},
                     cluster);
}

void showWorkloads(core::Reconciler& reconciler, const std::string& cluster,
                   const std::vector<Workload>& workloads) {
  core::ClusterQueue queue{"all"};
  for (const char* flavor : kFlavors)
    queue.quotas.push_back({.flavor = flavor,
                            .resource = api::kGpuResource,
                            .nominal = kFlavorChips,
                            .used = 1.0 * usedIn(workloads, flavor)});
  reconciler.apply(core::Changed<core::ClusterQueue>{queue}, cluster);
  core::Listed<core::Workload> list;
  for (const Workload& each : workloads) list.objects.push_back({each.view.name, each.job, each.view});
  reconciler.apply(std::move(list), cluster);
}

}  // namespace trimtab::invariants
