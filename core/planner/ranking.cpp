#include "core/planner/ranking.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <tuple>

#include <fmt/core.h>

#include "core/planner/deadline.h"
#include "core/planner/fit.h"
#include "core/planner/moves.h"
#include "core/planner/multislice.h"
#include "core/planner/preferences.h"
#include "core/planner/stock.h"

namespace trimtab::planner {
namespace {

using api::Capacity;

// A job that cannot resume takes spot only if restarts from zero are expected to leave this much of its paid
// time.
constexpr double kBearableEfficiency = 0.78;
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

// A candidate is large, so each is moved only once.
void sortBestFirst(std::vector<Candidate>& candidates) {
  using Order = std::tuple<int, Relevance, double, Money, Capacity, std::string_view, Candidate*>;
  std::vector<Order> orders;
  orders.reserve(candidates.size());
  for (Candidate& each : candidates) {
    orders.emplace_back(severityOf(each.rejectReason), each.relevance, each.score, each.charge(),
                        each.placement.capacity, each.placement.pool, &each);
  }
  std::ranges::sort(orders);
  std::vector<Candidate> sorted;
  sorted.reserve(candidates.size());
  for (const Order& each : orders) sorted.push_back(std::move(*std::get<Candidate*>(each)));
  candidates = std::move(sorted);
}

void ruleOut(Candidate& candidate, RejectReason rejectReason, std::string why) {
  candidate.rejectReason = rejectReason;
  candidate.rejected = std::move(why);
}

class Ranker {
 public:
  Ranker(const api::TrainingJob& job, std::span<const Offering> offerings, const Assumptions& assumptions,
         Time now)
      : job_(job),
        offerings_(offerings),
        assumptions_(assumptions),
        now_(now),
        startup_(startupOf(job, assumptions)),
        localRegion_(localRegionFor(job.spec, offerings)),
        stock_(offerings, assumptions),
        asked_(askedShape(job, offerings)),
        forecast_(job, asked_, assumptions.profile + 2 * (assumptions.boot + startup_),
                  offeredShapes(job, offerings)) {}

  Ranking rank() {
    Ranking ranking{.baseline = baseline(), .asked = asked_, .remaining = forecast_.remaining()};
    ranking.candidates.reserve(offerings_.size());
    speeds_.reserve(offerings_.size() + 1);
    const api::Attempt* live = job_.status.live();
    for (const Offering& offering : offerings_) {
      for (const int chips : sizesToConsider(job_, *offering.pool))
        ranking.candidates.push_back(consider(offering, chips));
      if (live == nullptr || live->placement.pool != offering.pool->name) continue;
      ranking.staying = stay(offering, *live);
      ranking.diagnosis = forecast_.diagnose(shapeOf(live->placement));
    }
    priceWorkAfterReservations(ranking);
    preferFewestNodes(ranking.candidates, job_.spec);
    preferWaitingToCpus(ranking.candidates);
    steerByDeadline(ranking, job_, assumptions_, now_);
    if (!ranking.paced) {
      if (job_.spec.goal.optimize == api::Optimize::Cost && !ranking.deadlineAtRisk)
        keepUsualSize(ranking.candidates);
      markWorthwhileMoves(ranking, job_, assumptions_);
    }
    sortBestFirst(ranking.candidates);
    return ranking;
  }

 private:
  const Speed& speedOn(const Shape& shape) {
    const auto known = std::ranges::find(speeds_, shape, &std::pair<Shape, Speed>::first);
    return known != speeds_.end() ? known->second
                                  : speeds_.emplace_back(shape, forecast_.speedOn(shape)).second;
  }

  // Work on CPUs is mostly short, so a job of unknown length there is taken to be until it proves otherwise.
  double unsavedSeconds(const Candidate& candidate, double training) const {
    if (job_.spec.checkpoint) return std::min(training, inSeconds(job_.spec.checkpoint->interval));
    if (candidate.speed.source != api::SpeedSource::Unknown ||
        candidate.placement.family() != api::Family::Cpu)
      return training;
    Duration length = kAssumedCpuRuntime;
    for (const api::Attempt& each : job_.status.attempts) {
      if (each.runningTime && each.endTime)
        length = std::max(length, 2 * (*each.endTime - *each.runningTime));
    }
    return inSeconds(length);
  }

  // Returns how long the job has had nodes in the pool without losing them, at whatever sizes.
  Duration unbrokenTimeIn(const std::string& pool) const {
    Time since = now_;
    for (const api::Attempt& each : job_.status.attempts | std::views::reverse) {
      const bool leadsOn = each.endTime ? since < now_ && each.end == api::AttemptEnd::Moved : true;
      if (each.placement.pool != pool || !leadsOn) break;
      since = std::min(since, each.startTime);
    }
    return now_ - since;
  }

