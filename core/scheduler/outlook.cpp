#include "core/scheduler/outlook.h"

#include <algorithm>

namespace trimtab::core {
namespace {

// Other nodes must cut the wait to this share, since what has been gathered so far would be wasted.
constexpr double kClearlySooner = 0.7;

std::optional<Clearing> awaitEnds(const PoolSnapshot& pool, const Request& request, NodeInfo node, Time now) {
  Clearing clearing{.at = now};
  while (!node.hasRoom(request)) {
    if (node.loads().empty()) return std::nullopt;
    const auto first =
        std::ranges::min_element(node.loads(), {}, [&](const auto& each) { return each.second.end(now); });
    clearing.at = first->second.end(now);
    clearing.leavers.push_back(first->second.allocations.front());
    evict(node, clearing.leavers.back()->jobUid);
  }
  if (const Allocation* ahead = pool.queue().claimAgainst(request, node)) {
    clearing.at = ahead->endAfter(std::max(clearing.at, ahead->claim->backfillUntil));
    clearing.leavers.push_back(ahead);
  }
  return clearing;
}

}  // namespace

std::optional<Room> earliestRoom(const PoolSnapshot& pool, const Request& request,
                                 const std::vector<std::string>& nominated, Time now) {
  return findRoom(pool, request, [&](const NodeInfo& node) {
    auto clearing = awaitEnds(pool, request, node, now);
    if (!clearing) return clearing;
    // Among nodes whose jobs have no known end, the one with the fewest is likely to empty first.
    constexpr double kUnknownWait = 1e12;
    const double wait = clearing->at == kNever ? kUnknownWait * static_cast<double>(clearing->leavers.size())
                                               : inSeconds(clearing->at - now);
    clearing->order = std::ranges::count(nominated, node.key()) > 0 ? wait * kClearlySooner - 1 : wait;
    return clearing;
  });
}

}  // namespace trimtab::core
