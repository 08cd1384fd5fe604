// What the Reconciler keeps for each job and each pool. None of it has to survive a restart.
#pragma once

#include <set>

#include "core/reconciler/assume_cache.h"
#include "core/reconciler/batch.h"
#include "core/reconciler/expectations.h"

namespace trimtab::core {

// The order in which jobs are served when not all can be. Those that wait are in the order of a pool's Queue.
struct Precedence {
  bool waits = false;        // Jobs that hold chips come first, since any delay of theirs is paid for.
  std::int64_t lowness = 0;  // This is the negative of its priority.
  Time turn;                 // See api::Queued.
  std::string_view uid;      // It refers to the key of the job's entry.

  auto operator<=>(const Precedence&) const = default;
};

struct JobEntry {
  AssumeCache<api::TrainingJob, JobAction> cache;
  Answers answers;
  std::optional<MetricsSample> sample;
  SharedAllocations allocations;
  // The stored status may name these, though the status in `cache` does not. Either the write that gives them
  // up has not landed yet, or a write that took them failed and may have landed all the same.
  std::set<NodeKey> nodesInDoubt;
  // The placements whose quota it has given up in a status that is not stored yet.
  std::vector<api::Placement> quotaInDoubt;
  // The JobIndex sets these five. The first is unset if the job holds something, or has yet to say.
  Boxed<Wants> wants;
  std::uint64_t serial = 0;  // Its order of arrival, which breaks ties the same way in every run.
  std::vector<std::string> checkpointPlaces;
  bool hasSharedPlace = false;  // Another job has had one of them too, though it may have gone since.
  Precedence precedence;
  Time dueAt = kNever;          // The WorkQueue sets this.
  Time dueAfterBatch = kNever;  // It was asked for by then while its batch was in flight.
  // Logs have been kept up to this attempt. The second part says whether its trainers had exited by then.
  std::pair<int, bool> logsKept;
  Time logRelayedAt;  // The log of its attempt in a member was last copied to the local cluster then.

  const api::TrainingJob& job() const { return cache.resource(); }
};

struct PoolEntry {
  AssumeCache<api::AcceleratorPool, PoolAction> cache;
  planner::Pool pool;
  std::optional<CloudView> cloud;
  Time cloudReadAt;
  Expectations expectations;
  std::set<std::string> jobsToLearnFrom;  // The UIDs of jobs whose ended attempts it may not have counted.
  std::vector<RateChange> idleRates;
  Time dueAt;
  Boxed<PoolCheck> check;
  std::map<std::string, RequestView> refusedRequests;  // Each is kept, by name, until the pool deletes it.
  std::optional<api::CapacityAdvice> advice;
  std::map<std::string, Time> cordonedAt;  // The key is a node. It is kept until the cordon has settled.

  const api::AcceleratorPool& resource() const { return cache.resource(); }
};

}  // namespace trimtab::core
