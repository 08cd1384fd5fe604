// Decides when a status is written, and which of a decision's actions and notices go with it.
//
// A transition is stored at once. Figures such as spend and progress change at every step, so they are stored
// at most once per status interval, and the jobs take turns so that the API server sees a steady trickle.
#pragma once

#include "core/reconciler/entries.h"

namespace trimtab::core {

class StatusWriter {
 public:
  explicit StatusWriter(Duration statusInterval) : statusInterval_(statusInterval) {}

  // These take the decision's status as the entry's own, and may bring its wake-up time forward. If there is
  // anything to carry out they fill in the `batch`, mark it as in flight, and return true.
  bool commit(JobEntry& entry, JobDecision& decision, JobBatch& batch, Time now);
  bool commit(PoolEntry& entry, PoolDecision& decision, PoolBatch& batch, Time now);

 private:
  template <class Cache, class Decision, class Batch>
  bool commit(Cache& cache, Decision& decision, Batch& batch, bool rateLimited, Time now);
  template <class Cache, class Decision>
  bool mustStore(Cache& cache, Decision& decision, bool rateLimited, Time now);

  Duration statusInterval_;
  Time lastSlot_;
};

}  // namespace trimtab::core
