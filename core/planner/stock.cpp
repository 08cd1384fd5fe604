#include "core/planner/stock.h"

#include "api/zones.h"

namespace trimtab::planner {
namespace {

// These say how many preemptions a starting point counts for: a fraction for the assumption, and a few for
// what the other pools have shown.
constexpr double kAssumedPreemptions = 0.5;
constexpr double kBorrowedPreemptions = 2;

constexpr double kAssumedSpotAvailability = 0.5;
constexpr double kAssumedAvailability = 0.95;
// Outside spot no node is lost when stock runs out, so the length of a spell of stock cannot be seen.
constexpr double kAssumedHoursInStock = 1.25;
// A starting point for availability counts for this many hours of a pool's own history.
constexpr double kAssumedHours = 2;

// Google reports no uptime above this, so it means only that nothing is known against the pool.
constexpr double kLongestAdvisedUptime = 3600;

double shareInStock(const api::PoolHistory& history, double prior) {
  return (history.inStockHours + prior * kAssumedHours) /
         (history.inStockHours + history.outOfStockHours + kAssumedHours);
}

double hoursPerPreemption(const api::PoolHistory& history, double prior, double weight) {
  return (history.runHours + prior * weight) / (history.preemptions + weight);
}

bool isSpot(const Offering& offering) { return offering.pool->spec.capacity == api::Capacity::Spot; }

}  // namespace

StockEstimates::StockEstimates(std::span<const Offering> offerings, const Assumptions& assumptions) {
  api::PoolHistory spot;
  api::PoolHistory flexStart;
  api::PoolHistory onDemand;
  for (const Offering& offering : offerings) {
    if (!isSpot(offering) && !offering.pool->traits.elastic) continue;
    api::PoolHistory& all = isSpot(offering) ? spot : (offering.pool->isFlexStart() ? flexStart : onDemand);
    all.runHours += offering.history.runHours;
    all.preemptions += offering.history.preemptions;
    all.inStockHours += offering.history.inStockHours;
    all.outOfStockHours += offering.history.outOfStockHours;
  }
  spotLifetimeHours_ = hoursPerPreemption(spot, inHours(assumptions.spotLifetime), kAssumedPreemptions);
  spotAvailability_ = shareInStock(spot, kAssumedSpotAvailability);
  flexStartAvailability_ = shareInStock(flexStart, kAssumedAvailability);
  onDemandAvailability_ = shareInStock(onDemand, kAssumedAvailability);
}

double StockEstimates::availability(const Offering& offering) const {
  const api::PoolHistory& history = offering.history;
  if (isSpot(offering))
    return shareInStock(history, history.advice ? history.advice->obtainability : spotAvailability_);
  const bool paidFor =
      !offering.pool->traits.elastic || offering.pool->spec.capacity == api::Capacity::Reserved;
  if (paidFor) return 1;
  return shareInStock(history, offering.pool->isFlexStart() ? flexStartAvailability_ : onDemandAvailability_);
}

Spell StockEstimates::lifetime(const Offering& offering, const api::Placement& placement) const {
  double prior = spotLifetimeHours_;
  if (const auto& advice = offering.history.advice;
      advice && advice->uptimeSeconds > 0 && advice->uptimeSeconds < kLongestAdvisedUptime)
    prior = Spell::withMedian(*advice->uptimeSeconds).mean / 3600;
  // Each slice is a pool of its own, and losing any of them stops them all.
  return {3600 * hoursPerPreemption(offering.history, prior, kBorrowedPreemptions) /
          (placement.slices() * exposureOf(placement.nodes / placement.slices()))};
}

std::string regionOf(const Pool& pool) {
  return pool.spec.region.empty() ? api::regionOfZones(pool.zones) : pool.spec.region;
}

bool isCoveredByAdvice(const Pool& pool) {
  const std::string& machine = pool.spec.machineType;
  return pool.spec.capacity == api::Capacity::Spot && pool.isGke() && pool.problem.empty() &&
         !machine.empty() && pool.family() != api::Family::Tpu &&
         (pool.isCpu() || !machine.starts_with("n1-")) && !regionOf(pool).empty();
}

Spell stockoutOf(const Candidate& candidate) {
  const double inStock = candidate.spot() ? std::min(candidate.lifetime.mean, 3600 * kAssumedHoursInStock)
                                          : 3600 * kAssumedHoursInStock;
  return {std::max(inSeconds(candidate.wait),
                   inStock * (1 - candidate.availability) / std::max(1e-6, candidate.availability))};
}

}  // namespace trimtab::planner
