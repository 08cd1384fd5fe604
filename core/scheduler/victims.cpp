#include "core/scheduler/victims.h"

#include <algorithm>
#include <ranges>

namespace trimtab::core {
namespace {

// A victim's ETA may be early by this share of the time that it still needs.
constexpr double kEtaError = 0.1;

class VictimSearch {
 public:
  VictimSearch(const SchedulingContext& context, const PoolSnapshot& pool, const Request& request,
               std::optional<Duration> absence)
      : context_(context), pool_(pool), request_(request), absence_(absence) {}

  std::optional<Clearing> clear(NodeInfo node) const {
    Clearing clearing{.order = std::numeric_limits<double>::lowest()};
    std::vector<const Allocation*> movers;
    for (const auto& [uid, load] : node.loads()) {
      if (load.allocations.size() == 1 && mayGo(*load.allocations.front()))
        movers.push_back(load.allocations.front());
    }
    const auto outranked = [&](const Allocation* each) {
      return !each->tenure.leaveBy && each->priority < request_.priority;
    };
    // A job that waits ahead, and may not displace anyone, loses nothing if this one takes only its victims'
    // chips.
    const bool outranksAll = std::ranges::all_of(movers, outranked);
    const int gathered = node.freeChips();
    const auto fits = [&] {
      if (!node.hasRoom(request_)) return false;
      const Allocation* ahead = pool_.queue().claimAgainst(request_, node);
      return ahead == nullptr || (ahead->isQueued() && outranksAll &&
                                  node.freeChips() - gathered >= request_.placement.chipsPerPod());
    };
    for (const Allocation* each : movers) node.remove(*each);
    if (!fits()) return std::nullopt;

    std::ranges::stable_sort(movers, std::greater<>(), [&](const Allocation* each) {
      return std::tuple(!each->tenure.leaveBy, each->priority, each->tenure.restartCost, -slackOf(*each));
    });
    for (const Allocation* each : movers) {
      node.add(*each);
      if (fits()) continue;
      node.remove(*each);
      clearing.leavers.push_back(each);
      // Within one priority, a victim that the wait would leave short of time is the last resort.
      const bool hurried = slackOf(*each) < 2 * inSeconds(absence_.value_or(1h));
      if (!each->tenure.leaveBy)
        clearing.order = std::max(clearing.order, each->priority + (hurried ? 0.5 : 0));
    }
    return clearing;
  }

 private:
  // Returns the seconds for which the job could stand still and yet meet its deadline. One that will miss it
  // anyway has nothing to lose.
  double slackOf(const Allocation& attempt) const {
    constexpr double kAmple = 1e9;
    const Time deadline = attempt.tenure.deadline;
    if (deadline == kNever || deadline <= context_.now) return kAmple;
    if (!attempt.eta) return 0;
    return inSeconds(deadline - *attempt.eta) - kEtaError * inSeconds(*attempt.eta - context_.now);
  }

  bool hasDisplacedThisJob(const Allocation& other) const {
    return std::ranges::count(context_.job.status.attempts, other.jobUid, &api::Attempt::displacedBy) > 0;
  }

  bool mayGo(const Allocation& other) const {
    if (!other.isAttempt() || other.jobUid == request_.jobUid) return false;
    // What a victim frees may be taken from its preemptor only by a higher priority.
    if (const Allocation* rival = pool_.queue().displacerOf(other);
        rival != nullptr && rival->priority >= request_.priority)
      return false;
    if (other.tenure.leaveBy) return context_.now < other.tenure.leaveBy;
    if (!other.tenure.preemptible || other.priority > request_.priority) return false;
    if (other.priority < request_.priority) return true;
    return absence_ && context_.now >= other.tenure.protectedUntil && !hasDisplacedThisJob(other) &&
           canSpareTheTime(other);
  }

  // Only an earlier deadline displaces a later one, so that no ring of jobs can displace each other in turn.
  bool canSpareTheTime(const Allocation& other) const {
    const Time deadline = other.tenure.deadline;
    if (deadline == kNever || deadline <= context_.now) return true;
    if (deadline <= context_.job.deadline() || slackOf(other) <= inSeconds(*absence_)) return false;
    // It comes back behind every job whose turn is sooner than its own.
    Request returning = requestOf(other);
    returning.turn = context_.now + fromSeconds(slackOf(other));
    return pool_.firstFreeChip(pool_.queue().countAhead(returning), context_.now) < returning.turn;
  }

  const SchedulingContext& context_;
  const PoolSnapshot& pool_;
  const Request& request_;
  std::optional<Duration>
      absence_;  // A victim of the same priority must be able to stand still for this long.
};

}  // namespace

std::optional<Room> chooseVictims(const SchedulingContext& context, const planner::Candidate& candidate,
                                  bool forDeadline) {
  // A victim may have to wait for this job's end, and then start again.
  std::optional<Duration> absence;
  if (forDeadline) absence = candidate.time + 2 * planner::startupOf(context.job, context.tuning.assumptions);
  const api::Demand demand = context.demandOf(candidate.placement);
  Room whole;
  for (const std::string& name : candidate.placement.pools()) {
    const PoolSnapshot& pool = *context.snapshot.pool(name);
    const api::Placement part = candidate.placement.partIn(name);
    const Request request = context.requestFor(part, demand, std::nullopt);
    const VictimSearch search(context, pool, request, absence);
    const auto room = findRoom(pool, request, [&](const NodeInfo& node) { return search.clear(node); });
    if (!room) return std::nullopt;
    std::ranges::copy(room->nodeNames, std::back_inserter(whole.nodeNames));
    std::ranges::copy(room->leavers, std::back_inserter(whole.leavers));
    whole.loss += room->loss;
  }
  return whole.leavers.empty() ? std::nullopt : std::optional(std::move(whole));
}

}  // namespace trimtab::core
