#include "planner/ranking.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <tuple>

#include <fmt/core.h>

#include "planner/fit.h"

namespace trimtab::planner {
namespace {

using api::Capacity;

// A job that cannot resume takes spot only if restarts from zero are expected to add less than this.
constexpr double kBearableRework = 1.1;

// The shape the user had in mind: GPUs before TPUs, then the first type listed, or else the fastest that
// fits.
Shape askedShape(const api::TrainingJob& job, std::span<const Offer> offers) {
  api::TrainingJob asAsked{.spec = job.spec};
  asAsked.spec.capacity = api::CapacityPolicy::PreferSpot;
  Shape best{.chips = 1};
  std::optional<std::tuple<bool, bool, bool, double>> bestScore;
  for (const Offer& offer : offers) {
    const Pool& pool = *offer.pool;
    const auto& request = job.spec.request(pool.family());
    if (!request || !pool.problem.empty()) continue;
    const Shape shape{pool.accelerator, askedChips(asAsked, pool)};
    const auto sizes = sizesToConsider(asAsked, pool);
    const bool fits =
        std::ranges::any_of(sizes, [&](int chips) { return checkFit(asAsked, pool, chips).has_value(); });
    const std::tuple score(fits, pool.family() == api::Family::Gpu,
                           !request->types.empty() && request->types.front() == pool.accelerator,
                           expectedThroughput(job.spec, {pool.accelerator, 1}));
    if (score > bestScore) std::tie(best, bestScore) = std::pair(shape, score);
  }
  return best;
}

class Ranker {
 public:
  Ranker(const api::TrainingJob& job, std::span<const Offer> offers, const Assumptions& assumptions)
      : job_(job),
        offers_(offers),
        assumptions_(assumptions),
        asked_(askedShape(job, offers)),
        forecast_(job, asked_) {}

  Ranking rank() const {
    Ranking ranking{.baseline = baseline()};
    const api::Attempt* live = job_.status.live();
    for (const Offer& offer : offers_) {
      for (const int chips : sizesToConsider(job_, *offer.pool))
        ranking.candidates.push_back(consider(offer, chips));
      if (live != nullptr && live->placement.pool == offer.pool->name)
        ranking.staying = stay(offer, live->placement);
    }
    keepUsualSize(ranking.candidates);
    std::ranges::sort(ranking.candidates, {}, [](const Candidate& each) {
      return std::tie(each.obstacle, each.cost, each.placement.capacity, each.time, each.placement.pool);
    });
    return ranking;
  }

 private:
  double trainingSeconds(const Speed& speed) const { return forecast_.remaining() / speed.jobsPerSecond; }

  // How much longer preemptions are expected to make the job.
  double rework(const api::Placement& placement, const Speed& speed) const {
    if (placement.capacity != Capacity::Spot) return 1;
    const double lifetime = inSeconds(assumptions_.spotLifetime);
    const double restart = inSeconds(assumptions_.boot + assumptions_.startup);
    if (job_.spec.checkpoint) return 1 + (restart + inSeconds(job_.spec.checkpoint->interval) / 2) / lifetime;
    const double lifetimes = std::clamp(trainingSeconds(speed) / lifetime, 1e-9, 10.0);
    return std::expm1(lifetimes) / lifetimes + restart / lifetime;
  }

  Candidate estimate(const Pool& pool, const api::Placement& placement, bool shared, Duration delay) const {
    Candidate candidate{.placement = placement,
                        .speed = forecast_.speedOn({placement.accelerator, placement.chips}),
                        .bill = pool.rateFor(shared ? placement.chips : placement.nodes * pool.chipsPerNode),
                        .priced = pool.price.has_value()};
    candidate.time =
        delay + fromSeconds(trainingSeconds(candidate.speed) * rework(placement, candidate.speed));
    candidate.cost = candidate.bill * candidate.time;
    return candidate;
  }

  static Candidate ruledOut(Candidate candidate, Obstacle obstacle, std::string why) {
    candidate.obstacle = obstacle;
    candidate.rejected = std::move(why);
    return candidate;
  }

  Candidate consider(const Offer& offer, int chips) const {
    const Pool& pool = *offer.pool;
    const api::Placement placement = placementIn(pool, chips);
    const auto fit = checkFit(job_, pool, chips);
    const Room room = fit ? offer.roomFor(placement) : Room{.newNodes = placement.nodes};
    const Duration delay = assumptions_.startup + (room.newNodes > 0 ? assumptions_.boot : 0s);
    const Candidate candidate = estimate(pool, placement, room.shared, delay);

    if (!fit) return ruledOut(candidate, Obstacle::Unfit, fit.error().message);
    if (room.obstacle == Obstacle::Unfit) return ruledOut(candidate, room.obstacle, room.why);
    if (!pool.price) return ruledOut(candidate, Obstacle::NoPrice, "no price: " + pool.price.error().message);
    if (tooLongForSpot(candidate)) {
      return ruledOut(candidate, Obstacle::Unfit,
                      "with no spec.checkpoint a preemption loses everything; add one, give a short "
                      "spec.work.expectedRuntime, or set spec.capacity to SpotOnly");
    }
    return ruledOut(candidate, room.obstacle, room.why);
  }

