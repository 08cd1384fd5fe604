// Ranks every placement of one job by what it would cost to finish there, within the job's goal.
#pragma once

#include <functional>
#include <span>

#include "core/planner/forecast.h"
#include "core/planner/pool.h"
#include "core/planner/reject_reason.h"

namespace trimtab::planner {

// The first three hold only until the real values have been learned.
struct Assumptions {
  Duration boot = 4min;         // from asking for a node to its being usable
  Duration startup = 400s;      // from a pod's start to its first step: MLPerf's median for GPT-3
  Duration spotLifetime = 12h;  // between preemptions of one job
  Duration profile = 5min;      // the training that one measurement averages over
  double margin = 0.1;          // the share of the remaining cost that a change must save
};

// What a pool would have to do to take a gang now.
struct Fit {
  int newNodes = 0;
  bool shared = false;  // its nodes are paid for whether or not this job uses them
  RejectReason rejectReason = RejectReason::None;
  std::string why;
};

struct Offering {
  const Pool* pool = nullptr;
  api::PoolHistory history;
  std::function<Fit(const api::Placement&)> fit;
};

// The offer of a pool that nobody uses and that can supply all its nodes.
Offering emptyPoolOffering(const Pool& pool, const api::PoolHistory& history = {});

struct Candidate {
  api::Placement placement;
  Speed speed;
  HourlyRate bill;  // what it adds to the cluster's bill: with any chips it strands, and nothing if reserved
  Duration time;    // to finish, with start-up and expected preemptions
  Money cost;
  bool priced = false;
  RejectReason rejectReason = RejectReason::None;
  std::string rejected;

  Duration boot;             // of its pool's nodes, whether or not it needs new ones
  Duration delay;            // before it trains
  Duration lifetime;         // expected, on spot
  double efficiency = 1;     // the share of paid time that preemptions leave as kept training
  double availability = 1;   // the share of time that its pool has nodes to give
  double score = 0;          // orders the candidates; lower is better
  bool worthMoving = false;  // from the live attempt's placement

  bool spot() const { return placement.capacity == api::Capacity::Spot; }
};

struct Ranking {
  std::vector<Candidate> candidates;  // those that can be taken come first, best first
  std::optional<Candidate> staying;   // the live attempt's placement, which has no start-up to pay
  std::optional<Money> baseline;      // the whole job as first asked, on on-demand capacity
  std::string diagnosis;              // what holds the live attempt back, if anything
  bool settled = false;               // the live attempt is past its first hour
  double remaining = 1;               // the share of the job that is left

  std::optional<Duration> slack;  // how long the job could stand still and yet be sure of its deadline
  bool deadlineAtRisk = false;
  bool paced = false;   // the scores weigh progress against money, as the deadline demands
  std::string waitFor;  // if set, running nowhere is best, until this pool has nodes

  // Scales what a move must gain, so that one which noise could tip either way is made early or not at all.
  double inertia() const { return settled ? 1.6 : 1; }
  const Candidate* choice() const;
  const Candidate* find(const api::Placement& placement) const;
};

// Says so if the budget will not cover finishing there; else empty.
std::string budgetWarning(const api::TrainingJob& job, const Candidate& candidate);

Duration startupOf(const api::TrainingJob& job, const Assumptions& assumptions);

Ranking rank(const api::TrainingJob& job, std::span<const Offering> offerings, const Assumptions& assumptions,
             Time now);

}  // namespace trimtab::planner
