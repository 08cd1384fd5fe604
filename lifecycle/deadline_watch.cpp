// Keeps the DeadlineAtRisk condition true to the forecast.
#include <fmt/core.h>

#include "lifecycle/job_turn.h"

namespace trimtab::lifecycle {

void watchDeadline(JobTurn& turn) {
  using api::condition::kDeadlineAtRisk;
  const auto deadline = turn.job.deadline();
  if (!deadline) return api::removeCondition(turn.status.conditions, kDeadlineAtRisk);
  const auto report = [&](bool atRisk, const char* reason, const std::string& message) {
    if (turn.setCondition(kDeadlineAtRisk, atRisk, reason, message) && atRisk)
      turn.warn(kDeadlineAtRisk, message);
  };
  const bool finished = turn.status.finished();
  if (finished ? turn.status.attempts.back().endTime > deadline : turn.reached(*deadline)) {
    return report(true, "Missed",
                  fmt::format("the deadline passed at {}, with {} spent{}", formatTime(*deadline),
                              formatMoney(turn.status.cost.meter.settled),
                              finished ? "" : "; the job goes on for the least money"));
  }
  if (finished) return report(false, "Ended", "the job ended before its deadline");

  const planner::Ranking& ranking = turn.rank();
  const planner::Candidate* soonest = ranking.staying ? &*ranking.staying : nullptr;
  const bool mayMove = soonest == nullptr || turn.job.movable();
  for (const planner::Candidate& each : ranking.candidates) {
    if (mayMove && each.obstacle <= planner::Obstacle::Unavailable &&
        (soonest == nullptr || each.time < soonest->time))
      soonest = &each;
  }
  if (soonest == nullptr)
    return report(true, "CannotRun", "no pool can run the job; see its other conditions");
  if (soonest->speed.source == api::SpeedSource::Unknown)
    return report(false, "LengthUnknown",
                  "the deadline steers nothing until spec.work gives the job's length");
  if (!ranking.deadlineAtRisk && turn.now + soonest->time <= *deadline)
    return report(false, "OnTrack", "the deadline is " + formatTime(*deadline));
  report(true, "NothingFastEnough",
         fmt::format("{} is left, and no open placement is fast enough; the fastest, {}, needs {}. Allow "
                     "more chips, or move the deadline",
                     formatDuration(*deadline - turn.now), describe(soonest->placement), costOf(*soonest)));
}

}  // namespace trimtab::lifecycle
