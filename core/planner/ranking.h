// Ranks every placement of one job by what it would cost to finish there, within the job's goal.
#pragma once

#include <functional>
#include <span>

#include "core/planner/distance.h"
#include "core/planner/forecast.h"
#include "core/planner/pool.h"
#include "core/planner/reject_reason.h"
#include "core/planner/spells.h"

namespace trimtab::planner {

// The first three hold only until the real values have been learned.
struct Assumptions {
  Duration boot = 4min;           // The time from asking for a node until it is usable.
  Duration startup = 400s;        // From a pod's start to its first step. This is MLPerf's median for GPT-3.
  Duration spotLifetime = 12h;    // The mean time between preemptions of a job on one node.
  Duration profile = 5min;        // One measurement averages over this much training.
  double margin = 0.1;            // A change must save this share of the remaining cost.
  Duration unneededTime = 10min;  // An autoscaler removes a node that has been empty for this long.
  Egress egress;
};

// What a pool would have to do to take a gang now.
struct Fit {
  int newNodes = 0;
  bool shared = false;  // Its nodes are paid for whether or not this job uses them.
  RejectReason rejectReason = RejectReason::None;
  std::string why;
  Duration backlog{};       // The jobs that wait ahead of this one would keep the pool full for this long.
  bool lacksNodes = false;  // Some of its nodes do not exist, though they may have been asked for.
  Time nodesEnd = kNever;   // The cloud ends the first of those that do exist at this time.
};

struct Offering {
  const Pool* pool = nullptr;
  api::PoolHistory history;
  // The second argument is the longest that the job should hold the chips, if that is known.
  std::function<Fit(const api::Placement&, std::optional<Duration>)> fit;
  bool fromCatalog = false;  // The pool does not exist yet, so there can be one like it for every slice.
};

// Returns the offering of a pool that nobody uses, and that can supply all of its nodes.
Offering emptyPoolOffering(const Pool& pool, const api::PoolHistory& history = {});

// How near a pool is to the kind that a job asks for. A Named one is in spec.pools, but is not of that kind.
enum class Relevance { Chosen, Named, SameFamily, OtherFamily };

struct Candidate {
  api::Placement placement;
  Speed speed;
  // What it adds to the cluster's bill. That includes chips that it strands, and is zero if they are
  // reserved. It also includes `egressRate`.
  HourlyRate bill;
  Duration time;  // The time to finish, with start-up and expected preemptions.
  Money cost;
  bool priced = false;
  RejectReason rejectReason = RejectReason::None;
  std::string rejected;

  Duration boot;             // How long its pool's nodes take to boot, even if it needs no new ones.
  Duration delay;            // The time before it trains.
  Spell lifetime;            // The time until a preemption, on spot.
  double efficiency = 1;     // The share of paid time that is left as saved training after preemptions.
  double availability = 1;   // The share of time in which its pool has nodes to give.
  double score = 0;          // It orders the candidates, and lower is better.
  bool worthMoving = false;  // Going here pays better than staying where the job is, or than waiting on.
  Relevance relevance = Relevance::Chosen;
  Duration backlog{};  // See Fit.
  std::optional<Duration>
      cautiousTime;  // The time to finish if it is slower than expected, without preemptions.
  Duration wait{};   // This much of `delay` and `time` passes in the cloud's queue, at no cost.
  Money idleTail;    // Its new nodes cost this much after the job has left them, and the job is not charged.
  bool outlivesNodes = false;  // The cloud may end its nodes before it has finished.
  double shareElsewhere = 0;   // This share of the remaining work comes after its reservation's end.
  bool elastic = false;        // Its pool adds nodes.
  Money transfer;              // One save or restore costs this much in egress.
  HourlyRate egressRate;       // This is for its periodic saves, and its restores after preemptions.
  Money egress;  // This much of `cost` is egress. The cloud bills it, and Trimtab does not meter it.

  // Whether it pays for chips that it does not use.
  bool strands() const { return bill - egressRate > placement.hourly; }
  bool spot() const { return placement.capacity == api::Capacity::Spot; }
  // Whether a deadline can rely on its nodes to come and to stay.
  bool steady() const { return !spot() && wait == 0s && !outlivesNodes; }
  // Returns its time and its cost if it ran at another pace.
  Duration timeAt(double pace) const {
    return delay + fromSeconds(inSeconds(time - delay) * speed.pace / pace);
  }
  Money costAt(double pace) const { return cost + bill * (timeAt(pace) - time); }
  // What the job will be charged.
  Money charge() const { return placement.hourly * (time - wait); }
};

struct Ranking {
  // Those that can be taken come first, and the best is first of all.
  std::vector<Candidate> candidates;
  // This is the live attempt's placement, which has no start-up to pay.
  std::optional<Candidate> staying;
  std::optional<Money> baseline;  // The cost of the whole job as first asked, on on-demand capacity.
  Shape asked;                    // This is the shape that work.expectedRuntime refers to.
  std::string diagnosis;          // What holds the live attempt back, if anything does.
  double remaining = 1;           // The share of the job that is left.

  // The job could stand still this long and yet be sure of its deadline.
  std::optional<Duration> slack;
  bool deadlineAtRisk = false;
  bool paced = false;   // The scores weigh progress against money, as the deadline demands.
  std::string waitFor;  // If this is set, the job does best to run nowhere until this pool has nodes.

  const Candidate* choice() const;
  const Candidate* find(const api::Placement& placement) const;
};

// Returns a warning if the budget will not cover finishing there, and otherwise an empty string.
std::string budgetWarning(const api::TrainingJob& job, const Candidate& candidate);

// How long an empty node of the pool is billed before it is removed.
Duration idleTimeOf(const Pool& pool, const Assumptions& assumptions);

Duration startupOf(const api::TrainingJob& job, const Assumptions& assumptions);

Ranking rank(const api::TrainingJob& job, std::span<const Offering> offerings, const Assumptions& assumptions,
             Time now);

}  // namespace trimtab::planner