  // A pool that has let the job be for long is likely to go on doing so, also after a change of size.
  void allowForPreemptions(Candidate& candidate, const Offering& offering, double training,
                           Duration restore) const {
    candidate.lifetime =
        stock_.lifetime(offering, candidate.placement).after(inSeconds(unbrokenTimeIn(offering.pool->name)));
    const double unsaved = unsavedSeconds(candidate, training);
    candidate.efficiency = std::max(
        kMinEfficiency, spotEfficiency(candidate.lifetime, inSeconds(candidate.boot + startup_ + restore),
                                       unsaved, job_.spec.checkpoint ? training : unsaved));
  }

  // A pool learns the whole time from asking for nodes to having them, of which a queue takes the rest.
  Duration bootOf(const Offering& offering) const {
    const Duration learned = fromSeconds(offering.history.bootSeconds.value_or(inSeconds(assumptions_.boot)));
    return offering.pool->isFlexStart() ? std::min(learned, assumptions_.boot) : learned;
  }

  Duration waitOf(const Offering& offering) const {
    const auto learned = offering.history.bootSeconds;
    // However short it has been, the next wait may be long.
    return learned ? std::max<Duration>(1s, fromSeconds(*learned) - bootOf(offering)) : kAssumedFlexStartWait;
  }

  Duration saveTime() const { return job_.spec.checkpoint ? job_.spec.checkpoint->saveTime : 0s; }

