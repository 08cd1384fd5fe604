// Tells which waiting jobs may be able to use a pool's free chips, at a small share of the cost of ranking
// them. The Kubernetes scheduler's queueing hints serve the same end. It may pass a job that then does not
// start, but it holds back none that lacks only this room.
#pragma once

#include "core/scheduler/scheduling_context.h"

namespace trimtab::core {

// Requires that the job holds nothing.
Wants wantsOf(const SchedulingContext& context);

// The lengths of all the waiting jobs' sizes, by footprint. A length that is not known counts as the
// greatest.
class WantedSizes {
 public:
  using Footprint = std::pair<int, int>;  // It gives the chips of each pod, and the number of pods.

  void add(const Wants& wants);
  // Requires that they have been added.
  void remove(const Wants& wants);
  const std::map<Footprint, std::multiset<Duration>>& all() const { return lengths_; }

 private:
  std::map<Footprint, std::multiset<Duration>> lengths_;
};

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
  // Whether the rest of the walk can find nothing.
  bool rulesOut(const WantedSizes& sizes) const;

 private:
  using Footprint = WantedSizes::Footprint;

  bool mayFit(Footprint footprint, Duration length) const;
  Time endAfter(Duration length) const { return length == Duration::max() ? kNever : now_ + length; }

  const PoolSnapshot* pool_;
  Time now_;
  int spareChips_;
  // No job that stays this long, or longer, finds the chips unclaimed. Later jobs heed only more claims.
  std::map<Footprint, Time> tooLate_;
};

}  // namespace trimtab::core
