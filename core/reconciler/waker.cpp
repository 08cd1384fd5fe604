#include "core/reconciler/waker.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "core/scheduler/landing.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

// This many jobs are stepped at once beyond those that would fill the room, so that they can share it out.
constexpr std::size_t kRivals = 8;
// The search for them ends after this many jobs, or each start would cost a walk along the whole queue.
constexpr std::size_t kSearchedForRivals = 256;
// Every change to a pool refreshes this many jobs at the front of its queue.
constexpr std::size_t kRefreshed = 16;
// Each time that N jobs have come or gone, where N is a power of two, this many times N are refreshed.
constexpr std::size_t kJobsPerTurnover = 8;
// The few changes of one start are over within this time, so together they cause only one later step.
constexpr Duration kSettle = 1s;

bool mayDisplaceIn(const PoolSnapshot& pool, const JobEntry& entry) {
  return pool.lowestPriority() < -entry.precedence.lowness &&
         std::ranges::any_of(
             entry.wants->sizes, [&](const Wants::Size& each) { return each.isIn(pool.number()); });
}

}  // namespace

void Waker::poolSetChanged(Time now) {
  turnoverSeen_.clear();
  toFollowUp_.clear();
  for (const auto& [precedence, entry] : jobs().waiting()) jobs().setWants(*entry, std::nullopt);
  if (jobs().active().size() > tuning_.shortQueue) {
    reviewFrom_ = 0;
    return;
  }
  reviewFrom_.reset();
  for (JobEntry* entry : jobs().active()) jobs().queue().add(*entry, now);
}

std::vector<JobEntry*> Waker::takeToReview() {
  // No urgent step has to wait for more than this many placements to be priced.
  constexpr std::size_t kPlacementsPerTick = 2000;
  std::vector<JobEntry*> taken;
  if (!reviewFrom_) return taken;
  const JobIndex::Group& active = jobs().active();
  auto next = active.lower_bound(*reviewFrom_);
  while (next != active.end() && taken.size() * snapshot_.pools().size() < kPlacementsPerTick)
    taken.push_back(*next++);
  reviewFrom_ = next != active.end() ? std::optional((*next)->serial) : std::nullopt;
  return taken;
}

void Waker::roomChanged(const std::vector<const PoolSnapshot*>& pools, bool allowances, Time now) {
  wakeArriving();
  if (jobs().waiting().size() <= tuning_.shortQueue) {
    for (const auto& [precedence, entry] : jobs().waiting()) jobs().queue().add(*entry);
    return;
  }
  wakeThoseThatFit(pools, true, now);
  wakeUnscreened(pools, allowances, now);
  for (const PoolSnapshot* pool : pools) refreshQueue(*pool, now);
}

void Waker::nodesAltered(const std::set<NodeKey>& nodes) {
  if (nodes.empty()) return;
  for (JobEntry* entry : jobs().active()) {
    const api::Attempt* live = entry->job().status.live();
    const auto isAltered = [&](const std::string& node) {
      return nodes.contains({live->placement.cluster, node});
    };
    if (live != nullptr && std::ranges::any_of(live->nodeNames, isAltered)) jobs().queue().add(*entry);
  }
}

void Waker::followUp(Time now) {
  if (now < followUpAt_) return;
  followUpAt_ = kNever;
  wakeThoseThatFit(std::exchange(toFollowUp_, {}), false, now);
}

void Waker::wakeArriving() {
  for (JobEntry* entry : jobs().arriving()) {
    const api::JobStatus& status = entry->job().status;
    const PoolSnapshot* pool =
        status.live() != nullptr ? snapshot_.pool(status.live()->placement.pool) : nullptr;
    if (seeksNodes(status) || (pool != nullptr && hasGatedLanding(pool->pool()))) jobs().queue().add(*entry);
  }
}

