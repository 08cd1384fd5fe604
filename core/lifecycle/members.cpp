#include "core/lifecycle/members.h"

#include <algorithm>

#include <fmt/core.h>

#include "api/names.h"
#include "core/lifecycle/attempt.h"

namespace trimtab::core {
namespace {

using namespace api::condition;

// Whether the job's live attempt, its reservation or its capacity request has such a placement.
bool holdsAny(const api::JobStatus& status, const auto& test) {
  return (status.live() != nullptr && test(status.live()->placement)) ||
         (status.reservation && test(status.reservation->placement)) ||
         (status.capacityRequest && test(status.capacityRequest->placement));
}

// A spot VM comes back under its old name, so a name that is still listed proves nothing. Until an attempt is
// seen to run, its pods may have gone to other nodes than those that it names.
bool areVmsGone(const ReconcileContext& context, const api::Attempt& attempt) {
  const auto& vms = context.seen.vms;
  if (!vms) return false;
  if (!attempt.runningTime) return vms->empty() && !(attempt.workload && attempt.workload->topologyAware);
  return std::ranges::none_of(attempt.nodeNames,
                              [&](const std::string& name) { return vms->contains(name); });
}

std::optional<Outcome> proofOfEnd(const ReconcileContext& context, const api::Attempt& attempt) {
  const std::string& cluster = attempt.placement.cluster;
  if (context.job.vouchedEnd == attempt.number)
    return Outcome{api::AttemptEnd::Preempted, api::Cause::PodRemoved,
                   fmt::format("the annotation {} says that it has ended in cluster {}",
                               api::kAttemptEndedAnnotation, cluster)};
  if (!areVmsGone(context, attempt)) return std::nullopt;
  return Outcome{
      api::AttemptEnd::Preempted, causeOfLostNode(attempt.placement.capacity),
      fmt::format("cluster {} is out of reach, and its cloud shows that the VMs are gone", cluster)};
}

// Returns whether the condition has changed.
bool setBlocked(ReconcileContext& context, const std::string& suspect, int attempt, const ClusterLink& link,
                const std::string& cluster) {
  const api::Meta& meta = context.job.meta;
  const int vouched = context.job.vouchedEnd;
  const std::string preface = meta.deleted  ? "the job has been deleted, but "
                              : vouched > 0 ? fmt::format("the annotation is about attempt {}, but ", vouched)
                                            : "";
  return context.setCondition(
      kBlocked, true, link.reason,
      fmt::format(
          "{} may still be running, so nothing else may write the checkpoint: {}. If you are sure that "
          "its pods have ended for good, run: kubectl annotate --overwrite -n {} tj {} {}={}",
          preface + suspect, link.describe(cluster), meta.ns, meta.name, api::kAttemptEndedAnnotation,
          attempt));
}

void block(ReconcileContext& context, const api::Attempt& attempt) {
  ClusterLink link = context.seen.in(attempt.placement).link;
  if (link.usable())
    link = {"ClusterReplaced",
            "is now another cluster of the same name; give the operator the credentials of the old one"};
  if (setBlocked(context, fmt::format("attempt {}", attempt.number), attempt.number, link,
                 attempt.placement.cluster))
    context.warn("Blocked",
                 fmt::format("Waiting for cluster {}, where attempt {} may still be running; the Blocked "
                             "condition says why, and how to override that",
                             attempt.placement.cluster, attempt.number));
  context.setCondition(kProfiled, false, link.reason,
                       "nothing is measured while its cluster is out of reach");
  // There is no telling how long this lasts, so nothing else is held meanwhile.
  context.status.reservation.reset();
  context.status.capacityRequest.reset();
  context.rankAgain();
  // The cloud's list of VMs wakes no job.
  context.decision.wakeBy(context.now + context.tuning.statusInterval);
}

}  // namespace

bool awaitsFirstContact(const ReconcileContext& context) {
  const auto isAwaited = [&](const api::Placement& each) {
    return context.seen.in(each).link.isConnecting();
  };
  // An attempt elsewhere is looked after meanwhile.
  const api::Attempt* live = context.status.live();
  return holdsAny(context.status, isAwaited) ||
         (live == nullptr && std::ranges::any_of(context.seen.clusters, [&](const auto& each) {
            return each.second.link.isConnecting() && context.spec.allowsCluster(each.first);
          }));
}

bool isCutOff(const ReconcileContext& context, const api::Attempt& attempt) {
  const ClusterLink& link = context.seen.in(attempt.placement).link;
  return !link.usable() || link.uid != attempt.clusterUid;
}

bool isBlockedByCluster(ReconcileContext& context) {
  api::Attempt* attempt = context.status.live();
  if (attempt == nullptr || !isCutOff(context, *attempt)) return false;
  auto proof = proofOfEnd(context, *attempt);
  if (proof) {
    closeUnseenAttempt(context, std::move(*proof));
  } else {
    block(context, *attempt);
  }
  return !proof;
}

bool mayRunUnrecorded(ReconcileContext& context) {
  const api::JobStatus& status = context.status;
  const int next = status.nextAttempt();
  // The job may have moved on since its backup was taken.
  const bool restored = !status.attempts.empty() && wasRestored(context, status.attempts.back());
  for (const auto& [name, cluster] : context.seen.clusters) {
    const int suspect =
        std::max(cluster.lastSeenAttempt, restored && context.spec.allowsCluster(name) ? next : 0);
    if (cluster.link.usable() || suspect < next || context.job.vouchedEnd == suspect) continue;
    setBlocked(context, "an attempt that the status does not record", suspect, cluster.link, name);
    return true;
  }
  return false;
}

void flagUnavailableClusters(ReconcileContext& context) {
  std::vector<std::string> names = context.spec.clusters;
  if (std::erase(names, "*") > 0) {
    for (const auto& [name, cluster] : context.seen.clusters) names.push_back(name);
  }
  const auto unavailable = std::ranges::find_if(names, [&](const std::string& name) {
    const ClusterView& cluster = context.seen.in(name);
    return (!cluster.link.usable() && !cluster.link.isConnecting()) || !cluster.hasNamespace;
  });
  if (unavailable == names.end() || context.status.finished())
    return api::removeCondition(context.status.conditions, kClusterUnavailable);
  const ClusterLink link = context.seen.in(*unavailable).problemFor(context.job.meta.ns);
  if (context.setCondition(kClusterUnavailable, true, link.reason, link.describe(*unavailable)) &&
      !holdsAny(context.status, [&](const api::Placement& each) { return each.cluster == *unavailable; }))
    context.warn(kClusterUnavailable, "Leaving a cluster out, because " + link.describe(*unavailable));
}

void guardMembers(ReconcileContext& context) {
  const api::Meta& meta = context.job.meta;
  const bool present = meta.hasFinalizer(api::kMembersFinalizer);
  // What ended attempts leave costs nothing, and is collected whenever its cluster is in reach.
  const bool awaitsCollection =
      meta.deleted && std::ranges::any_of(context.seen.clusters, [](const auto& each) {
        return each.second.hasDependents || each.second.link.isConnecting();
      });
  const bool needed = awaitsCollection || holdsAny(context.status, std::mem_fn(&api::Placement::inMember));
  std::erase_if(context.decision.actions, [&](const JobAction& action) {
    const std::string_view cluster = clusterOf(action, context.status);
    // Nothing is bought or created until the pod has passed its dry run.
    return cluster != api::kLocalCluster && (!context.seen.in(cluster).link.usable() ||
                                             (!present && std::holds_alternative<CheckPod>(action)));
  });
  // The API server lets no finalizer be added to an object that is being deleted.
  if (needed != present && !(needed && meta.deleted)) context.act(SetFinalizer{needed});
}

}  // namespace trimtab::core
