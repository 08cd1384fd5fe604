// Decides which jobs a change of the Snapshot makes due, and how soon.
//
// A short queue is stepped whole. In a long one, only the first jobs that can use the room are stepped at
// once. The others need a step only to bring their status up to date, so they get one later, and the less
// often the further back they are.
#pragma once

#include "core/reconciler/cluster_cache.h"
#include "core/scheduler/screen.h"

namespace trimtab::core {

class Waker {
 public:
  // All three must outlive the waker.
  Waker(ClusterCache& cluster, const Snapshot& snapshot, const Tuning& tuning)
      : cluster_(cluster), snapshot_(snapshot), tuning_(tuning) {}

  // The Snapshot has been built anew, so any job may have new choices.
  void poolSetChanged(Time now);
  // What these pools can offer has changed. With `allowances`, so has something that any job may wait for.
  void roomChanged(const std::vector<const PoolSnapshot*>& pools, bool allowances, Time now);
  void nodesAltered(const std::set<NodeKey>& nodes);

  // The jobs that were stepped at once may have left the room to others. Requires an up-to-date Snapshot.
  void followUp(Time now);
  Time nextFollowUp() const { return reviewFrom_ ? WorkQueue::kAtOnce : followUpAt_; }
  // Returns the next few of the active jobs that must be ranked again, though they may not need a step.
  std::vector<JobEntry*> takeToReview();

 private:
  // The counts of jobs that have joined or left, as they were when a pool's queue was last refreshed.
  struct Turnover {
    std::size_t ofPool = 0;
    std::size_t ofAll = 0;
    std::size_t counted = 0;
  };

  JobIndex& jobs() { return cluster_.jobs(); }
  void wakeArriving();
  void wakeThoseThatFit(const std::vector<const PoolSnapshot*>& pools, bool atOnce, Time now);
  int chipsThatFit(std::vector<Screen>& screens, const JobEntry& entry) const;
  void wakeUnscreened(const std::vector<const PoolSnapshot*>& pools, bool all, Time now);
  void refreshQueue(const PoolSnapshot& pool, Time now);
  Time slotOf(std::size_t place, Time now) const;
  Duration timePerStep() const;

  ClusterCache& cluster_;
  const Snapshot& snapshot_;
  const Tuning& tuning_;
  std::map<const PoolSnapshot*, Turnover> turnoverSeen_;
  std::vector<const PoolSnapshot*> toFollowUp_;
  Time followUpAt_ = kNever;
  Time nextRefreshAt_;
  std::optional<std::uint64_t>
      reviewFrom_;  // The active jobs from this serial on have yet to be ranked again.
};

}  // namespace trimtab::core
