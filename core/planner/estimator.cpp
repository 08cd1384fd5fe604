#include "core/planner/estimator.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <tuple>

#include "core/planner/fit.h"

namespace trimtab::planner {
namespace {

using api::Capacity;

constexpr Duration kAssumedCpuRuntime = 1h;
// This keeps the time to finish finite for a job that would hardly ever reach a checkpoint.
constexpr double kMinEfficiency = 1e-4;

// Google publishes no waiting times, so this stands until a pool has shown its own.
constexpr Duration kAssumedFlexStartWait = 1h;

// The shape the user had in mind: GPUs, then TPUs, then CPUs, and in each the first type listed, or else the
// fastest that fits.
Shape askedShape(const api::TrainingJob& job, std::span<const Offering> offerings) {
  Shape best{.chips = 1};
  std::optional<std::tuple<bool, int, bool, double, int>> bestScore;
  for (const Offering& offering : offerings) {
    const Pool& pool = *offering.pool;
    const auto& request = job.spec.request(pool.family());
    if (!request || !pool.problem.empty()) continue;
    const std::tuple score(isChosenKind(job.spec, pool), -static_cast<int>(pool.family()),
                           !request->types.empty() && request->types.front() == pool.accelerator,
                           peakThroughput({pool.accelerator, 1}),
                           pool.family() == api::Family::Gpu ? pool.chipsPerNode : 0);
    if (score > bestScore)
      std::tie(best, bestScore) = std::pair(shapeOf(placementOf(job, pool, askedChips(job, pool))), score);
  }
  return best;
}

std::vector<Shape> offeredShapes(const api::TrainingJob& job, std::span<const Offering> offerings) {
  std::vector<Shape> shapes;
  for (const api::Measurement& measured : job.status.measurements) {
    for (const Offering& offering : offerings) {
      if (measured.nodes == 0 && measured.chips > 0 && offering.pool->accelerator == measured.accelerator)
        shapes.push_back(shapeOf(placementOf(job, *offering.pool, measured.chips)));
    }
  }
  return shapes;
}

// Only a checkpoint that may have to travel needs it.
std::string localRegionFor(const api::JobSpec& spec, std::span<const Offering> offerings) {
  if (!spec.checkpoint || (spec.checkpoint->region.empty() && spec.clusters.empty())) return "";
  std::vector<const Pool*> pools;
  for (const Offering& offering : offerings) {
    if (!offering.fromCatalog) pools.push_back(offering.pool);
  }
  return localRegionOf(pools);
}

}  // namespace

Estimator::Estimator(const api::TrainingJob& job, std::span<const Offering> offerings,
                     const Assumptions& assumptions, Time now)
    : job_(job),
      assumptions_(assumptions),
      now_(now),
      startup_(startupOf(job, assumptions)),
      localRegion_(localRegionFor(job.spec, offerings)),
      stock_(offerings, assumptions),
      asked_(askedShape(job, offerings)),
      forecast_(job, asked_, assumptions.profile + 2 * (assumptions.boot + startup_),
                offeredShapes(job, offerings)) {
  speeds_.reserve(offerings.size() + 1);
}

const Speed& Estimator::speedOn(const Shape& shape) {
  const auto known = std::ranges::find(speeds_, shape, &std::pair<Shape, Speed>::first);
  return known != speeds_.end() ? known->second
                                : speeds_.emplace_back(shape, forecast_.speedOn(shape)).second;
}

// Work on CPUs is mostly short, so a job of unknown length there is taken to be until it proves otherwise.
double Estimator::unsavedSeconds(const Candidate& candidate, double training) const {
  if (job_.spec.checkpoint) return std::min(training, inSeconds(job_.spec.checkpoint->interval));
  if (candidate.speed.source != api::SpeedSource::Unknown || candidate.placement.family() != api::Family::Cpu)
    return training;
  Duration length = kAssumedCpuRuntime;
  for (const api::Attempt& each : job_.status.attempts) {
    if (each.runningTime && each.endTime) length = std::max(length, 2 * (*each.endTime - *each.runningTime));
  }
  return inSeconds(length);
}

// Returns how long the job has had nodes in the pool without losing them, at whatever sizes.
Duration Estimator::unbrokenTimeIn(const std::string& pool) const {
  Time since = now_;
  for (const api::Attempt& each : job_.status.attempts | std::views::reverse) {
    const bool leadsOn = each.endTime ? since < now_ && each.end == api::AttemptEnd::Moved : true;
    if (each.placement.pool != pool || !leadsOn) break;
    since = std::min(since, each.startTime);
  }
  return now_ - since;
}

// A pool that has let the job be for long is likely to go on doing so, also after a change of size.
void Estimator::allowForPreemptions(Candidate& candidate, const Offering& offering, double training,
                                    Duration restore) const {
  candidate.lifetime =
      stock_.lifetime(offering, candidate.placement).after(inSeconds(unbrokenTimeIn(offering.pool->name)));
  const double unsaved = unsavedSeconds(candidate, training);
  candidate.efficiency = std::max(
      kMinEfficiency, spotEfficiency(candidate.lifetime, inSeconds(candidate.boot + startup_ + restore),
                                     unsaved, job_.spec.checkpoint ? training : unsaved));
}

// A pool learns the whole time from asking for nodes to having them, of which a queue takes the rest.
Duration Estimator::bootOf(const Offering& offering) const {
  const Duration learned = fromSeconds(offering.history.bootSeconds.value_or(inSeconds(assumptions_.boot)));
  return offering.pool->isFlexStart() ? std::min(learned, assumptions_.boot) : learned;
}

Duration Estimator::waitOf(const Offering& offering) const {
  const auto learned = offering.history.bootSeconds;
  // However short it has been, the next wait may be long.
  return learned ? std::max<Duration>(1s, fromSeconds(*learned) - bootOf(offering)) : kAssumedFlexStartWait;
}

Duration Estimator::saveTime() const { return job_.spec.checkpoint ? job_.spec.checkpoint->saveTime : 0s; }

// Each time that its nodes end, the job saves and starts again on new ones.
void Estimator::allowForRunLimit(Candidate& candidate, const Pool& pool, const Fit& fit,
                                 double training) const {
  const Time end = std::min(fit.nodesEnd, fit.lacksNodes ? pool.endOfNewNode(now_) : kNever);
  if (end == kNever) return;
  const double beyond = training - inSeconds(end - now_ - (candidate.delay - candidate.wait));
  candidate.outlivesNodes =
      beyond + training * (candidate.speed.pace / candidate.speed.cautious - 1) + inSeconds(saveTime()) > 0;
  if (beyond <= 0) return;
  if (end == pool.spec.reservation.endTime) candidate.shareElsewhere = std::min(1.0, beyond / training);
  const double restarts = pool.runLimit ? std::ceil(beyond / inSeconds(*pool.runLimit)) : 1;
  candidate.time += fromSeconds(restarts * inSeconds(saveTime() + candidate.boot + startup_));
}

std::optional<Duration> Estimator::cautiousTime(const Offering& offering, const api::Placement& placement) {
  const Speed& speed = speedOn(shapeOf(placement));
  if (speed.source == api::SpeedSource::Unknown) return std::nullopt;
  Duration training = fromSeconds(forecast_.remaining() / speed.cautious);
  if (offering.pool->endOfNewNode(now_) != kNever) training = afterOverruns(training, placement);
  return (offering.pool->traits.elastic ? bootOf(offering) : 0s) + startup_ + training;
}

// A job with no checkpoint that has outrun its estimate would otherwise meet the run limit again and again.
Duration Estimator::afterOverruns(Duration training, const api::Placement& placement) const {
  Duration longest{};
  for (const api::Attempt& each : job_.status.attempts) {
    if (!each.outdated && each.runningTime && each.endTime && shapeOf(each.placement) == shapeOf(placement))
      longest = std::max(longest, *each.endTime - *each.runningTime);
  }
  return job_.spec.checkpoint || longest <= training ? training : 2 * longest;
}

bool Estimator::hasCheckpoint() const {
  return job_.status.live() != nullptr || job_.status.progress.done > 0;
}

// Beside its periodic saves, the job saves at its end, and `restores` to begin with.
void Estimator::allowForEgress(Candidate& candidate, Money transfer, bool restores) const {
  if (transfer == Money{}) return;
  const double perHour = candidate.efficiency / inHours(job_.spec.checkpoint->interval) +
                         (candidate.spot() ? 3600 / candidate.lifetime.mean : 0);
  candidate.transfer = transfer;
  candidate.egressRate = HourlyRate::fromUsd(transfer.usd() * perHour);
  candidate.egress =
      candidate.egressRate * (candidate.time - candidate.delay) + transfer * (restores ? 2 : 1);
  candidate.bill += candidate.egressRate;
  candidate.cost += candidate.egress;
}

Candidate Estimator::estimate(const Offering& offering, const api::Placement& placement, const Fit& fit,
                              std::optional<Duration> stillStarting) {
  const Pool& pool = *offering.pool;
  const Transfer transfer = transferTo(job_.spec, pool, localRegion_, assumptions_.egress);
  const bool restores = !stillStarting && hasCheckpoint();
  const Duration startup = stillStarting.value_or(startup_ + (restores ? transfer.time : 0s));
  Candidate candidate{
      .placement = placement,
      .speed = speedOn(shapeOf(placement)),
      .bill = pool.rateFor(fit.shared ? placement.heldChips() : placement.nodes * pool.chipsPerNode),
      .priced = pool.price.has_value(),
      .boot = bootOf(offering),
      .backlog = fit.backlog,
      .cautiousTime = cautiousTime(offering, placement)};
  candidate.elastic = pool.traits.elastic;
  if (pool.spec.capacity == Capacity::Reserved) candidate.bill = {};
  const double training = forecast_.remaining() / candidate.speed.pace;
  candidate.availability = stock_.availability(offering);
  if (candidate.spot()) allowForPreemptions(candidate, offering, training, transfer.time);
  if (pool.isFlexStart() && fit.lacksNodes) candidate.wait = waitOf(offering);
  candidate.delay = startup + candidate.wait + (fit.newNodes > 0 ? candidate.boot : 0s);
  candidate.time = candidate.delay + fromSeconds(training / candidate.efficiency);
  allowForRunLimit(candidate, pool, fit, training);
  // A duration ends at a century, and the slowest placements must not look cheap for that.
  candidate.cost = candidate.bill * (candidate.time - candidate.wait) *
                   std::max(1.0, training / std::max(1.0, inSeconds(candidate.time)));
  if (fit.newNodes > 0) candidate.idleTail = candidate.bill * idleTimeOf(pool, assumptions_);
  allowForEgress(candidate, transfer.cost, restores);
  candidate.score = job_.spec.goal.optimize == api::Optimize::Time
                        ? inHours(candidate.time)
                        : (candidate.cost + candidate.idleTail).usd();
  return candidate;
}

}  // namespace trimtab::planner