void Waker::wakeThoseThatFit(const std::vector<const PoolSnapshot*>& pools, bool atOnce, Time now) {
  std::vector<Screen> screens;
  std::int64_t spareChips = 0;
  for (const PoolSnapshot* pool : pools) {
    if (const Screen screen(*pool, now); screen.spareChips() > 0)
      spareChips += screens.emplace_back(screen).spareChips();
  }
  if (screens.empty()) return;

  std::size_t woken = 0;
  std::size_t rivals = 0;
  std::size_t searched = 0;
  std::size_t walked = 0;
  for (const auto& [precedence, entry] : jobs().waiting()) {
    constexpr std::size_t kJobsPerLookAhead = 32;
    const auto isSpent = [&](const Screen& each) { return each.rulesOut(jobs().wantedSizes()); };
    if (++walked % kJobsPerLookAhead == 0 && std::ranges::all_of(screens, isSpent)) return;
    const int chips = chipsThatFit(screens, *entry);
    if (chips > 0) jobs().queue().add(*entry, atOnce ? WorkQueue::kAtOnce : slotOf(woken++, now));
    spareChips -= chips;
    if (!atOnce || spareChips > 0) continue;
    if (chips > 0) ++rivals;
    if (rivals <= kRivals && ++searched <= kSearchedForRivals) continue;

    followUpAt_ = std::min(followUpAt_, now + kSettle);
    for (const Screen& each : screens) {
      if (std::ranges::count(toFollowUp_, &each.pool()) == 0) toFollowUp_.push_back(&each.pool());
    }
    return;
  }
}

// Returns zero if no size of the job fits.
int Waker::chipsThatFit(std::vector<Screen>& screens, const JobEntry& entry) const {
  if (!entry.wants) return 0;
  const api::TrainingJob& job = entry.job();
  const auto demand = [&](const api::Placement& placement) {
    return demandOf(job, placement.accelerator, cluster_.in(placement.cluster).listers.volumesOf(job));
  };
  const Precedence& order = entry.precedence;
  for (const Wants::Size& size : entry.wants->sizes) {
    for (Screen& screen : screens) {
      if (screen.mayFit(size) &&
          screen.fits(size, {job.meta.uid, static_cast<int>(-order.lowness), order.turn, demand}))
        return size.placement.heldChips();
    }
  }
  return 0;
}

// Only a step can tell whether a job has been given quota, or can displace another.
void Waker::wakeUnscreened(const std::vector<const PoolSnapshot*>& pools, bool all, Time now) {
  std::size_t woken = 0;
  const auto wake = [&](JobEntry& entry) {
    jobs().queue().add(entry, woken < kRivals ? WorkQueue::kAtOnce : slotOf(woken, now));
    ++woken;
  };
  for (JobEntry* entry : jobs().takeUnscreened()) wake(*entry);

  woken = 0;
  int lowestPriority = std::numeric_limits<int>::max();
  for (const PoolSnapshot* pool : pools) lowestPriority = std::min(lowestPriority, pool->lowestPriority());
  for (const auto& [precedence, entry] : jobs().waiting()) {
    if (-precedence.lowness <= lowestPriority || !tuning_.preemption) break;
    const auto mayDisplace = [&](const PoolSnapshot* pool) { return mayDisplaceIn(*pool, *entry); };
    if (entry->wants && std::ranges::any_of(pools, mayDisplace)) wake(*entry);
  }

  if (!all) return;
  woken = kRivals;
  for (const auto& [precedence, entry] : jobs().waiting()) wake(*entry);
}

// A refreshed job may change queues, which refreshes two more. So all pools share one line of slots.
void Waker::refreshQueue(const PoolSnapshot& pool, Time now) {
  Turnover& seen = turnoverSeen_[&pool];
  // Jobs that only swap queues leave the places far back much as they were, so they do not count.
  const std::size_t more = std::min(pool.turnover() - seen.ofPool, jobs().turnover() - seen.ofAll);
  // This is the greatest power of two of which the count has passed a multiple.
  const std::size_t reach = std::bit_floor(seen.counted ^ (seen.counted + more));
  seen = {pool.turnover(), jobs().turnover(), seen.counted + more};
  for (const Allocation* each :
       pool.queue().waiting() | std::views::take(std::max(kRefreshed, kJobsPerTurnover * reach))) {
    JobEntry* entry = jobs().find(each->jobUid);
    const Time slot = std::max(nextRefreshAt_, now + kSettle);
    if (entry == nullptr || entry->dueAt <= slot) continue;
    jobs().queue().add(*entry, slot);
    nextRefreshAt_ = slot + timePerStep();
  }
}

Time Waker::slotOf(std::size_t place, Time now) const {
  return now + kSettle + timePerStep() * static_cast<int>(place - place % kRivals);
}

// Later steps are spaced out, so that they take about a twentieth of a thread, and never keep an urgent one
// waiting for long. A step costs more as there are more pools to rank.
Duration Waker::timePerStep() const {
  constexpr std::size_t kPoolsPerMillisecond = 5;
  return Duration(1 + snapshot_.pools().size() / kPoolsPerMillisecond);
}

}  // namespace trimtab::core
