#include "core/planner/ranking.h"

#include <algorithm>
#include <ranges>
#include <tuple>

#include <fmt/core.h>

#include "core/planner/deadline.h"
#include "core/planner/estimator.h"
#include "core/planner/fit.h"
#include "core/planner/moves.h"
#include "core/planner/multislice.h"
#include "core/planner/preferences.h"

namespace trimtab::planner {
namespace {

using api::Capacity;

// A job that cannot resume takes spot only if restarts from zero are expected to leave this much of its paid
// time.
constexpr double kBearableEfficiency = 0.78;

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
        estimator_(job, offerings, assumptions, now) {}

  Ranking rank() {
    Ranking ranking{
        .baseline = baseline(), .asked = estimator_.asked(), .remaining = estimator_.forecast().remaining()};
    ranking.candidates.reserve(offerings_.size());
    const api::Attempt* live = job_.status.live();
    for (const Offering& offering : offerings_) {
      for (const int chips : sizesToConsider(job_, *offering.pool))
        ranking.candidates.push_back(consider(offering, chips));
      if (live == nullptr || live->placement.pool != offering.pool->name) continue;
      ranking.staying = stay(offering, *live);
      ranking.diagnosis = estimator_.forecast().diagnose(shapeOf(live->placement));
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
    const Fit fit = allowed ? offering.fit(placement, estimator_.cautiousTime(offering, placement))
                            : Fit{placement.nodes, false, RejectReason::Unfit, allowed.error().message};
    Candidate candidate = estimator_.estimate(offering, placement, fit);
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
        live.trainingTime
            ? 0s
            : std::clamp<Duration>(live.startTime + estimator_.startup() - now_, 0s, estimator_.startup());
    const Fit again = offering.fit(live.placement, {});
    // Its nodes are no longer on offer if they are about to end.
    const bool ending = again.lacksNodes && offering.pool->endOfNewNode(now_) != kNever;
    Candidate candidate = estimator_.estimate(
        offering, live.placement, {.shared = again.shared, .nodesEnd = ending ? now_ : again.nodesEnd},
        stillStarting);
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
    const api::Family family = api::familyOf(estimator_.asked().accelerator);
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
      if (pool.accelerator != estimator_.asked().accelerator && !(request->types.empty() && fits)) continue;
      const Speed speed = estimator_.speedOn(shape);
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
  Estimator estimator_;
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
