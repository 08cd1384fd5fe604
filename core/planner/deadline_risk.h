// The probability that a job misses its deadline. No nodes are certain until they are held, so a job misses
// if none of the pools that are fast enough delivers while there is still time.
#pragma once

#include "core/planner/ranking.h"

namespace trimtab::planner {

// Times are in seconds. The ranking must outlive it.
class DeadlineRisk {
 public:
  // `queueWait` is when a full pool should have room. Without it, full pools are not counted on.
  DeadlineRisk(const Ranking& ranking, double startup, std::optional<double> queueWait = {});

  // A job with no checkpoint starts again from the beginning whenever it loses its nodes.
  void loseAllWithTheNodes() { keepsWork_ = false; }

  // The job holds no nodes.
  double withoutNodes(double left) const;
  // The job trains on this placement after `delay`, and needs a further `exit` to leave it.
  double on(const Candidate& candidate, double left, double delay, double exit) const;

 private:
  struct Source {
    const Candidate* candidate;
    double delay;
    double doubt;  // This is the probability that it has no nodes now.
    Spell stockout;
    bool samePool = false;  // It is another size in the pool of the source before it.
  };

  double noPoolDelivers(double left, double luck) const;

  double work_;
  bool keepsWork_ = true;
  std::vector<Source> sources_;
};

// Returns the probability that the job finishes in the time that is `left`.
double deadlineProbability(const Ranking& ranking, const api::TrainingJob& job,
                           const Assumptions& assumptions, Duration left, std::optional<Duration> queueWait);

}  // namespace trimtab::planner
