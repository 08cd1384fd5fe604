// The state of one call of step() on a job, and the stages that share it. Private to lifecycle/.
#pragma once

#include <list>

#include "lifecycle/job_step.h"

namespace trimtab::lifecycle {

inline constexpr const char* kBudgetReached = "BudgetReached";

class JobTurn {
 public:
  JobTurn(api::TrainingJob start, const JobObservation& observation, const Tuning& settings, Time instant);
  JobTurn(const JobTurn&) = delete;
  JobTurn& operator=(const JobTurn&) = delete;

  const PoolSight* pool(const std::string& name) const;
  // Null unless it is in one of the placement's pools.
  const NodeView* node(const api::Placement& placement, const std::string& name) const;
  std::vector<PodView> podsOf(const api::Attempt& attempt) const;
  // Why the job may hold no chips; null if it may.
  const char* suspension() const;
  // Null unless an attempt runs and has not been told to stop.
  const api::Attempt* healthyAttempt() const;
  // Whether every node of the target is kept from other pods.
  bool targetIsHeld() const;
  // Of the record as it stands now. It stays valid for the whole turn.
  const planner::Ranking& rank();
  // To be called after a change to anything that the ranking reads.
  void rankAgain() { ranked_ = false; }
  // Bids for every open candidate that is `wanted`, of which there must be one, and returns the one to take.
  const planner::Candidate& bid(const std::function<bool(const planner::Candidate&)>& wanted);
  planner::Ranking rank(const api::TrainingJob& variant) const;

  bool reached(Time time) { return decision.reached(time, now); }
  void act(JobAction action) { decision.actions.push_back(std::move(action)); }
  void tell(std::string reason, std::string message);
  void warn(std::string reason, std::string message);
  // True if its status or reason changed.
  bool setCondition(const char* type, bool holds, std::string reason, std::string message);
  // Keeps the job off a pool for `first`, and twice as long each time until it has run there.
  // With a `reason`, the job is not admitted meanwhile, as waiting alone is unlikely to mend it.
  void avoid(const std::string& poolName, Duration first, const std::string& message,
             const std::string& reason = "");
  void avoidAsRefused(const std::string& poolName, Duration pause, const std::string& message);
  // Gives up a move, and says why.
  void dropMove(const std::string& why);
  // Records the intent to stop the live attempt; the pods are told once that is stored.
  void stopAttempt(api::AttemptEnd end, std::string message);

  api::TrainingJob job;
  const api::JobSpec& spec = job.spec;
  api::JobStatus& status = job.status;
  const JobObservation& seen;
  const Tuning& tuning;
  const Time now;
  JobDecision decision;
  bool stalled = false;       // for spec.stallTimeout
  bool profiled = false;      // the live attempt has a fresh reading from after its warm-up
  bool halted = false;        // its step has stood still for longer than its speed explains
  bool startsAtOnce = false;  // it has just chosen its first target, and needs no new node for it

 private:
  planner::Room roomIn(const PoolSight& sight, const api::Placement& placement) const;

  std::list<planner::Ranking> rankings_;
  bool ranked_ = false;
};

// profile.cpp: takes in the latest reading, and what earlier runs learned.
void absorbReading(JobTurn& turn);
void inheritLessons(JobTurn& turn);
void passOnLessons(JobTurn& turn);
// deadline_watch.cpp
void watchDeadline(JobTurn& turn);
// budget.cpp
bool mustStopForBudget(JobTurn& turn);
std::optional<std::string> budgetObjection(const JobTurn& turn, const api::Placement& placement);
// step_watch.cpp: called with each fresh reading of the step, before it is recorded.
void watchStep(JobTurn& turn, api::Attempt& attempt, const Reading& reading);
// attempt.cpp: notices the live attempt's end, and closes it.
void superviseAttempt(JobTurn& turn);
bool usesRetry(const api::Attempt& attempt);
// attempt_start.cpp: sees it through its start, or gives it up.
void seeThroughStart(JobTurn& turn, api::Attempt& attempt, const std::vector<PodView>& pods);
// placing.cpp: chooses a target for a job with no attempt, secures any target, and starts on it.
void placeJob(JobTurn& turn);
// waiting.cpp: says why a job has no target, and queues it for a full pool.
void explainWait(JobTurn& turn, const planner::Ranking& ranking);
std::string waitingReason(const planner::Ranking& ranking);
std::string costOf(const planner::Candidate& candidate);
// rightsizing.cpp: chooses a target for a running job, and stops the job once that is held.
void considerMove(JobTurn& turn);
void moveWhenHeld(JobTurn& turn);
// consolidation.cpp: the same for a move that frees a node. The first is true if it chose one.
bool considerConsolidation(JobTurn& turn);
void consolidateWhenHeld(JobTurn& turn);
// maintenance.cpp: true while the attempt must leave a node, which no other move may hinder.
bool leaveBeforeMaintenance(JobTurn& turn);
// accounts.cpp: spend, progress and projections.
void advanceProgress(JobTurn& turn);
void settleAccounts(JobTurn& turn);
void closeAccounts(JobTurn& turn, api::Attempt& attempt, Time endTime);

// spend_split.cpp: `before` is the record as the step found it.
void splitSpend(JobTurn& turn, const api::JobStatus& before);

}  // namespace trimtab::lifecycle
