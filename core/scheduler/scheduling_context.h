// What a policy may know about one job: its spec and status, what was observed, and its placements ranked by
// cost.
#pragma once

#include <functional>
#include <list>

#include "core/scheduler/snapshot.h"
#include "core/state/job_decision.h"
#include "core/state/tuning.h"

namespace trimtab::core {

class SchedulingContext {
 public:
  struct Choice {
    const planner::Candidate& candidate;
    Preferences preferences;
  };

  // Everything that it is given must outlive it.
  SchedulingContext(const api::TrainingJob& subject, const JobObservation& observation, Snapshot& cluster,
                    const Tuning& settings, Time instant)
      : job(subject), seen(observation), snapshot(cluster), tuning(settings), now(instant) {}

  // The ranking is made on first use. It stays valid as long as the context does, even after rankAgain().
  const planner::Ranking& rank() const;
  bool hasRanked() const { return !rankings_.empty(); }
  // Must follow any change to the job that a ranking depends on.
  void rankAgain() { ranked_ = false; }
  // Ranks the job as if its spec were different.
  planner::Ranking rank(const api::TrainingJob& variant) const;
  // Ranks the job as if the cloud's queues would deliver at once.
  planner::Ranking rankAsDelivered() const;

  // Picks the best open candidate that is `wanted`, unless the job has been allotted another. There must be
  // one.
  Choice choose(const std::function<bool(const planner::Candidate&)>& wanted = {}) const;

  // When its wait for room began, or now.
  Time waitingSince() const;
  // Its turn as the snapshot has it, or else a guess that needs no ranking.
  Time turn() const;
  // What its pods ask of a node there, with the limits of that cluster's volumes.
  api::Demand demandOf(const api::Placement& placement) const {
    return core::demandOf(job, placement.accelerator, seen.in(placement).volumes);
  }
  // The arguments must outlive the result. `length` is the longest that it should hold the chips.
  Request requestFor(const api::Placement& part, const api::Demand& demand,
                     std::optional<Duration> length) const;

  // Whether the job has a reservation, and other pods are kept off all of its nodes.
  bool reservationIsHeld() const;

  const api::TrainingJob& job;
  const JobObservation& seen;
  Snapshot& snapshot;  // Whoever tries a change on it must undo it.
  const Tuning& tuning;
  const Time now;

  bool profiled = false;  // The live attempt has a fresh sample from after its warm-up.
  bool halted = false;    // Its step has stood still for longer than its speed explains.

 private:
  planner::Ranking rank(const api::TrainingJob& variant, bool delivered) const;

  mutable std::list<planner::Ranking> rankings_;
  mutable bool ranked_ = false;
};

// For example, "$12.30 to finish in 4h".
std::string costOf(const planner::Candidate& candidate);
// Gives each pool's verdict once, beginning with the pools that come nearest to working.
std::string verdicts(const planner::Ranking& ranking);
// Gives only the first of them, as "in POOL: WHY".
std::string nearestVerdict(const planner::Ranking& ranking);
// Says what the job would wait for, and why. Requires that `ranking.waitFor` is set.
std::string waitingReason(const planner::Ranking& ranking);

}  // namespace trimtab::core
