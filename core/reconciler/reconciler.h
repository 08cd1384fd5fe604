// Trimtab's decision loop. It takes the cluster's state in and gives batches of actions out, with no I/O,
// clock or threads of its own. The operator, the simulator and the tests all drive it in the same way:
//
//   for (Event& event : whatHappened) reconciler.apply(std::move(event));
//   for (Batch& batch : reconciler.tick(now)) reconciler.complete(carryOut(batch), now);
//   sleepUntil(reconciler.nextTick());
//
// A driver must list every watched collection of the local cluster before the first tick, and those of a
// member before it says that its link is usable. It must complete every batch, though it may take its time.
// Each job and pool has at most one batch in flight. Calls must come from one thread.
#pragma once

#include <set>

#include "core/reconciler/bookkeeper.h"
#include "core/reconciler/garbage_collector.h"
#include "core/reconciler/log_schedule.h"
#include "core/reconciler/snapshot_updater.h"
#include "core/reconciler/status_writer.h"

namespace trimtab::core {

class Reconciler {
 public:
  explicit Reconciler(ReconcilerOptions options) : options_(std::move(options)) {}
  Reconciler(const Reconciler&) = delete;
  Reconciler& operator=(const Reconciler&) = delete;

  // The event is about the objects of this cluster, which must be the local one or a member.
  void apply(Event event, std::string_view cluster = api::kLocalCluster);

  // Steps every pool and job that is due.
  std::vector<Batch> tick(Time now);

  void complete(const BatchResult& result, Time now);

  // When tick() will next have something to do, unless an event or a result comes first. It may be past.
  Time nextTick() const;

  // A driver on a real clock reports the processor time of each tick, and costly passes are then spaced out.
  void charge(std::chrono::microseconds cost, Time now);

  // A driver that set ReconcilerOptions::readsLogs takes requests from this, beside the batches.
  LogSchedule& logs() { return logs_; }

  // A driver that keeps a ledger opens this, and takes its writes beside the batches.
  Bookkeeper& bookkeeper() { return bookkeeper_; }

  // Everything that it knows, with the latest decisions assumed.
  const ClusterCache& cluster() const { return cluster_; }
  const Snapshot& snapshot() { return updater_.snapshot(); }

 private:
  Time poolsDueAt() const;
  std::size_t roomBelow(std::size_t limit) const;
  void stepPool(PoolEntry& entry, Time now);
  JobObservation observe(const JobEntry& entry, Time now) const;
  void reviewJobs(Time now);
  void stepJobs(Time now);
  void accept(JobEntry& entry, JobDecision decision, Time now);
  void completeJob(JobEntry& entry, const BatchResult& result, Time now);
  void completePool(PoolEntry& entry, const BatchResult& result, Time now);

  const ReconcilerOptions options_;
  ClusterCache cluster_{options_};
  SnapshotUpdater updater_{cluster_, options_.tuning};
  StatusWriter writer_{options_.tuning.statusInterval};
  LogSchedule logs_{cluster_, options_};
  Bookkeeper bookkeeper_{cluster_, options_};
  GarbageCollector collector_{cluster_, options_};
  RateLimiter limiter_;
  bool madePass_ = false;    // The last tick included a pass.
  double routineShare_ = 0;  // This share of that tick went on jobs that were due anyway.
  std::set<std::string> jobsInFlight_;
  std::vector<Batch> batches_;
};

}  // namespace trimtab::core
