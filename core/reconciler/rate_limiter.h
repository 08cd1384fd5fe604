// A pass updates the Snapshot, steps the pools, and ranks the jobs that its changes concern, so its cost
// grows with the cluster. This limiter keeps passes to a share of the thread's time, however fast changes
// come.
#pragma once

#include "base/time.h"

namespace trimtab::core {

// How far the Snapshot is behind what the Reconciler has been told.
enum class Staleness {
  Fresh,
  Figures,  // Only its figures are behind, so jobs may go on deciding by it.
  Stale,    // No job decides until it is updated.
};

class RateLimiter {
 public:
  Time nextPassAt(Staleness staleness) const;

  // Takes the processor time of a pass that ended at `now`.
  void charge(std::chrono::microseconds cost, Time now);

 private:
  Time restUntil_;
  Time figuresAt_;
};

}  // namespace trimtab::core
