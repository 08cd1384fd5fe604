#include "core/scheduler/screen.h"

#include <algorithm>

#include "core/scheduler/packing.h"

namespace trimtab::core {
namespace {

using planner::Candidate;
using planner::RejectReason;

WantedSizes::Footprint footprintOf(const Wants::Size& size) {
  return {size.placement.chipsPerPod(), size.placement.nodes};
}

Duration lengthOf(const Wants::Size& size) { return size.length.value_or(Duration::max()); }

bool lacksOnlyRoom(const SchedulingContext& context, const Candidate& candidate) {
  const RejectReason reason = candidate.rejectReason;
  if (reason != RejectReason::Unfit)
    return reason == RejectReason::Busy || reason == RejectReason::NoSuitableNode ||
           reason == RejectReason::Stockout || reason == RejectReason::CloudUnreachable ||
           reason == RejectReason::Paused;
  // The pool's nodes may be too few or unsuited, and other nodes would cure that.
  if (candidate.relevance != planner::Relevance::Chosen) return false;
  const api::Demand demand = context.demandOf(candidate.placement);
  return context.snapshot.fit({context.job.meta.uid, candidate.placement, demand}).rejectReason ==
         RejectReason::Unfit;
}

void addSize(Wants& wants, const Candidate& candidate, std::size_t pool) {
  const api::Placement& placement = candidate.placement;
  auto size = std::ranges::find_if(wants.sizes, [&](const Wants::Size& each) {
    const api::Placement& other = each.placement;
    return std::tie(other.chips, other.nodes, other.accelerator, other.cluster) ==
           std::tie(placement.chips, placement.nodes, placement.accelerator, placement.cluster);
  });
  if (size == wants.sizes.end()) size = wants.sizes.insert(size, {placement, candidate.cautiousTime});
  if (candidate.cautiousTime)
    size->length = std::min(*candidate.cautiousTime, size->length.value_or(Duration::max()));
  size->pools.resize(std::max(size->pools.size(), pool + 1));
  size->pools[pool] = true;
}

// Only an edit, or the end of one of those jobs, lets such a job go on. Either of them steps it.
bool awaitsOwnerOrOtherJobs(const SchedulingContext& context) {
  const auto isUnmet = [&](const Dependency& each) {
    return each.state != Dependency::State::Succeeded &&
           std::ranges::count(context.job.status.succeededBefore, each.name) == 0;
  };
  return context.job.spec.suspend || std::ranges::any_of(context.seen.dependencies, isUnmet);
}

// This looks at chips and claims alone, so the answer holds for any pod.
bool hasUnclaimedChips(const PoolSnapshot& pool, const Request& request) {
  const int pods = request.placement.nodes;
  const auto isUnclaimed = [&](const NodeInfo* node) {
    return pool.queue().claimAgainst(request, *node) == nullptr;
  };
  auto nodes = static_cast<std::ptrdiff_t>(pool.nodesLeftFor(request));
  for (const auto& [name, zone] : pool.index().zones()) {
    for (const bool planned : {false, true})
      nodes += std::ssize(
          FreeNodeIndex::fullest(zone, planned, request.placement.chipsPerPod(), pods, isUnclaimed));
  }
  return nodes >= pods;
}

}  // namespace

Wants wantsOf(const SchedulingContext& context) {
  if (awaitsOwnerOrOtherJobs(context)) return {.more = false};
  if (!context.hasRanked()) return {};
  // A ranking names only some of the sets of slices that would do.
  if (context.job.spec.tpu && context.job.spec.tpu->slices > 1) return {};
  // A job that has not joined a queue, though it has somewhere to run, is held back by something else.
  const api::JobStatus& status = context.job.status;
  Wants wants{.more = status.reservation || (!status.queued && context.rank().choice() != nullptr)};
  for (const Candidate& each : context.rank().candidates) {
    if (lacksOnlyRoom(context, each)) {
      addSize(wants, each, context.snapshot.pool(each.placement.pool)->number());
    } else if (isTemporary(each.rejectReason) || each.rejectReason == RejectReason::OverBudget) {
      wants.more = true;
    }
  }
  return wants;
}

void WantedSizes::add(const Wants& wants) {
  for (const Wants::Size& size : wants.sizes) lengths_[footprintOf(size)].insert(lengthOf(size));
}

void WantedSizes::remove(const Wants& wants) {
  for (const Wants::Size& size : wants.sizes) {
    std::multiset<Duration>& lengths = lengths_.at(footprintOf(size));
    lengths.erase(lengths.find(lengthOf(size)));
    if (lengths.empty()) lengths_.erase(footprintOf(size));
  }
}

bool Screen::mayFit(Footprint footprint, Duration length) const {
  if (footprint.first * footprint.second > spareChips_) return false;
  const auto known = tooLate_.find(footprint);
  return known == tooLate_.end() || endAfter(length) < known->second;
}

bool Screen::mayFit(const Wants::Size& size) const {
  return mayFit(footprintOf(size), lengthOf(size)) && size.isIn(pool_->number());
}

bool Screen::rulesOut(const WantedSizes& sizes) const {
  return std::ranges::none_of(sizes.all(),
                              [&](const auto& each) { return mayFit(each.first, *each.second.begin()); });
}

bool Screen::fits(const Wants::Size& size, const Job& job) {
  const api::Placement placement = size.placement.partIn(pool_->pool().name);
  const api::Demand demand = job.demand(placement);
  const Request request{.jobUid = job.uid,
                        .placement = placement,
                        .demand = demand,
                        .priority = job.priority,
                        .turn = job.turn,
                        .end = endAfter(lengthOf(size)),
                        .keepsOwnNodes = false};
  if (hasUnclaimedChips(*pool_, request)) return fitIn(*pool_, request).rejectReason == RejectReason::None;
  tooLate_[footprintOf(size)] = request.end;
  return false;
}

}  // namespace trimtab::core
