#include "core/scheduler/queue_outlook.h"

#include <algorithm>
#include <queue>
#include <ranges>

#include "core/scheduler/pool_snapshot.h"

namespace trimtab::core {
namespace {

constexpr std::size_t kExactDepth = 128;
// Behind the front, a result lasts for one change per this many jobs ahead, and for one second per job.
constexpr std::size_t kJobsPerChange = 8;

int nodesWithinReach(const PoolSnapshot& pool) {
  return static_cast<int>(pool.index().all().size()) + pool.nodesLeftToAdd();
}

// The queue may have grown since it was served.
Time nearest(const std::vector<Time>& times, std::size_t index, Time now) {
  return times.empty() ? now : std::max(now, times[std::min(index, times.size() - 1)]);
}

}  // namespace

Time QueueOutlook::firstFreeChip(const PoolSnapshot& pool, std::size_t ahead, Time now) {
  return ahead == 0 ? now : nearest(reaching(pool, ahead, now).firstFreeChips, ahead, now);
}

Time QueueOutlook::earliestStart(const PoolSnapshot& pool, const Request& request, Time now) {
  const std::size_t ahead = pool.queue().countAhead(request);
  const Queue::Entries& waiting = pool.queue().waiting();
  const bool isInQueue = ahead > 0 && ahead < waiting.size() && waiting[ahead]->jobUid == request.jobUid &&
                         waiting[ahead]->placement.sameAs(request.placement);
  return isInQueue ? nearest(reaching(pool, ahead, now).starts, ahead, now) : firstFreeChip(pool, ahead, now);
}

const QueueOutlook::Served& QueueOutlook::reaching(const PoolSnapshot& pool, std::size_t ahead, Time now) {
  if (ahead < kExactDepth) {
    if (front_.depth == 0 || front_.changes != changes_ || front_.asOf != now)
      front_ = serve(pool, kExactDepth, now);
    return front_;
  }
  const bool holds = ahead < back_.depth && (changes_ - back_.changes) * kJobsPerChange <= ahead &&
                     now - back_.asOf <= std::chrono::seconds(ahead) && back_.nodes == nodesWithinReach(pool);
  if (!holds) back_ = serve(pool, 2 * ahead, now);
  return back_;
}

QueueOutlook::Served QueueOutlook::serve(const PoolSnapshot& pool, std::size_t depth, Time now) const {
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
    for (const auto& [uid, load] : node.loads()) offer(load.end(now), load.chips);
  }

  Served served{.asOf = now,
                .changes = changes_,
                .nodes = nodesWithinReach(pool),
                .depth = depth,
                .firstFreeChips = {now}};
  for (const Allocation* job : pool.queue().waiting() | std::views::take(depth)) {
    Time& start = served.starts.emplace_back(now);
    if (const int chips = job->placement.heldChips(); chips > 0 && chips <= total) {
      for (std::int64_t needed = chips; needed > 0;) {
        const auto [at, count] = free.top();
        free.pop();
        if (count > needed) free.emplace(at, count - needed);
        start = at;
        needed -= count;
      }
      free.emplace(job->endAfter(start), chips);
    }
    served.firstFreeChips.push_back(free.empty() ? kNever : free.top().first);
  }
  return served;
}

}  // namespace trimtab::core
