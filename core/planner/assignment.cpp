#include "core/planner/assignment.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

namespace trimtab::planner {
namespace {

// The subgradient step shrinks to a hundredth over these rounds, after which the rents hardly move.
constexpr int kRounds = 150;
constexpr double kStepDecay = 0.97;

using Jobs = std::vector<std::vector<Use>>;

struct Outcome {
  std::vector<std::size_t> picks;
  std::vector<int> spare;
  double cost = 0;
};

std::size_t poolOf(const Use& use) { return static_cast<std::size_t>(use.pool); }
bool fits(const Use& use, const std::vector<int>& spare) {
  return use.pool < 0 || use.chips <= spare[poolOf(use)];
}
double withRent(const Use& use, const std::vector<double>& rents) {
  return use.cost + (use.pool < 0 ? 0 : rents[poolOf(use)] * use.chips);
}
void take(const Use& use, std::vector<int>& spare, int times) {
  if (use.pool >= 0) spare[poolOf(use)] -= times * use.chips;
}

// The best use that fits, and how much worse the next best is.
std::pair<std::size_t, double> bestUse(const std::vector<Use>& uses, const std::vector<int>& spare,
                                       const std::vector<double>& rents) {
  std::size_t best = 0;
  double minimum = std::numeric_limits<double>::max();
  double next = minimum;
  for (std::size_t index = 0; index < uses.size(); ++index) {
    if (!fits(uses[index], spare)) continue;
    const double cost = withRent(uses[index], rents);
    next = std::min(next, std::max(minimum, cost));
    if (cost < minimum) std::tie(best, minimum) = std::pair(index, cost);
  }
  return {best, next - minimum};
}

// Jobs choose in order of regret, which is how much worse their second choice is. Each may then switch to any
// room that is left, ignoring the rents.
Outcome chooseInTurn(const Jobs& jobs, const std::vector<int>& spare, const std::vector<double>& rents) {
  std::vector<std::pair<double, std::size_t>> order;
  order.reserve(jobs.size());
  for (std::size_t job = 0; job < jobs.size(); ++job)
    order.emplace_back(-bestUse(jobs[job], spare, rents).second, job);
  std::ranges::sort(order);

  Outcome outcome{std::vector<std::size_t>(jobs.size()), spare};
  for (const auto& [regret, job] : order)
    take(jobs[job][outcome.picks[job] = bestUse(jobs[job], outcome.spare, rents).first], outcome.spare, 1);
  const std::vector<double> noRents(spare.size());
  for (const auto& [regret, job] : order) {
    take(jobs[job][outcome.picks[job]], outcome.spare, -1);
    outcome.picks[job] = bestUse(jobs[job], outcome.spare, noRents).first;
    take(jobs[job][outcome.picks[job]], outcome.spare, 1);
    outcome.cost += jobs[job][outcome.picks[job]].cost;
  }
  return outcome;
}

}  // namespace

std::vector<std::size_t> assign(const Jobs& jobs, std::vector<int>& spare) {
  std::vector<double> rents(spare.size());
  Outcome best = chooseInTurn(jobs, spare, rents);
  double step = 1;
  for (int round = 0; round < kRounds; ++round, step *= kStepDecay) {
    // This is the Lagrangian bound: what the jobs would take and pay if only the rents held them back. No
    // real assignment costs less.
    std::vector<int> left = spare;
    double bound = -std::inner_product(rents.begin(), rents.end(), spare.begin(), 0.0);
    for (const std::vector<Use>& uses : jobs) {
      const Use& use = uses[bestUse(uses, spare, rents).first];
      take(use, left, 1);
      bound += withRent(use, rents);
    }
    double norm = 0;
    for (std::size_t pool = 0; pool < left.size(); ++pool)
      norm += left[pool] < 0 || rents[pool] > 0 ? std::pow(left[pool], 2) : 0;
    if (norm == 0 || best.cost - bound <= 1e-9 * best.cost) break;

    for (std::size_t pool = 0; pool < left.size(); ++pool)
      rents[pool] = std::max(0.0, rents[pool] - step * (best.cost - bound) / norm * left[pool]);
    if (Outcome outcome = chooseInTurn(jobs, spare, rents); outcome.cost < best.cost)
      best = std::move(outcome);
  }
  spare = best.spare;
  return best.picks;
}

}  // namespace trimtab::planner
