#include "core/scheduler/outlook.h"

#include <algorithm>
#include <queue>

namespace trimtab::core {
namespace {

// Other nodes must cut the wait to this share, since what has been gathered so far would be wasted.
constexpr double kClearlySooner = 0.7;

Time endOf(const NodeInfo::Load& load, Time now) {
  Time end = now;
  for (const Allocation* each : load.allocations) {
    const auto leaveBy = each->tenure.leaveBy;
    end = std::max(end, leaveBy ? (now < leaveBy ? now : kNever) : each->eta.value_or(kNever));
  }
  return end;
}

Time after(Time start, std::optional<Duration> length) {
  return start == kNever || !length ? kNever : start + *length;
}

std::optional<Clearing> awaitEnds(const PoolSnapshot& pool, const Request& request, NodeInfo node, Time now) {
  Clearing clearing{.at = now};
  while (!node.hasRoom(request)) {
    if (node.loads().empty()) return std::nullopt;
    const auto first =
        std::ranges::min_element(node.loads(), {}, [&](const auto& each) { return endOf(each.second, now); });
    clearing.at = endOf(first->second, now);
    clearing.leavers.push_back(first->second.allocations.front());
    evict(node, clearing.leavers.back()->jobUid);
  }
  if (const Allocation* ahead = pool.queue().claimAgainst(request, node)) {
    clearing.at = after(std::max(clearing.at, ahead->claim->backfillUntil), ahead->length);
    clearing.leavers.push_back(ahead);
  }
  return clearing;
}

}  // namespace

QueueOutlook serveQueue(const PoolSnapshot& pool, Time now) {
  using Chips = std::pair<Time, std::int64_t>;
  std::priority_queue<Chips, std::vector<Chips>, std::greater<>> free;
  std::int64_t total = 0;
  const auto offer = [&](Time at, std::int64_t chips) {
    if (chips <= 0) return;
    free.emplace(at, chips);
    total += chips;
  };
  offer(now, std::int64_t{pool.nodesLeftToAdd()} * pool.pool().chipsPerNode);
  for (const auto& [key, node] : pool.index().all()) {
    offer(now, node.freeChips());
    for (const auto& [uid, load] : node.loads()) offer(endOf(load, now), load.chips);
  }

  QueueOutlook outlook{.asOf = now, .firstFreeChips = {now}};
  for (const Allocation* job : pool.queue().waiting()) {
    Time& start = outlook.starts.emplace_back(now);
    if (const int chips = job->placement.heldChips(); chips > 0 && chips <= total) {
      for (std::int64_t needed = chips; needed > 0;) {
        const auto [at, count] = free.top();
        free.pop();
        if (count > needed) free.emplace(at, count - needed);
        start = at;
        needed -= count;
      }
      free.emplace(after(start, job->length), chips);
    }
    outlook.firstFreeChips.push_back(free.empty() ? kNever : free.top().first);
  }
  return outlook;
}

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
