#include "core/lifecycle/deadline_watch.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/planner/deadline_risk.h"
#include "core/planner/moves.h"
#include "core/scheduler/shared_budgets.h"

namespace trimtab::core {
namespace {

struct Verdict {
  bool atRisk = false;
  const char* reason = "";
  std::string message;
};

// Returns nothing unless a queue decides whether the job meets its deadline.
std::optional<Verdict> judgeWait(const ReconcileContext& context, bool fastEnough) {
  const api::JobStatus& status = context.status;
  if (const auto& reservation = status.reservation;
      status.live() == nullptr && reservation && reservation->workload &&
      (reservation->workload->pending || reservation->awaitsRoom)) {
    if (fastEnough)
      return Verdict{false, "StartUnknown",
                     "the job could still meet its deadline, but its start depends on Kueue"};
    return Verdict{true, "NoRoomInTime",
                   "too little time is left, and the job still waits; see the Placed condition"};
  }
  if (fastEnough && status.capacityRequest && inState<state::Queued>(status) &&
      context.rank().choice() == nullptr && context.rank().waitFor.empty())
    return Verdict{false, "StartUnknown",
                   "the job could still meet its deadline, but its start depends on Google's queue"};
  if (!fastEnough || !status.queued || !status.queue) return std::nullopt;
  if (!status.queue->expectedStart)
    return Verdict{false, "StartUnknown",
                   "the job could still meet its deadline, but a job in its way has no known end"};
  if (!status.queued->late) return std::nullopt;
  return Verdict{
      true, "NoRoomInTime",
      fmt::format("{} should have room only at {}, and {}, or move the deadline", status.queued->pool,
                  formatTime(*status.queue->expectedStart),
                  context.tuning.preemption ? "no job can be displaced; raise its priority"
                                            : "the chart's preemption.enabled is false; allow more pools")};
}

// Returns the placement in which the job could finish first, or null if it can run nowhere.
const planner::Candidate* soonestOf(const ReconcileContext& context) {
  const planner::Ranking& ranking = context.rank();
  const planner::Candidate* soonest = ranking.staying ? &*ranking.staying : nullptr;
  if (soonest != nullptr && !planner::isMovable(context.job)) return soonest;
  for (const planner::Candidate& each : ranking.candidates) {
    if (isAttainable(each.rejectReason) && (soonest == nullptr || each.time < soonest->time)) soonest = &each;
  }
  return soonest;
}

bool canAffordToFinish(const ReconcileContext& context) {
  const planner::Ranking& ranking = context.rank();
  const auto affordable = [&](const planner::Candidate& each) {
    return isAttainable(each.rejectReason) && planner::budgetWarning(context.job, each).empty();
  };
  if (ranking.staying && (affordable(*ranking.staying) || !planner::isMovable(context.job)))
    return planner::budgetWarning(context.job, *ranking.staying).empty();
  return std::ranges::any_of(ranking.candidates, affordable);
}

// Nobody knows when a suspended job goes on.
std::optional<double> probabilityOf(const ReconcileContext& context) {
  if (context.job.spec.suspend || !budgetStop(context.job, context.seen.budgets).empty()) return std::nullopt;
  if (!canAffordToFinish(context)) return 0;
  const auto& queue = context.status.queue;
  std::optional<Duration> wait;
  if (context.status.queued && queue && queue->expectedStart)
    wait = std::max<Duration>(0s, *queue->expectedStart - context.now);
  // A job that is making room for itself waits only for the others to save.
  if (context.status.reservation) wait = 0s;
  return planner::deadlineProbability(context.rank(), context.job, context.tuning.assumptions,
                                      *context.job.deadline() - context.now, wait);
}

}  // namespace

void watchDeadline(ReconcileContext& context) {
  using api::condition::kDeadlineAtRisk;
  const auto deadline = context.job.deadline();
  context.status.deadlineAtRisk = false;
  context.status.deadlineProbability.reset();
  if (!deadline) return api::removeCondition(context.status.conditions, kDeadlineAtRisk);
  const auto report = [&](bool atRisk, const char* reason, const std::string& message) {
    context.status.deadlineAtRisk = atRisk;
    if (context.setCondition(kDeadlineAtRisk, atRisk, reason, message) && atRisk)
      context.warn(kDeadlineAtRisk,
                   (std::string_view(reason) == "Missed" ? "Missed the deadline: "
                                                         : "Expecting to miss the deadline: ") +
                       message);
  };
  const bool finished = context.status.finished();
  if (finished ? context.status.finishTime() > deadline : context.reached(*deadline)) {
    context.status.deadlineProbability = 0;
    return report(true, "Missed",
                  fmt::format("the deadline passed at {}, with {} spent{}", formatTime(*deadline),
                              formatMoney(context.status.cost.meter.settled),
                              finished ? "" : "; the job goes on for the least money"));
  }
  if (finished) {
    context.status.deadlineProbability = context.status.phase == api::Phase::Succeeded ? 1 : 0;
    return report(false, "Ended", "the job ended before its deadline");
  }

  const planner::Ranking& ranking = context.rank();
  const planner::Candidate* soonest = soonestOf(context);
  if (soonest == nullptr) {
    context.status.deadlineProbability = 0;
    return report(true, "CannotRun", "no pool can run the job; see its other conditions");
  }
  if (soonest->speed.source == api::SpeedSource::Unknown)
    return report(false, "LengthUnknown",
                  "the deadline steers nothing until spec.work gives the job's length");
  const bool fastEnough = context.now + soonest->time <= *deadline;
  const auto wait = judgeWait(context, fastEnough);
  if (!wait || wait->atRisk) context.status.deadlineProbability = probabilityOf(context);
  if (wait) return report(wait->atRisk, wait->reason, wait->message);
  const auto& reservation = context.status.reservation;
  const bool makingRoom = reservation && !reservation->victims.empty();
  if ((!ranking.deadlineAtRisk || makingRoom) && fastEnough)
    return report(false, "OnTrack", "the deadline is " + formatTime(*deadline));
  report(true, "NothingFastEnough",
         fmt::format("{} is left, and the fastest placement, {}, needs {}; {}, or move the deadline",
                     formatDuration(*deadline - context.now), describe(soonest->placement),
                     formatDuration(soonest->time),
                     soonest->wait > 0s ? "that includes a wait for flex-start, so allow another pool"
                                        : "allow more chips"));
}

}  // namespace trimtab::core