  bool tooLongForSpot(const Candidate& candidate) const {
    return candidate.placement.capacity == Capacity::Spot && !job_.spec.checkpoint &&
           job_.spec.capacity != api::CapacityPolicy::SpotOnly &&
           (candidate.speed.source == api::SpeedSource::Unknown ||
            rework(candidate.placement, candidate.speed) > kBearableRework);
  }

  Candidate stay(const Offer& offer, const api::Placement& placement) const {
    Candidate candidate = estimate(*offer.pool, placement, offer.roomFor(placement).shared, 0s);
    const auto allowed = checkEditableLimits(job_, *offer.pool, placement.chips);
    return allowed ? candidate : ruledOut(candidate, Obstacle::Unfit, allowed.error().message);
  }

  // The size the job last ran at in this family, or else the one it asked for.
  bool hasUsualSize(const api::Placement& placement) const {
    for (const api::Attempt& attempt : job_.status.attempts | std::views::reverse) {
      if (attempt.placement.family() == placement.family()) return attempt.placement.chips == placement.chips;
    }
    const auto offer =
        std::ranges::find(offers_, placement.pool, [](const Offer& each) { return each.pool->name; });
    return askedChips(job_, *offer->pool) == placement.chips;
  }

  // Fewer chips nearly always look a little cheaper, and would quietly make every job several times slower.
  void keepUsualSize(std::vector<Candidate>& candidates) const {
    std::optional<Candidate> usual;
    for (const Candidate& each : candidates) {
      if (each.obstacle == Obstacle::None && hasUsualSize(each.placement) &&
          (!usual || each.cost < usual->cost))
        usual = each;
    }
    if (!usual) return;
    for (Candidate& each : candidates) {
      const Money saving = usual->cost - each.cost;
      if (each.obstacle != Obstacle::None || hasUsualSize(each.placement)) continue;
      if (saving >= Money{} && saving <= usual->cost * assumptions_.margin) {
        each = ruledOut(each, Obstacle::NotWorthIt,
                        fmt::format("saves only {} against {} chips; a change of size must save {:.0f}%",
                                    formatMoney(saving), usual->placement.chips, assumptions_.margin * 100));
      }
    }
  }

  // At the cheapest on-demand pool with the chip asked for, or else at its list price.
  std::optional<Money> baseline() const {
    const Speed speed = forecast_.speedOn(asked_);
    std::optional<std::pair<bool, HourlyRate>> cheapest;
    for (const Offer& offer : offers_) {
      const Pool& pool = *offer.pool;
      const bool fromList = pool.spec.capacity == Capacity::Spot || !pool.price;
      const auto node = fromList ? pool.onDemandListPrice : pool.price->node;
      if (pool.accelerator != asked_.accelerator || !node) continue;
      const std::pair price(fromList, *node * (static_cast<double>(asked_.chips) / pool.chipsPerNode));
      cheapest = std::min(price, cheapest.value_or(price));
    }
    if (!cheapest || speed.source == api::SpeedSource::Unknown) return std::nullopt;
    return cheapest->second * fromSeconds(1 / speed.jobsPerSecond);
  }

  const api::TrainingJob& job_;
  std::span<const Offer> offers_;
  const Assumptions& assumptions_;
  Shape asked_;
  Forecast forecast_;
};

}  // namespace

Offer emptyPoolOffer(const Pool& pool) {
  return {&pool, [&pool](const api::Placement& placement) -> Room {
            if (pool.spec.paused) return {.obstacle = Obstacle::Unavailable, .why = "the pool is paused"};
            if (pool.spec.scaling == api::Scaling::Fixed) return {.shared = true};
            return {.newNodes = placement.nodes};
          }};
}

const Candidate* Ranking::choice() const {
  return !candidates.empty() && candidates.front().obstacle == Obstacle::None ? &candidates.front() : nullptr;
}

const Candidate* Ranking::find(const api::Placement& placement) const {
  const auto found = std::ranges::find_if(
      candidates, [&](const Candidate& each) { return each.placement.sameAs(placement); });
  return found == candidates.end() ? nullptr : &*found;
}

Ranking rank(const api::TrainingJob& job, std::span<const Offer> offers, const Assumptions& assumptions) {
  return Ranker(job, offers, assumptions).rank();
}

}  // namespace trimtab::planner
