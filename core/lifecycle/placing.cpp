#include "core/lifecycle/placing.h"

#include <utility>

#include <fmt/core.h>

#include "core/lifecycle/attempt.h"
#include "core/lifecycle/commands.h"
#include "core/lifecycle/reservation.h"

namespace trimtab::core {
namespace {

using namespace api::condition;

// Older attempts are dropped, because every status write carries all that are kept.
constexpr std::size_t kAttemptsKept = 10;

bool waitingToRetry(ReconcileContext& context) {
  if (context.status.attempts.empty() || !usesRetry(context.status.attempts.back())) return false;
  const Time retry = *context.status.attempts.back().endTime +
                     doubling(context.tuning.retryDelay, context.status.failures, context.tuning.maxBackoff);
  if (context.reached(retry)) return false;
  context.setCondition(kPlaced, false, "WaitingToRetry",
                       "the trainer failed, and is restarted at " + formatTime(retry));
  return true;
}

bool blockedByPredecessor(ReconcileContext& context) {
  if (context.seen.predecessors.empty()) {
    api::removeCondition(context.status.conditions, kBlocked);
    return false;
  }
  context.setCondition(
      kBlocked, true, "EarlierJobRunning",
      fmt::format("pod {} of a deleted job with this name may still write the checkpoint; it must end first",
                  context.seen.predecessors.front()));
  return true;
}

void startAttempt(ReconcileContext& context) {
  api::JobStatus& status = context.status;
  const api::Reservation reservation = *std::exchange(status.reservation, std::nullopt);
  const int number = status.nextAttempt();
  if (status.attempts.size() >= kAttemptsKept) status.attempts.erase(status.attempts.begin());
  status.attempts.push_back({.number = number,
                             .placement = reservation.placement,
                             .nodeNames = reservation.nodeNames,
                             .reason = reservation.reason,
                             .startTime = context.now,
                             .startStep = status.progress.step,
                             .limited = context.spec.goal.budget.has_value()});
  context.rankAgain();
  context.setCondition(kPlaced, true, "NodesHeld", describe(reservation.placement));
  context.setCondition(kProfiled, false, "WarmingUp", "the attempt has not started");
  api::removeCondition(status.conditions, kRightsized);
  api::removeCondition(status.conditions, kStalled);
}

void releaseAll(api::JobStatus& status) {
  status.queued.reset();
  status.reservation.reset();
}

}  // namespace

void placeJob(ReconcileContext& context) {
  api::JobStatus& status = context.status;
  for (const api::AvoidedPool& avoided : status.avoid) context.reached(avoided.until);
  if (healthyAttempt(status) == nullptr) api::removeCondition(status.conditions, kMaintenance);

  if (const char* why = context.suspension()) {
    releaseAll(status);
    if (status.live() != nullptr) return;
    status.phase = api::Phase::Suspended;
    context.setCondition(kPlaced, false, "Suspended", why);
    return;
  }
  // The job resumes. If its budget is still spent, StartPolicy suspends it again below.
  if (inState<state::Suspended>(status)) status.phase = api::Phase::Pending;

  if (status.reservation) advanceReservation(context);
  if (inState<state::Queued, state::Reserving>(status) &&
      (blockedByPredecessor(context) || waitingToRetry(context)))
    return releaseAll(status);
  applyPolicies(context);
  if (inState<state::Reserving>(status) && stateOf(*status.reservation) == ReservationState::Ready)
    startAttempt(context);
}

}  // namespace trimtab::core
