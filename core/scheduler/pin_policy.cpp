#include "core/scheduler/pin_policy.h"

#include <fmt/core.h>

#include "core/planner/moves.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

using api::condition::kResumeFailed;
using api::condition::kRightsized;
using planner::RejectReason;

// A move that the deadline or the user's own edit demands needs no measurement. Any other move does.
bool mayJudge(const SchedulingContext& context) {
  const auto& staying = context.rank().staying;
  if (!staying || !staying->priced) return false;
  // No placement cures a hang, whatever the deadline says.
  if (context.halted && staying->rejectReason != RejectReason::Unfit) return false;
  if (staying->rejectReason != RejectReason::None) return true;
  return context.profiled && !context.snapshot.pool(staying->placement.pool)->supply().cloudDown;
}

std::string costOfNoCheckpoint(const SchedulingContext& context) {
  const auto& staying = context.rank().staying;
  api::TrainingJob resumable = context.job;
  resumable.spec.checkpoint.emplace();
  const planner::Ranking could = context.rank(resumable);
  std::string message = "with no spec.checkpoint the job is never moved";
  if (could.choice() != nullptr && staying && could.choice()->cost < staying->cost &&
      !could.choice()->placement.sameAs(staying->placement)) {
    message += fmt::format("; with one it could run on {} and save {}{}", describe(could.choice()->placement),
                           formatMoney(staying->cost - could.choice()->cost), planner::basisOf(*staying));
  }
  return message;
}

Proposal pinRunning(const SchedulingContext& context) {
  const api::TrainingJob& job = context.job;
  if (job.spec.rightsizing == api::Rightsizing::Disabled) return decide(ClearCondition{kRightsized});
  if (!job.spec.checkpoint)
    return decide(SetCondition{kRightsized, false, "NoCheckpoint", costOfNoCheckpoint(context)});
  if (job.status.resumeFailed)
    return decide(SetCondition{kRightsized, false, kResumeFailed,
                               "a move would lose work; see the ResumeFailed condition"});
  return {.decided = !mayJudge(context)};
}

Proposal pinMoving(const SchedulingContext& context) {
  if (context.job.spec.rightsizing != api::Rightsizing::Auto)
    return decide(Cancel{"spec.rightsizing is no longer Auto"});
  if (!planner::isMovable(context.job)) return decide(Cancel{"the job did not resume from its checkpoint"});
  // A new leader keeps the move until its own first samples come.
  if (context.seen.sampleAwaited) return decide();
  if (mayJudge(context)) return {};
  // A move that the deadline demanded of an unmeasured attempt stands for a while, or a job on the edge of
  // being too slow would make it and cancel it without end.
  const Time settled = context.job.status.reservation->since + context.tuning.profileInterval;
  if (!context.halted && !context.job.status.live()->readingTime && context.job.deadline() &&
      context.now < settled)
    return decide(WakeAt{settled});
  return decide(Cancel{context.halted ? "the job's step is not advancing"
                                      : "the job's readings or its node pool are out of reach"});
}

}  // namespace

Proposal PinPolicy::propose(const SchedulingContext& context) const {
  if (inState<state::Moving>(context.job.status)) return pinMoving(context);
  if (inState<state::Running>(context.job.status)) return pinRunning(context);
  return {};
}

}  // namespace trimtab::core
