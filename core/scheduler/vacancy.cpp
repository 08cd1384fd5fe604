#include "core/scheduler/vacancy.h"

#include <algorithm>

namespace trimtab::core {
namespace {

// The reservations that the node's jobs would make, apart from those that already have their next node.
std::vector<Allocation> movesOff(const PoolSnapshot& pool, const NodeInfo& source) {
  std::vector<Allocation> moves;
  for (const auto& [uid, load] : source.loads()) {
    if (!pool.grantedTo(uid).empty()) continue;
    const Allocation& attempt = *load.allocations.front();
    moves.push_back(
        {.jobUid = uid, .placement = attempt.placement, .demand = attempt.demand, .vacates = source.key()});
  }
  return moves;
}

}  // namespace

std::optional<Vacancy> vacancyOf(PoolSnapshot& pool, const std::string& node) {
  const NodeInfo* source = pool.index().find(node);
  if (source == nullptr || 2 * source->freeChips() < pool.pool().chipsPerNode || source->isAnchored())
    return std::nullopt;

  std::optional<Vacancy> vacancy = Vacancy{.lastFinish = source->lastFinish(), .hostsUntil = kNever};
  std::vector<PoolSnapshot::Undo> tried;
  for (const SharedAllocation& move : share(movesOff(pool, *source))) {
    tried.push_back(pool.add(move));
    const auto granted = pool.grantedTo(move->jobUid);
    if (granted.empty()) {
      vacancy.reset();
      break;
    }
    const NodeInfo& host = *pool.index().find(granted.front());
    if (!host.view().foreignPods && !host.view().keep)
      vacancy->hostsUntil = std::min(vacancy->hostsUntil, host.lastFinish());
    vacancy->chipsToMove += move->placement.chipsPerPod();
  }
  for (; !tried.empty(); tried.pop_back()) pool.undo(std::move(tried.back()));
  return vacancy;
}

}  // namespace trimtab::core
