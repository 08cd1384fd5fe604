// What the Reconciler asks its driver to do, and what the driver reports back.
//
// A driver carries out a batch in this order: it stores the status with the object's resourceVersion, tries
// every action, and records the notices. If the status cannot be stored, it does nothing else. The actions
// follow from the stored status, so a crash at any point is mended by deciding again.
//
// A batch holds copies of all that it needs, so it can run on any thread. Batches may run in any order.
#pragma once

#include <variant>

#include "core/capacity/pool_step.h"
#include "core/reconciler/objects.h"
#include "core/state/job_decision.h"

namespace trimtab::core {

template <class Resource, class Action>
struct BatchFor {
  Resource object;  // It has the new status.
  bool store = false;
  std::vector<Action> actions;
  std::vector<Notice> notices;
};

struct JobBatch : BatchFor<api::TrainingJob, JobAction> {
  std::map<std::string, planner::Pool> pools;  // The pools of its attempt and its reservation, by name.
  std::map<std::string, Pod> pods;             // Its pods, by name.
  int firstOpenAttempt = 0;                    // Attempts before this had already ended in the old status.

  // Returns the first member that an action is for, or else the local cluster.
  std::string_view cluster() const {
    for (const JobAction& action : actions) {
      if (const auto name = clusterOf(action, object.status); name != api::kLocalCluster) return name;
    }
    return api::kLocalCluster;
  }
};

struct PoolBatch : BatchFor<api::AcceleratorPool, PoolAction> {
  planner::Pool pool;
};

// Removes what Trimtab left on objects whose job or pool is gone.
struct CleanupBatch {
  std::vector<Pod> pods;              // These lose their finalizer.
  std::vector<std::string> nodes;     // These lose their hold taint and Trimtab's cordon.
  std::vector<Pod> running;           // These are deleted, because nothing meters them any more.
  std::vector<Dependent> dependents;  // These are deleted, as a garbage collector would.
  std::string cluster{api::kLocalCluster};

  bool empty() const { return pods.empty() && nodes.empty() && running.empty() && dependents.empty(); }
};

using Batch = std::variant<JobBatch, PoolBatch, CleanupBatch>;

// What a batch's actions found out.
struct Answers {
  Boxed<PodCheck> podCheck;
  std::optional<LimitAttempt> limit;
  Boxed<LaunchAnswer> launch;
  Boxed<PodCheck> requestCheck;
  Boxed<PoolCheck> poolCheck;
  std::vector<RequestView> refusedRequests;

  Boxed<PodCheck>& answerTo(const CheckPod& action) { return action.forRequest ? requestCheck : podCheck; }
};

struct BatchResult {
  std::string uid;                           // The job's or the pool's, or a CleanupBatch's cluster.
  std::optional<std::string> storedVersion;  // The new resourceVersion, if the status was stored.
  bool succeeded = false;
  Answers answers;
};

}  // namespace trimtab::core