  // Each time that its nodes end, the job saves and starts again on new ones.
  void allowForRunLimit(Candidate& candidate, const Pool& pool, const Fit& fit, double training) const {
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

  std::optional<Duration> cautiousTime(const Offering& offering, const api::Placement& placement) {
    const Speed& speed = speedOn(shapeOf(placement));
    if (speed.source == api::SpeedSource::Unknown) return std::nullopt;
    Duration training = fromSeconds(forecast_.remaining() / speed.cautious);
    if (offering.pool->endOfNewNode(now_) != kNever) training = afterOverruns(training, placement);
    return (offering.pool->traits.elastic ? bootOf(offering) : 0s) + startup_ + training;
  }

  // A job with no checkpoint that has outrun its estimate would otherwise meet the run limit again and again.
  Duration afterOverruns(Duration training, const api::Placement& placement) const {
    Duration longest{};
    for (const api::Attempt& each : job_.status.attempts) {
      if (!each.outdated && each.runningTime && each.endTime && shapeOf(each.placement) == shapeOf(placement))
        longest = std::max(longest, *each.endTime - *each.runningTime);
    }
    return job_.spec.checkpoint || longest <= training ? training : 2 * longest;
  }

  // What a reservation ends too soon for is done wherever it is cheapest.
  void priceWorkAfterReservations(Ranking& ranking) const {
    std::optional<Money> cheapest;
    for (const Candidate& each : ranking.candidates) {
      if (each.bill > each.egressRate && isAttainable(each.rejectReason))
        cheapest = std::min(each.cost, cheapest.value_or(each.cost));
    }
    const auto addRest = [&](Candidate& each) {
      const Money rest = cheapest.value_or(Money{}) * each.shareElsewhere;
      each.cost += rest;
      if (job_.spec.goal.optimize == api::Optimize::Cost) each.score += rest.usd();
    };
    std::ranges::for_each(ranking.candidates, addRest);
    if (ranking.staying) addRest(*ranking.staying);
  }

  bool hasCheckpoint() const { return job_.status.live() != nullptr || job_.status.progress.done > 0; }

  // Beside its periodic saves, the job saves at its end, and `restores` to begin with.
  void allowForEgress(Candidate& candidate, Money transfer, bool restores) const {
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

  // `stillStarting` is set only for the live attempt.
  Candidate estimate(const Offering& offering, const api::Placement& placement, const Fit& fit,
                     std::optional<Duration> stillStarting = std::nullopt) {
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

  Relevance relevanceOf(const Pool& pool) const {
    const bool asked = job_.spec.request(pool.family()).has_value();
    if (asked && isChosenKind(job_.spec, pool)) return Relevance::Chosen;
    if (std::ranges::count(job_.spec.pools, pool.name) > 0) return Relevance::Named;
    return asked ? Relevance::SameFamily : Relevance::OtherFamily;
  }

  Candidate consider(const Offering& offering, int chips) {
    const Pool& pool = *offering.pool;
    const api::Placement placement = placementOf(job_, pool, chips);
    const auto allowed = checkFit(job_, pool, chips);
    const Fit fit = allowed ? offering.fit(placement, cautiousTime(offering, placement))
                            : Fit{placement.nodes, false, RejectReason::Unfit, allowed.error().message};
    Candidate candidate = estimate(offering, placement, fit);
    ruleOut(candidate, fit.rejectReason, fit.why);
    if (!allowed) candidate.relevance = relevanceOf(pool);
    if (fit.rejectReason == RejectReason::Unfit) return candidate;

    if (!pool.price) {
      ruleOut(candidate, RejectReason::NoPrice, "no price: " + pool.price.error().message);
    } else if (tooLongForSpot(candidate)) {
      ruleOut(candidate, RejectReason::Unfit,
              "with no spec.checkpoint a preemption loses everything; add one, give a short "
              "spec.work.expectedRuntime, or "
              "set spec.capacity to SpotOnly");
    } else if (auto why = endsTooSoon(candidate, pool)) {
      ruleOut(candidate, RejectReason::Unfit, std::move(*why));
    } else if (const auto start = pool.spec.reservation.startTime;
               start > now_ && fit.lacksNodes && fit.rejectReason == RejectReason::None) {
      ruleOut(candidate, RejectReason::Stockout, "its reservation starts at " + formatTime(*start));
    }
    return candidate;
  }

  std::optional<std::string> endsTooSoon(const Candidate& candidate, const Pool& pool) const {
    const Time end = pool.endOfNewNode(now_);
    if (end <= now_) return "its reservation ended at " + formatTime(end);
    if (end == kNever || job_.spec.checkpoint) return std::nullopt;
    const std::string limit = end == pool.spec.reservation.endTime
                                  ? fmt::format("its reservation ends at {}", formatTime(end))
                                  : fmt::format("its nodes run for only {}", formatDuration(end - now_));
    if (!candidate.cautiousTime && pool.isFlexStart())
      return limit + ", and the job's length is unknown; give spec.work.expectedRuntime or a spec.checkpoint";
    // A VM's life begins before its node is ready.
    if (!candidate.cautiousTime || *candidate.cautiousTime + candidate.boot <= end - now_)
      return std::nullopt;
    return fmt::format("{}, and the job may need {}; give it a spec.checkpoint", limit,
                       formatDuration(*candidate.cautiousTime));
  }

  bool tooLongForSpot(const Candidate& candidate) const {
    return candidate.spot() && !job_.spec.checkpoint && job_.spec.capacity != api::CapacityPolicy::SpotOnly &&
           ((candidate.speed.source == api::SpeedSource::Unknown &&
             candidate.placement.family() != api::Family::Cpu) ||
            candidate.efficiency < kBearableEfficiency);
  }

  Candidate stay(const Offering& offering, const api::Attempt& live) {
    const Duration stillStarting =
        live.trainingTime ? 0s : std::clamp<Duration>(live.startTime + startup_ - now_, 0s, startup_);
    const Fit again = offering.fit(live.placement, {});
    // Its nodes are no longer on offer if they are about to end.
    const bool ending = again.lacksNodes && offering.pool->endOfNewNode(now_) != kNever;
    Candidate candidate =
        estimate(offering, live.placement,
                 {.shared = again.shared, .nodesEnd = ending ? now_ : again.nodesEnd}, stillStarting);
    if (const auto allowed = checkEditableLimits(job_, *offering.pool, live.placement.chips); !allowed) {
      ruleOut(candidate, RejectReason::Unfit, allowed.error().message);
    }
    return candidate;
  }

  // The size the job last ran at in this family, or else the one it asked for.
  bool hasUsualSize(const api::Placement& placement) const {
    if (placement.family() == api::Family::Cpu) return true;
    for (const api::Attempt& attempt : job_.status.attempts | std::views::reverse) {
      if (attempt.placement.family() == placement.family()) return attempt.placement.chips == placement.chips;
    }
    const auto offering = std::ranges::find_if(
        offerings_, [&](const Offering& each) { return each.pool->name == placement.pool; });
    return askedChips(job_, *offering->pool) == placement.chips;
  }

  // Fewer chips nearly always look a little cheaper, and would quietly make every job several times slower.
  void keepUsualSize(std::vector<Candidate>& candidates) const {
    const Candidate* usual = nullptr;
    for (const Candidate& each : candidates) {
      if (each.rejectReason == RejectReason::None && (usual == nullptr || each.cost < usual->cost) &&
          hasUsualSize(each.placement))
        usual = &each;
    }
    if (usual == nullptr) return;
    for (Candidate& each : candidates) {
      const Money saving = usual->cost - each.cost;
      if (each.rejectReason != RejectReason::None || saving < Money{} ||
          saving > usual->cost * assumptions_.margin || hasUsualSize(each.placement))
        continue;
      ruleOut(each, RejectReason::NotWorthIt,
              fmt::format("saves only {} against {} chips; a change of size must save {:.0f}%",
                          formatMoney(saving), usual->placement.chips, assumptions_.margin * 100));
    }
  }

  // Prices the job on the first type that it lists. If it lists none, the cheapest type that fits is used, so
  // that a dear one does not flatter the saving. A pool's own on-demand price is preferred to a list price.
  std::optional<Money> baseline() {
    const api::Family family = api::familyOf(asked_.accelerator);
    const auto& request = job_.spec.request(family);
    std::optional<std::pair<bool, Money>> cheapest;
    for (const Offering& offering : offerings_) {
      const Pool& pool = *offering.pool;
      const bool fromList = pool.spec.capacity != Capacity::OnDemand || !pool.price;
      const auto node = fromList ? pool.onDemandListPrice : pool.price->node;
      if (!request || !node || pool.family() != family || !isChosenKind(job_.spec, pool)) continue;
      const api::Placement placement = placementOf(job_, pool, askedChips(job_, pool));
      const Shape shape = shapeOf(placement);
      const bool fits =
          memoryOf(shape) >= memoryNeeded(job_, placement.chips).minimum && placement.nodes <= pool.maxNodes;
      if (pool.accelerator != asked_.accelerator && !(request->types.empty() && fits)) continue;
      const Speed speed = speedOn(shape);
      if (speed.source == api::SpeedSource::Unknown) return std::nullopt;
      const double held = placement.heldChips();
      const std::pair cost(fromList, *node * (held / pool.chipsPerNode) * fromSeconds(1 / speed.pace));
      cheapest = std::min(cost, cheapest.value_or(cost));
    }
    return cheapest ? std::optional(cheapest->second) : std::nullopt;
  }

  const api::TrainingJob& job_;
  std::span<const Offering> offerings_;
  const Assumptions& assumptions_;
  Time now_;
  Duration startup_;
  std::string localRegion_;
  StockEstimates stock_;
  Shape asked_;
  Forecast forecast_;
  std::vector<std::pair<Shape, Speed>> speeds_;
};

}  // namespace

Offering emptyPoolOffering(const Pool& pool, const api::PoolHistory& history) {
  return {&pool, history,
          [&pool](const api::Placement& placement, std::optional<Duration> /*length*/) -> Fit {
            if (pool.isClosed()) return {.rejectReason = RejectReason::Paused, .why = pool.whyClosed()};
            if (!pool.traits.elastic)
              return {.shared = true, .nodesEnd = pool.spec.reservation.endTime.value_or(kNever)};
            return {.newNodes = placement.nodes, .lacksNodes = true};
          }};
}

const Candidate* Ranking::choice() const {
  return waitFor.empty() && !candidates.empty() && candidates.front().rejectReason == RejectReason::None
             ? &candidates.front()
             : nullptr;
}

const Candidate* Ranking::find(const api::Placement& placement) const {
  const auto found = std::ranges::find_if(
      candidates, [&](const Candidate& each) { return each.placement.sameAs(placement); });
  return found == candidates.end() ? nullptr : &*found;
}

std::string budgetWarning(const api::TrainingJob& job, const Candidate& candidate) {
  const auto budget = job.spec.goal.budget;
  const Money total = job.status.cost.meter.settled + candidate.charge();
  if (!budget || total <= *budget || candidate.speed.source == api::SpeedSource::Unknown) return "";
  return fmt::format("Expecting to suspend the job at spec.goal.budgetUSD {}, because it should cost {}{}",
                     formatMoney(*budget), formatMoney(total),
                     job.spec.checkpoint ? "" : "; with no spec.checkpoint, all its work is then lost");
}

Duration idleTimeOf(const Pool& pool, const Assumptions& assumptions) {
  // Karpenter's default is to remove an empty node at once.
  return pool.traits.autoscaled && pool.spec.karpenterPool().empty()
             ? std::max(pool.spec.idleTimeout, assumptions.unneededTime)
             : pool.spec.idleTimeout;
}

Duration startupOf(const api::TrainingJob& job, const Assumptions& assumptions) {
  return job.status.startupSeconds ? fromSeconds(*job.status.startupSeconds) : assumptions.startup;
}

Ranking rank(const api::TrainingJob& job, std::span<const Offering> offerings, const Assumptions& assumptions,
             Time now) {
  if (!job.spec.tpu || job.spec.tpu->slices == 1) return Ranker(job, offerings, assumptions, now).rank();
  std::deque<Pool> combined;
  return Ranker(job, combineSlices(job, offerings, combined), assumptions, now).rank();
}

}  // namespace trimtab::planner
