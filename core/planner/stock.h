// What to expect of each pool: how much of the time it has nodes to give, and how long spot nodes last. A
// pool's estimate starts from Google's advice, or else from what all pools like it have shown, and moves with
// its own history.
#pragma once

#include "core/planner/ranking.h"

namespace trimtab::planner {

// Stock changes slowly enough that one look at a pool tells as much as watching it for this long.
inline constexpr double kHoursPerLook = 1;

class StockEstimates {
 public:
  StockEstimates(std::span<const Offering> offerings, const Assumptions& assumptions);

  double availability(const Offering& offering) const;
  // Returns the time between preemptions of a gang in a spot pool.
  Spell lifetime(const Offering& offering, const api::Placement& placement) const;

 private:
  double spotLifetimeHours_ = 0;
  double spotAvailability_ = 0;
  double flexStartAvailability_ = 0;
  double onDemandAvailability_ = 0;
};

// Returns the pool's region, or an empty string if neither its spec nor its zones say.
std::string regionOf(const Pool& pool);
// Google gives no capacity advice on TPUs, nor on GPUs that are attached to an N1.
bool isCoveredByAdvice(const Pool& pool);

inline bool isSoldOut(const Candidate& candidate) {
  return candidate.rejectReason == RejectReason::Stockout ||
         candidate.rejectReason == RejectReason::AwaitsCloud;
}

// Returns how long a pool stays out of stock. Requires the candidate's availability and lifetime.
Spell stockoutOf(const Candidate& candidate);

}  // namespace trimtab::planner
