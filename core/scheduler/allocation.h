// What a job has, or has been promised, in each pool.
#pragma once

#include "api/training_job.h"
#include "core/state/job_observation.h"

namespace trimtab::core {

struct Allocation {
  enum class Stage {
    Queued,    // The job holds nothing, but keeps jobs of lower priority from taking what comes free.
    Overdue,   // It has queued for so long that it keeps out smaller jobs of its own priority too.
    Checking,  // It has a reservation whose pod has not passed its dry run.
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
  std::string vacates;      // The node that a consolidation is meant to free.

  bool isQueued() const { return stage < Stage::Checking; }
  bool isReservation() const { return stage == Stage::Checking || stage == Stage::Reserved; }
  bool isAttempt() const { return stage >= Stage::Starting; }
  bool operator==(const Allocation&) const = default;
};

// What a job would like from one pool. It only refers to its parts, so it is passed and never kept.
struct Request {
  const std::string& jobUid;
  const api::Placement& placement;
  const api::Demand& demand;
  int priority = 0;
  int slices = 1;  // The whole gang has this many parts like the placement.
};

inline Request requestOf(const Allocation& allocation) {
  return {allocation.jobUid, allocation.placement, allocation.demand, allocation.priority};
}

// What the pod and its volumes demand of a node.
api::Demand demandOf(const api::TrainingJob& job, const std::string& accelerator, const Volumes& volumes);

// Returns the job's place in a queue, then its live attempt, then its reservation, as far as it has them.
std::vector<Allocation> allocationsOf(const api::TrainingJob& job, int priority = 0,
                                      const Volumes& volumes = {});

// Whether the change gives nothing back and asks no pool for anything, so that no other job waits for it.
bool onlyFirmsUp(const std::vector<Allocation>& before, const std::vector<Allocation>& after);

}  // namespace trimtab::core
