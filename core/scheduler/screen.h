// Tells which waiting jobs may be able to use a pool's free chips, at a small share of the cost of ranking
// them. The Kubernetes scheduler's queueing hints serve the same end. It may pass a job that then does not
// start, but it holds back none that lacks only this room.
#pragma once

#include "core/scheduler/scheduling_context.h"

namespace trimtab::core {

// Requires that the job holds nothing.
Wants wantsOf(const SchedulingContext& context);

// It serves one walk along the waiting jobs, in their order, during which the pool must not change.
class Screen {
 public:
  struct Job {
    const std::string& uid;
    int priority = 0;
    Time turn;
    std::function<api::Demand(const api::Placement&)> demand;
  };

  // The pool must outlive the screen.
  Screen(const PoolSnapshot& pool, Time now) : pool_(&pool), now_(now), spareChips_(pool.spareChips()) {}

  const PoolSnapshot& pool() const { return *pool_; }
  int spareChips() const { return spareChips_; }

  // It is a quick first look. Only a size that passes it may be given to fits().
  bool mayFit(const Wants::Size& size) const;
  bool fits(const Wants::Size& size, const Job& job);

 private:
  using Footprint = std::pair<int, int>;  // It gives the chips of each pod, and the number of pods.

  const PoolSnapshot* pool_;
  Time now_;
  int spareChips_;
  // No job that stays this long, or longer, finds the chips unclaimed. Later jobs heed only more claims.
  std::map<Footprint, Time> tooLate_;
};

}  // namespace trimtab::core
