// How long spot nodes and stockouts last. Both are heavy-tailed: most end within the hour, a few last for
// days, and the longer one has lasted the longer it is likely to go on. A Lomax distribution of shape 1.5 has
// that form. Its median is 0.29 of its mean, and that of public traces is 0.16 to 0.30. All times here are in
// seconds.
#pragma once

#include <algorithm>
#include <cmath>

namespace trimtab::planner {

struct Spell {
  double mean = 0;

  static Spell withMedian(double median) { return {median / 0.29}; }

  // Returns the probability that it lasts longer than this.
  double outlasts(double time) const { return std::pow(shareBeyond(time), 3); }
  // Returns the share of all its time that lies beyond this age. That is also the probability that a spell
  // which is met at a random moment goes on for this long.
  double shareBeyond(double time) const { return 1 / std::sqrt(1 + 2 * time / std::max(1.0, mean)); }
  // Returns how much of the given time it is expected to last.
  double meanWithin(double time) const { return mean * (1 - shareBeyond(time)); }
  // Returns what is left of one that has reached this age.
  Spell after(double age) const { return {mean + 2 * age}; }
};

// Returns how many times as often a gang is preempted as one node is. Nodes of one zone tend to be taken
// together, so this grows far more slowly than their number; bench/spells.py measures it.
inline double exposureOf(int nodes) { return std::sqrt(std::sqrt(std::max(1, nodes))); }

// Returns the share of a spot job's paid time that is left as saved training. Each life pays for a `restart`,
// and keeps only whole intervals between checkpoints. A job with no checkpoint has one interval, its whole
// `training`.
inline double spotEfficiency(Spell life, double restart, double interval, double training) {
  if (interval >= training) {
    const double end = restart + training;
    return training / std::max(training, life.meanWithin(end) / life.outlasts(end) - restart);
  }
  return interval * life.outlasts(restart + interval) / std::max(1.0, life.mean) +
         life.shareBeyond(restart + 1.5 * interval);
}

}  // namespace trimtab::planner
