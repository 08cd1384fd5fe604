// One call of step() on a job: the status as it is being changed, and the decision that is being built.
#pragma once

#include <functional>

#include "core/lifecycle/outcome.h"
#include "core/scheduler/scheduling_context.h"
#include "core/state/job_state.h"

namespace trimtab::core {

// A pool that was bad for a job is tried again at least once a day, and no back-off is longer.
inline constexpr Duration kMaxAvoidance = 24h;
// A job avoids a pool for this many times as long as it has just wasted there, so most of its time goes
// elsewhere.
inline constexpr int kAvoidanceFactor = 3;

class ReconcileContext {
 public:
  ReconcileContext(api::TrainingJob start, const JobObservation& observation, Snapshot& cluster,
                   const Tuning& settings, Time instant);
  ReconcileContext(const ReconcileContext&) = delete;
  ReconcileContext& operator=(const ReconcileContext&) = delete;

  std::vector<PodView> podsOf(const api::Attempt& attempt) const;
  // Says why the job may hold no chips, or returns null if it may.
  const char* suspension() const;
  // Whether this attempt or an earlier one has reported a step.
  bool hasReportedSteps(const api::Attempt& attempt) const {
    return attempt.advanceTime || attempt.startStep || status.setbacks.furthestStep;
  }

  const planner::Ranking& rank() const { return scheduling.rank(); }
  void rankAgain() { scheduling.rankAgain(); }

  bool reached(Time time) { return decision.reached(time, now); }
  void act(JobAction action) { decision.actions.push_back(std::move(action)); }
  void tell(std::string reason, std::string message);
  void warn(std::string reason, std::string message);
  // Returns whether its status or reason changed. Only an Event may depend on that, as conditions are output.
  bool setCondition(const char* type, bool holds, const std::string& reason, std::string message);

  // Keeps the job off a pool for `first`, and for twice as long each time until it has run there. If there is
  // a `reason`, waiting is unlikely to help, and the Admitted condition gives that reason meanwhile.
  void avoid(const std::string& poolName, Duration first, const std::string& message,
             const std::string& reason = "");
  // Keeps the job off every pool of the cluster that is `affected` for `pause`, unless it avoids it for
  // longer already. The job is not admitted meanwhile.
  void refuseWhere(const std::string& cluster, const std::function<bool(const planner::Pool&)>& affected,
                   api::AvoidedPool entry, Duration pause);

  // Makes the job Stopping. Its pods are told once that is stored. Requires a live attempt.
  void stopAttempt(Outcome outcome);
  void stopAttempt(api::AttemptEnd end, std::string message) {
    stopAttempt({end, std::nullopt, std::move(message)});
  }
  // Makes the job Finished. Requires that it has no live attempt.
  void finish(bool succeeded, const std::string& reason, const std::string& message);

  api::TrainingJob job;
  const api::JobSpec& spec = job.spec;
  api::JobStatus& status = job.status;
  const JobObservation& seen;
  const Snapshot& snapshot;
  const Tuning& tuning;
  const Time now;
  SchedulingContext scheduling;
  JobDecision decision;

  std::optional<std::string> stall;  // It is set if the attempt has hung for spec.stallTimeout.
  bool startsAtOnce = false;  // The job has just made its first reservation, and needs no new node for it.
};

}  // namespace trimtab::core
