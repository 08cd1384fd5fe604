#include "lifecycle/turns.h"

#include <map>

#include "planner/assignment.h"

namespace trimtab::lifecycle {
namespace {

struct Bidder {
  const Player* player;
  JobDecision decision;
};

// Waiting is worse than any placement. It weighs by chips, so that no size is favoured, by urgency, and a
// little by age.
double costOfWaiting(const JobDecision& decision, std::size_t place) {
  const std::vector<Bid>& bids = decision.bids;
  constexpr double kUsdAChip = 1e6;
  return bids.back().cost.usd() + kUsdAChip * bids.front().placement.chips *
                                      (1 + decision.urgency + 0.1 / static_cast<double>(place + 1));
}

std::vector<std::size_t> allot(const std::vector<Bidder>& bidders, std::span<const PoolSight> pools) {
  std::vector<int> spare;
  std::map<std::string, int> numberOf;
  for (const PoolSight& sight : pools) {
    numberOf[sight.book->pool().name] = static_cast<int>(spare.size());
    spare.push_back(sight.book->spareChips());
  }
  std::vector<std::vector<planner::Use>> uses;
  for (const Bidder& bidder : bidders) {
    const JobDecision& decision = bidder.decision;
    std::vector<planner::Use> own;
    own.reserve(decision.bids.size() + 1);
    for (const Bid& bid : decision.bids)
      own.push_back(
          {numberOf.at(bid.placement.pool), bid.placement.chips / bid.placement.slices(), bid.cost.usd()});
    own.push_back({.cost = decision.costOfStaying ? decision.costOfStaying->usd()
                                                  : costOfWaiting(decision, uses.size())});
    uses.push_back(std::move(own));
  }
  return planner::assign(uses, spare);
}

void settle(const std::vector<Bidder>& bidders, std::span<const PoolSight> pools) {
  const auto picks = allot(bidders, pools);
  // Those given nothing go last, and take whatever turns out to be left.
  for (const bool allotted : {true, false}) {
    for (std::size_t index = 0; index < bidders.size(); ++index) {
      const auto& [player, decision] = bidders[index];
      if (allotted != (picks[index] < decision.bids.size())) continue;
      player->accept(
          player->decide(allotted ? std::optional(decision.bids[picks[index]].placement) : std::nullopt));
    }
  }
}

}  // namespace

void takeTurns(const std::vector<Player>& players, std::span<const PoolSight> pools) {
  std::map<int, std::vector<Bidder>, std::greater<>> byPriority;
  for (const Player& player : players) {
    JobDecision decision = player.decide(std::nullopt);
    if (decision.bids.empty() || players.size() == 1) {
      player.accept(std::move(decision));
    } else {
      byPriority[player.priority].push_back({&player, std::move(decision)});
    }
  }
  for (const auto& [priority, bidders] : byPriority) settle(bidders, pools);
}

}  // namespace trimtab::lifecycle
