#include "core/planner/assignment.h"

#include <algorithm>
#include <random>

#include <gtest/gtest.h>

namespace trimtab::planner {
namespace {

using Jobs = std::vector<std::vector<Use>>;

double exactOptimum(const Jobs& jobs, std::size_t from, const std::vector<int>& spare) {
  if (from == jobs.size()) return 0;
  double best = 1e18;
  for (const Use& use : jobs[from]) {
    std::vector<int> left = spare;
    if (use.pool >= 0) left[static_cast<std::size_t>(use.pool)] -= use.chips;
    if (std::ranges::min(left) >= 0) best = std::min(best, use.cost + exactOptimum(jobs, from + 1, left));
  }
  return best;
}

TEST(Assignment, NeverOverbooksAndIsNearTheOptimum) {
  double total = 0;
  double optimal = 0;
  for (unsigned seed = 1; seed <= 40; ++seed) {
    std::mt19937 random(seed);
    Jobs jobs;
    for (int job = 0; job < 8; ++job) {
      const int chips = 1 << (random() % 4);
      const auto cost = [&](unsigned minimum) {
        return chips * static_cast<double>(minimum + random() % 40);
      };
      jobs.push_back({{0, chips, cost(20)}, {1, chips, cost(30)}, {-1, 0, cost(70)}});
    }
    std::vector<int> spare{8, 12};
    optimal += exactOptimum(jobs, 0, spare);
    std::vector<int> left = spare;
    const auto picks = assign(jobs, spare);
    for (std::size_t job = 0; job < jobs.size(); ++job) {
      const Use& use = jobs[job][picks[job]];
      total += use.cost;
      if (use.pool >= 0) left[static_cast<std::size_t>(use.pool)] -= use.chips;
    }
    EXPECT_GE(std::ranges::min(left), 0) << seed;
  }
  EXPECT_LT(total, optimal * 1.01);
}

}  // namespace
}  // namespace trimtab::planner
