#include "core/scheduler/schedule.h"

#include <algorithm>

#include "core/planner/assignment.h"

namespace trimtab::core {
namespace {

// This is more than any placement costs, so a job waits only if there is no room for it. It is counted per
// chip, so that no size of job is favoured.
constexpr double kWaitingUsdPerChip = 1e6;

struct Contender {
  const PendingJob* job;
  Preferences preferences;
};

// `share` is the share of the contenders whose turn comes no sooner than this one's.
double costOfWaiting(const Preferences& preferences, double share) {
  const std::vector<Option>& options = preferences.options;
  return options.back().cost.usd() + kWaitingUsdPerChip * options.front().placement.chips * (1 + share);
}

// Returns the index of each contender's option, or the number of its options if it gets none.
std::vector<std::size_t> allot(const std::vector<Contender>& contenders, const Snapshot& snapshot) {
  std::vector<int> spare;
  std::map<std::string, int> numberOf;
  for (const auto& [name, pool] : snapshot.pools()) {
    numberOf[name] = static_cast<int>(spare.size());
    spare.push_back(pool.spareChips());
  }

  std::vector<std::vector<planner::Use>> uses;
  for (const auto& [job, preferences] : contenders) {
    std::vector<planner::Use> own;
    own.reserve(preferences.options.size() + 1);
    for (const auto& [placement, cost] : preferences.options)
      own.push_back({numberOf.at(placement.pool), placement.chips / placement.slices(), cost.usd()});
    own.push_back({.cost = preferences.costOfStaying
                               ? preferences.costOfStaying->usd()
                               : costOfWaiting(preferences, 1 - static_cast<double>(uses.size()) /
                                                                    static_cast<double>(contenders.size()))});
    uses.push_back(std::move(own));
  }
  return planner::assign(uses, spare);
}

void settle(const std::vector<Contender>& contenders, const Snapshot& snapshot) {
  const auto picks = allot(contenders, snapshot);
  // Those that were given nothing go last, and take whatever turns out to be left.
  for (const bool allotted : {true, false}) {
    for (std::size_t index = 0; index < contenders.size(); ++index) {
      const auto& [job, preferences] = contenders[index];
      if (allotted != (picks[index] < preferences.options.size())) continue;
      job->accept(
          job->decide(allotted ? std::optional(preferences.options[picks[index]].placement) : std::nullopt));
    }
  }
}

}  // namespace

void schedule(const std::vector<PendingJob>& jobs, const Snapshot& snapshot) {
  std::map<int, std::vector<Contender>, std::greater<>> byPriority;
  for (const PendingJob& job : jobs) {
    JobDecision decision = job.decide(std::nullopt);
    if (decision.preferences.options.empty() || jobs.size() == 1) {
      job.accept(std::move(decision));
    } else {
      byPriority[job.priority].push_back({&job, std::move(decision.preferences)});
    }
  }
  for (auto& [priority, contenders] : byPriority) {
    std::ranges::stable_sort(contenders, {}, [](const Contender& each) { return each.preferences.turn; });
    settle(contenders, snapshot);
  }
}

}  // namespace trimtab::core
