#include "core/lifecycle/placing.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "core/lifecycle/bounded_loss.h"
#include "core/lifecycle/capacity_request.h"
#include "core/lifecycle/commands.h"
#include "core/lifecycle/dependencies.h"
#include "core/lifecycle/edits.h"
#include "core/lifecycle/members.h"
#include "core/lifecycle/node_choice.h"
#include "core/lifecycle/reservation.h"
#include "core/lifecycle/workloads.h"
#include "core/scheduler/shared_budgets.h"

namespace trimtab::core {
namespace {

using namespace api::condition;

// Older attempts are dropped, because every status write carries all that are kept.
constexpr std::size_t kAttemptsKept = 10;

// A status that was wiped, or put back to an earlier one, does not record the job's latest pods.
bool isUnrecorded(const api::JobStatus& status, const PodView& pod) {
  return pod.attempt >= status.nextAttempt();
}

bool blockedByEarlierPods(ReconcileContext& context) {
  const auto& pods = context.seen.pods;
  const auto stray = std::ranges::find_if(
      pods, [&](const PodView& pod) { return !pod.ended && isUnrecorded(context.status, pod); });
  if (!context.seen.predecessors.empty()) {
    context.setCondition(
        kBlocked, true, "EarlierJobRunning",
        fmt::format(
            "pod {} of a deleted job with this name may still write the checkpoint; it must end first",
            context.seen.predecessors.front()));
  } else if (stray != pods.end()) {
    context.setCondition(kBlocked, true, "PodNotEnded",
                         fmt::format("pod {} is of an attempt that the status no longer records, and may "
                                     "still write the checkpoint; it must end first",
                                     stray->name));
  } else if (!mayRunUnrecorded(context)) {
    api::removeCondition(context.status.conditions, kBlocked);
    return false;
  }
  return true;
}

// A claim is often applied together with its job, and is bound a moment later. That is no cause for a
// warning.
bool awaitsNewClaim(ReconcileContext& context) {
  constexpr Duration kTimeToBind = 30s;
  if (!context.spec.allowsCluster(api::kLocalCluster)) return false;
  const Volumes& volumes = context.seen.in(api::kLocalCluster).volumes;
  const auto claim =
      std::ranges::find_if(volumes, [](const auto& each) { return each.second.awaitsBinding(); });
  if (claim == volumes.end() || context.reached(context.job.meta.created + kTimeToBind)) return false;
  context.setCondition(kPlaced, false, "WaitingForVolume",
                       fmt::format("PersistentVolumeClaim {} is not bound yet", claim->first));
  return true;
}

void startAttempt(ReconcileContext& context) {
  api::JobStatus& status = context.status;
  const api::Reservation reservation = *std::exchange(status.reservation, std::nullopt);
  int number = status.nextAttempt();
  for (const PodView& pod : context.seen.pods) number = std::max(number, pod.attempt + 1);
  // The owner's word that an attempt has ended must never hold for a later one.
  number = std::max(number, context.job.vouchedEnd + 1);
  if (status.attempts.size() >= kAttemptsKept) status.attempts.erase(status.attempts.begin());
  status.attempts.push_back({.number = number,
                             .placement = reservation.placement,
                             .nodeNames = reservation.nodeNames,
                             .reason = reservation.reason,
                             .startTime = context.now,
                             .startStep = status.progress.step,
                             .limited = context.spec.goal.budget.has_value()});
  stampAttempt(context.job, status.attempts.back());
  status.attempts.back().workload = reservation.workload;
  if (!reservation.provisioningRequest.empty() && cameByOwnRequest(context, reservation))
    status.attempts.back().provisioningRequest = reservation.provisioningRequest;
  status.attempts.back().clusterUid = context.seen.in(reservation.placement).link.uid;
  status.attempts.back().queuedSince = reservation.queuedSince;
  // Otherwise a stream of deadlines could displace it each time that its turn came.
  if (const Duration overtaken = context.tuning.maxOvertaking();
      reservation.queuedSince && *reservation.queuedSince + overtaken <= context.now)
    status.attempts.back().protectedUntil = context.now + overtaken;
  context.rankAgain();
  context.setCondition(kPlaced, true, "NodesHeld", describe(reservation.placement));
  context.setCondition(kProfiled, false, "WarmingUp", "the attempt has not started");
  api::removeCondition(status.conditions, kRightsized);
  api::removeCondition(status.conditions, kStalled);
}

void releaseAll(api::JobStatus& status) {
  status.queued.reset();
  status.reservation.reset();
  status.capacityRequest.reset();
}

}  // namespace

void placeJob(ReconcileContext& context) {
  api::JobStatus& status = context.status;
  for (const api::AvoidedPool& avoided : status.avoid) context.reached(avoided.until);
  forgetOldRefusals(context);
  recordDependencies(context);
  if (healthyAttempt(status) == nullptr) api::removeCondition(status.conditions, kMaintenance);

  if (const char* why = context.suspension()) {
    releaseAll(status);
    if (status.live() != nullptr) return;
    status.phase = api::Phase::Suspended;
    context.setCondition(kPlaced, false, "Suspended", why);
    return;
  }
  if (const std::string why = budgetStop(context.job, context.seen.budgets); !why.empty()) {
    releaseAll(status);
    if (status.live() != nullptr) return;
    status.phase = api::Phase::Suspended;
    if (context.setCondition(kPlaced, false, "BudgetReached", why))
      context.warn("BudgetReached", "Suspending the job: " + why);
    return;
  }
  // The job resumes. If its budget is still spent, StartPolicy suspends it again below.
  if (inState<state::Suspended>(status)) status.phase = api::Phase::Pending;

  if (!context.job.errors.empty()) return releaseAll(status);

  if (status.reservation) advanceReservation(context);
  if (status.finished()) return;
  if (status.capacityRequest) advanceCapacityRequest(context);
  if (inState<state::Queued, state::Reserving>(status) &&
      (awaitsDependencies(context) || isBarredByKueue(context) || blockedByEarlierPods(context) ||
       isBackingOff(context) || awaitsNewClaim(context)))
    return releaseAll(status);
  applyPolicies(context);
  if (inState<state::Reserving>(status) && stateOf(*status.reservation) == ReservationState::Ready)
    startAttempt(context);
}

}  // namespace trimtab::core
