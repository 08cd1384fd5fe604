#include "core/planner/moves.h"

#include <algorithm>

#include <fmt/core.h>

namespace trimtab::planner {
namespace {

// Two measurements leave less room for error than an estimate does, so they need only this share of the
// margin.
constexpr double kMeasuredMarginShare = 0.7;

Duration saveTimeOf(const api::TrainingJob& job) {
  return job.spec.checkpoint ? job.spec.checkpoint->saveTime : 0s;
}

// Returns the share of the remaining cost that the move saves, if its speed is as hoped. If the job is in a
// hurry, it returns the share of the remaining time.
double shareSaved(const api::TrainingJob& job, const Ranking& ranking, const Candidate& to) {
  const Candidate& from = *ranking.staying;
  const Duration time =
      to.delay + fromSeconds(inSeconds(to.time - to.delay) * to.speed.pace / to.speed.hopeful);
  if (job.spec.goal.optimize == api::Optimize::Time || ranking.deadlineAtRisk) {
    return 1 - inSeconds(time + saveTimeOf(job)) / std::max(1.0, inSeconds(from.time));
  }
  const Money cost = costWithMove(job, ranking, to) + to.idleTail - to.bill * (to.time - time);
  return from.cost > Money{} ? 1 - cost.usd() / from.cost.usd() : -1;
}

std::string cause(const api::TrainingJob& job, const Ranking& ranking, const Candidate& to) {
  const Candidate& from = *ranking.staying;
  if (from.rejectReason == RejectReason::TooSlow)
    return fmt::format("the deadline cannot be met as it runs now ({})", from.rejected);
  if (from.rejectReason != RejectReason::None)
    return fmt::format("the spec no longer allows this placement ({})", from.rejected);
  if (job.spec.goal.optimize == api::Optimize::Time) return "it can finish sooner";
  const bool sameChip = from.placement.accelerator == to.placement.accelerator;
  if (sameChip && from.placement.chips == to.placement.chips && to.placement.nodes < from.placement.nodes &&
      to.speed.pace > from.speed.pace)
    return "fewer nodes lose less time to the network";
  if (shapeOf(from.placement) == shapeOf(to.placement))
    return to.bill >= from.bill                                    ? "its pool is preempted too often"
           : to.bill - to.egressRate < from.bill - from.egressRate ? "cheaper capacity is available"
                                                                   : "it saves egress";
  if (ranking.paced && to.cost > from.cost && to.speed.pace > from.speed.pace)
    return "the deadline calls for more speed";
  if (!ranking.diagnosis.empty()) return ranking.diagnosis;
  return fmt::format("{} {} the job for less", sameChip ? "another size" : to.placement.accelerator,
                     to.speed.tried ? "finishes" : "may finish");
}

}  // namespace

bool isMovable(const api::TrainingJob& job) {
  return job.spec.checkpoint && job.spec.rightsizing == api::Rightsizing::Auto && !job.status.resumeFailed;
}

void markWorthwhileMoves(Ranking& ranking, const api::TrainingJob& job, const Assumptions& assumptions) {
  if (!ranking.staying) return;
  for (Candidate& to : ranking.candidates) {
    const double margin =
        assumptions.margin * (to.speed.tried && ranking.staying->speed.tried ? kMeasuredMarginShare : 1);
    to.worthMoving = to.rejectReason == RejectReason::None && shareSaved(job, ranking, to) > margin;
  }
}

Money costWithMove(const api::TrainingJob& job, const Ranking& ranking, const Candidate& to) {
  return to.cost + (ranking.staying->bill + to.bill) * saveTimeOf(job) + ranking.staying->transfer;
}

bool isWorthwhile(const Ranking& ranking, const Candidate& to) {
  return to.rejectReason == RejectReason::None && !to.placement.sameAs(ranking.staying->placement) &&
         (to.worthMoving || ranking.staying->rejectReason != RejectReason::None);
}

bool isStillWorthwhile(const api::TrainingJob& job, const Ranking& ranking, const Candidate& to) {
  return isWorthwhile(ranking, to) ||
         (ranking.paced ? to.score < ranking.staying->score : shareSaved(job, ranking, to) > 0);
}

const Candidate* bestMove(const Ranking& ranking) {
  const Candidate* nearest = nullptr;
  for (const Candidate& to : ranking.candidates) {
    if (isWorthwhile(ranking, to)) return &to;
    if (nearest == nullptr && to.rejectReason == RejectReason::None &&
        !to.placement.sameAs(ranking.staying->placement))
      nearest = &to;
  }
  return nearest;
}

std::string basisOf(const Candidate& candidate) {
  const bool nominal = candidate.speed.source == api::SpeedSource::Unknown;
  return fmt::format("{}{}", nominal ? ", for a nominal day of work" : "",
                     candidate.strands() ? ", counting the chips that it leaves unused on its nodes" : "");
}

std::string summarizeMove(const api::TrainingJob& job, const Ranking& ranking, const Candidate& to) {
  const Money saving = ranking.staying->cost - costWithMove(job, ranking, to);
  const bool known = saving > Money{} && to.speed.source != api::SpeedSource::Unknown;
  return fmt::format("to {}{}: {}", describe(to.placement), known ? " to save " + formatMoney(saving) : "",
                     cause(job, ranking, to));
}

std::string explainMove(const api::TrainingJob& job, const Ranking& ranking, const Candidate& to,
                        bool worthwhile) {
  const Candidate& from = *ranking.staying;
  const Money total = costWithMove(job, ranking, to);
  std::string text =
      fmt::format("{}: finishing on {} {} {} and {} with the move, against {} and {} on {}",
                  worthwhile ? cause(job, ranking, to) : "no move repays itself", describe(to.placement),
                  to.speed.tried ? "takes" : "should take", formatMoney(total), formatDuration(to.time),
                  formatMoney(from.cost), formatDuration(from.time), describe(from.placement));
  if (worthwhile && total < from.cost) text += ", saving " + formatMoney(from.cost - total);
  text += basisOf(from);
  if (to.egress > Money{} || from.egress > Money{})
    text += fmt::format("; the checkpoint's egress is {} of the first and {} of the second",
                        formatMoney(to.egress + from.transfer), formatMoney(from.egress));
  if (worthwhile && !to.speed.tried && from.rejectReason == RejectReason::None)
    text += "; this is a pilot, and the job goes back if it measures worse";
  return text;
}

}  // namespace trimtab::planner
