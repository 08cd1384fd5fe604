// What a job has, or has been promised, in each pool.
#pragma once

#include "api/training_job.h"
#include "core/state/job_observation.h"

namespace trimtab::core {

// The nodes on which chips are being gathered for a job that has no room yet.
struct Claim {
  std::vector<std::string> nodeNames;  // A gang that has more nodes than these counts on new ones.
  Time backfillUntil;                  // Other jobs may use the chips if they will be gone by then.
  bool bindsEquals = false;            // Otherwise it keeps out only jobs of lower priority.
  std::vector<std::string> victims;

  bool operator==(const Claim&) const = default;
};

// What another job must know before it displaces an attempt.
struct Tenure {
  bool preemptible = false;
  Time protectedUntil;
  Time deadline = kNever;
  Money restartCost;
  std::optional<Time> leaveBy;  // It is stopping, and is stuck if it has not gone by then.

  bool operator==(const Tenure&) const = default;
};

struct Allocation {
  enum class Stage {
    Queued,    // The job holds nothing, though it may have a claim.
    Checking,  // It has a reservation that has not passed its dry run, or has no quota from Kueue yet.
    Reserved,
    Starting,
    Running,
  };

  std::string jobUid;
  api::Placement placement;  // This is only the part in one pool.
  std::vector<std::string>
      nodeNames;  // These are the whole gang's. There are none while a reservation waits.
  Time since;
  Stage stage = Stage::Reserved;
  int priority = 0;
  api::Demand demand;
  bool movable = false;     // It is an attempt that could be moved to free its node.
  std::optional<Time> eta;  // It is rounded, so that it seldom changes.
  SharedText vacates;       // The node that a consolidation is meant to free.

  api::NamespacedName job;
  Time turn;                       // See api::Queued. A reservation's turn has come.
  std::optional<Duration> length;  // A queued job should hold its chips for this long.
  bool patient = false;            // See api::Queued.
  int slices = 1;
  Boxed<Claim> claim;  // A reservation's claim lapses once it has room.
  Tenure tenure;
  bool unpinned = false;  // Kueue picks its nodes, so none is held for it.
  bool standing = false;  // It is a capacity request, so it may wait for its nodes without limit.
  bool isMove = false;    // A trainer will be stopped for it.
  Time needsNodesUntil;   // See Request.
  SharedText provisioningRequest;
  int attempt = 0;  // This is its number, if it is one.

  bool isQueued() const { return stage < Stage::Checking; }
  bool isReservation() const { return stage == Stage::Checking || stage == Stage::Reserved; }
  bool isAttempt() const { return stage >= Stage::Starting; }
  // When a queued job should give its chips back if it got them at `start`. It is kNever if either is
  // unknown.
  Time endAfter(Time start) const { return start == kNever || !length ? kNever : start + *length; }
  bool operator==(const Allocation&) const = default;
};

// The Snapshot and the job's own entry hold one copy between them.
using SharedAllocation = std::shared_ptr<const Allocation>;
using SharedAllocations = std::vector<SharedAllocation>;

SharedAllocations share(std::vector<Allocation> allocations);
bool areSame(const SharedAllocations& shared, const std::vector<Allocation>& allocations);

// What a job would like from one pool. It only refers to its parts, so it is passed and never kept.
struct Request {
  const std::string& jobUid;
  const api::Placement& placement;
  const api::Demand& demand;
  int priority = 0;
  std::optional<Time> turn;   // A request without one heeds no claim.
  Time end = kNever;          // It will have left by then.
  bool keepsOwnNodes = true;  // No claim keeps it off a node that it is on.
  bool isMove = false;
  Time needsNodesUntil;  // It has no use for a node that expires before then.
};

inline Request requestOf(const Allocation& allocation) {
  return {.jobUid = allocation.jobUid,
          .placement = allocation.placement,
          .demand = allocation.demand,
          .priority = allocation.priority,
          .isMove = allocation.isMove,
          .needsNodesUntil = allocation.needsNodesUntil};
}

// What the pod and its volumes demand of a node.
api::Demand demandOf(const api::TrainingJob& job, const std::string& accelerator, const Volumes& volumes);

using VolumesIn = std::function<Volumes(const std::string& cluster)>;

// Returns the job's place in a queue, its live attempt, its capacity request and its reservation, in that
// order and as far as it has them.
std::vector<Allocation> allocationsOf(const api::TrainingJob& job, int priority = 0,
                                      const VolumesIn& volumesIn = {});

// Whether the change gives nothing back and asks no pool for anything, so that no other job waits for it.
bool onlyFirmsUp(const SharedAllocations& before, const std::vector<Allocation>& after);

}  // namespace trimtab::core
