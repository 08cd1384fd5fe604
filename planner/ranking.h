// Ranks every placement of one job by what it would cost to finish there.
#pragma once

#include <functional>
#include <span>

#include "planner/forecast.h"
#include "planner/pool.h"

namespace trimtab::planner {

struct Assumptions {
  Duration boot = 4min;         // from asking for a node to its being usable
  Duration startup = 400s;      // from a pod's start to its first step: MLPerf's median for GPT-3
  Duration spotLifetime = 12h;  // between preemptions of one job
  double margin = 0.1;          // the share of the remaining cost that a change must save
};

// What stands in a placement's way, from the easiest to overcome to the hardest.
enum class Obstacle { None, NotWorthIt, Unavailable, PodRefused, NoPrice, Unfit };

// What a pool would have to do to take a gang now.
struct Room {
  int newNodes = 0;
  bool shared = false;  // its nodes are paid for whether or not this job uses them
  Obstacle obstacle = Obstacle::None;
  std::string why;
};

struct Offer {
  const Pool* pool = nullptr;
  std::function<Room(const api::Placement&)> roomFor;
};

// The offer of a pool that nobody uses and that can supply all its nodes.
Offer emptyPoolOffer(const Pool& pool);

struct Candidate {
  api::Placement placement;
  Speed speed;
  HourlyRate bill;  // the placement's price, plus that of chips it leaves stranded on its nodes
  Duration time;    // to finish, with start-up and expected preemptions
  Money cost;
  bool priced = false;
  Obstacle obstacle = Obstacle::None;
  std::string rejected;
};

struct Ranking {
  std::vector<Candidate> candidates;  // those that can be taken come first, cheapest first
  std::optional<Candidate> staying;   // the live attempt's placement, which has no start-up to pay
  std::optional<Money> baseline;      // the whole job as first asked, on on-demand capacity

  const Candidate* choice() const;
  const Candidate* find(const api::Placement& placement) const;
};

Ranking rank(const api::TrainingJob& job, std::span<const Offer> offers, const Assumptions& assumptions);

}  // namespace trimtab::planner
