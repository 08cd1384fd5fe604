#include "core/planner/deadline_risk.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/planner/moves.h"
#include "core/planner/stock.h"
#include "core/planner/work_price.h"

namespace trimtab::planner {
namespace {

// These points stand for the distribution of a speed. Each gives its probability after the speed, where -1 is
// the cautious one, 0 the expected one and 1 the optimistic one. The first is for an estimate that is plainly
// wrong.
constexpr auto kSpeeds =
    std::to_array<std::pair<double, double>>({{-2.5, 0.03}, {-1, 0.12}, {-0.4, 0.2}, {0, 0.35}, {0.6, 0.3}});

constexpr double kNegligibleRisk = 1e-5;

double paceWith(double luck, const Speed& speed) {
  if (luck < -1) return speed.pace * std::pow(speed.cautious / speed.pace, -luck);
  return speed.pace + luck * (luck < 0 ? speed.pace - speed.cautious : speed.optimistic - speed.pace);
}

// It is rounded down, so that it never promises certainty.
double roundedChance(double risk) { return std::clamp(std::floor((1 - risk) * 100) / 100, 0.0, 0.99); }

}  // namespace

DeadlineRisk::DeadlineRisk(const Ranking& ranking, double startup, std::optional<double> queueWait)
    : work_(ranking.remaining) {
  for (const Candidate& each : ranking.candidates) {
    const bool queued = each.rejectReason == RejectReason::Busy && queueWait;
    // A pool that the job itself fills has room again when its nodes end.
    const bool renewed = ranking.staying && ranking.staying->outlivesNodes && each.elastic &&
                         each.placement.sameAs(ranking.staying->placement) &&
                         each.rejectReason != RejectReason::Paused && isTemporary(each.rejectReason);
    if (each.rejectReason > RejectReason::TooSlow && !isSoldOut(each) && !queued && !renewed) continue;
    sources_.push_back({&each, inSeconds(each.boot + each.backlog) + startup + (queued ? *queueWait : 0),
                        isSoldOut(each) ? 1 : 1 - each.availability, stockoutOf(each)});
  }
  const auto poolOf = [](const Source& each) { return std::string_view(each.candidate->placement.pool); };
  if (!std::ranges::is_sorted(sources_, {}, poolOf)) std::ranges::sort(sources_, {}, poolOf);
  for (std::size_t index = 1; index < sources_.size(); ++index)
    sources_[index].samePool = poolOf(sources_[index]) == poolOf(sources_[index - 1]);
}

double DeadlineRisk::noPoolDelivers(double left, double luck) const {
  double all = 1;
  double best = 1;
  double pool = 1;
  for (const Source& source : sources_) {
    if (!source.samePool) all *= std::exchange(pool, 1);
    const Candidate& each = *source.candidate;
    const double training = (keepsWork_ ? work_ : 1) / (paceWith(luck, each.speed) * each.efficiency);
    const double spare = left - source.delay - training;
    if (spare < 0) continue;
    pool = std::min(pool, each.spot() ? chanceOfLessThan(training / (training + spare), each.availability)
                                      : source.doubt * source.stockout.shareBeyond(spare));
    best = std::min(best, pool);
    // This keeps a ranking of many pools from taking quadratic time.
    if (all * pool * best < kNegligibleRisk * kNegligibleRisk) break;
  }
  // Pools sell out neither independently nor all together, so this lies midway between those two cases.
  return std::sqrt(all * pool * best);
}

double DeadlineRisk::withoutNodes(double left) const {
  double risk = 0;
  for (const auto& [luck, odds] : kSpeeds) risk += odds * noPoolDelivers(left, luck);
  return risk;
}

double DeadlineRisk::on(const Candidate& candidate, double left, double delay, double exit) const {
  double risk = 0;
  for (const auto& [luck, odds] : kSpeeds) {
    const double needed = delay + work_ / paceWith(luck, candidate.speed);
    double fails = 1;
    if (needed <= left && !candidate.outlivesNodes)
      fails = candidate.spot() ? 1 - candidate.lifetime.outlasts(needed) : 0;
    // Without a checkpoint, the time until the loss is lost too.
    const double lost = keepsWork_ ? delay : needed / 2;
    if (fails > 0) risk += odds * fails * noPoolDelivers(left - lost - exit, luck);
  }
  return risk;
}

double deadlineProbability(const Ranking& ranking, const api::TrainingJob& job,
                           const Assumptions& assumptions, Duration left, std::optional<Duration> queueWait) {
  DeadlineRisk risk(ranking, inSeconds(startupOf(job, assumptions)),
                    queueWait ? std::optional(inSeconds(*queueWait)) : std::nullopt);
  if (!job.spec.checkpoint) risk.loseAllWithTheNodes();
  const auto& staying = ranking.staying;
  if (!staying) return roundedChance(risk.withoutNodes(inSeconds(left)));
  // A job that cannot move stays even where it is too slow, but starts again if it loses its nodes.
  const bool mayLeave = isMovable(job) || (!staying->steady() && staying->time <= left);
  return roundedChance(
      risk.on(*staying, inSeconds(left), inSeconds(staying->delay), mayLeave ? 0 : inSeconds(left)));
}

}  // namespace trimtab::planner
