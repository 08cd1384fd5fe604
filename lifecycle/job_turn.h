// The state of one call of step() on a job, and the stages that share it. Private to lifecycle/.
#pragma once

#include "lifecycle/job_step.h"

namespace trimtab::lifecycle {

class JobTurn {
 public:
  JobTurn(api::TrainingJob start, const JobObservation& observation, const Tuning& settings, Time instant);
  JobTurn(const JobTurn&) = delete;
  JobTurn& operator=(const JobTurn&) = delete;

  const PoolSight* pool(const std::string& name) const;
  std::vector<PodView> podsOf(const api::Attempt& attempt) const;
  // Of the record as it stands now.
  planner::Ranking rank() const { return rank(job); }
  planner::Ranking rank(const api::TrainingJob& variant) const;

  bool reached(Time time) { return decision.reached(time, now); }
  void act(JobAction action) { decision.actions.push_back(std::move(action)); }
  void tell(std::string reason, std::string message);
  void warn(std::string reason, std::string message);
  // True if its status or reason changed.
  bool setCondition(const char* type, bool holds, std::string reason, std::string message);
  // Keeps the job off a pool for a while.
  void avoid(const std::string& poolName, bool refused, const std::string& message);
  // Records the intent to stop the live attempt; the pods are told once that is stored.
  void stopAttempt(api::AttemptEnd end, std::string message);

  api::TrainingJob job;
  const api::JobSpec& spec = job.spec;
  api::JobStatus& status = job.status;
  const JobObservation& seen;
  const Tuning& tuning;
  const Time now;
  JobDecision decision;
  bool profiled = false;  // the live attempt has a fresh reading from after its warm-up

 private:
  planner::Room roomIn(const PoolSight& sight, const api::Placement& placement) const;
};

// profile.cpp: takes in the latest reading.
void absorbReading(JobTurn& turn);
// attempt.cpp: sees the live attempt through its start, notices its end, and closes it.
void superviseAttempt(JobTurn& turn);
// placing.cpp: chooses a target for a job with no attempt, secures any target, and starts on it.
void placeJob(JobTurn& turn);
// rightsizing.cpp: chooses a target for a running job, and stops the job once that is held.
void considerMove(JobTurn& turn);
void moveWhenHeld(JobTurn& turn);
// accounts.cpp: spend, progress and projections.
void advanceProgress(JobTurn& turn);
void settleAccounts(JobTurn& turn);
void closeAccounts(JobTurn& turn, api::Attempt& attempt, Time endTime);

}  // namespace trimtab::lifecycle
