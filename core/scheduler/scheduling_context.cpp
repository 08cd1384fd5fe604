#include "core/scheduler/scheduling_context.h"

#include <algorithm>
#include <functional>
#include <utility>

#include <fmt/core.h>

#include "base/text.h"
#include "core/scheduler/admission.h"
#include "core/scheduler/waiting.h"
#include "core/state/job_state.h"

namespace trimtab::core {

using planner::Candidate;

constexpr const char* kNoPools = "there is no AcceleratorPool; create one for each node pool";

const planner::Ranking& SchedulingContext::rank() const {
  if (!std::exchange(ranked_, true)) rankings_.push_back(rank(job));
  return rankings_.back();
}

planner::Ranking SchedulingContext::rank(const api::TrainingJob& variant) const {
  return rank(variant, false);
}

planner::Ranking SchedulingContext::rankAsDelivered() const { return rank(job, true); }

planner::Ranking SchedulingContext::rank(const api::TrainingJob& variant, bool delivered) const {
  // Nothing can be estimated from a spec that could not be read.
  if (!variant.errors.empty()) return {};
  std::vector<planner::Offering> offerings;
  offerings.reserve(snapshot.pools().size());
  const auto fitOf = [&](const PoolSnapshot& pool, const api::Placement& placement,
                         std::optional<Duration> length) {
    planner::Fit fit = admit(*this, pool, placement, length);
    if (!delivered || fit.rejectReason != planner::RejectReason::AwaitsCloud) return fit;
    return planner::Fit{.newNodes = placement.nodes, .nodesEnd = pool.pool().endOfNewNode(now)};
  };
  for (const auto& [name, each] : snapshot.pools()) {
    offerings.push_back(
        {&each.pool(), each.supply().history,
         [&fitOf, pool = &each](const api::Placement& placement, std::optional<Duration> length) {
           return fitOf(*pool, placement, length);
         }});
  }
  return planner::rank(variant, offerings, tuning.assumptions, now);
}

SchedulingContext::Choice SchedulingContext::choose(
    const std::function<bool(const Candidate&)>& wanted) const {
  Preferences preferences;
  std::vector<Option>& options = preferences.options;
  const Candidate* taken = nullptr;
  for (const Candidate& each : rank().candidates) {
    if (each.rejectReason != planner::RejectReason::None || (wanted && !wanted(each))) continue;
    // A goal may rank a dearer placement higher, and the options' costs must keep that order.
    const Money floor = options.empty() ? Money{} : options.back().cost + Money{1};
    options.push_back({each.placement, std::max(each.cost, floor)});
    if (taken == nullptr || (seen.allotment && seen.allotment->sameAs(each.placement))) taken = &each;
  }
  preferences.turn = turnOf(*this);
  return {*taken, std::move(preferences)};
}

Time SchedulingContext::waitingSince() const {
  const auto& queued = job.status.queued;
  if (queued) return queued->patient ? now : queued->since;
  // A job that is displaced keeps the claim that its waiting has earned.
  const api::Attempt* last = job.status.attempts.empty() ? nullptr : &job.status.attempts.back();
  if (last == nullptr || last->displacedBy.empty() || !last->endTime || !last->queuedSince) return now;
  return *last->queuedSince + (*last->endTime - last->startTime);
}

Time SchedulingContext::turn() const {
  if (job.status.queued && job.status.queued->turn) return *job.status.queued->turn;
  return std::min(job.deadline() > now ? *job.deadline() : kNever, waitingSince() + tuning.maxOvertaking());
}

Request SchedulingContext::requestFor(const api::Placement& part, const api::Demand& demand,
                                      std::optional<Duration> length) const {
  const api::Attempt* live = job.status.live();
  // A reservation has had its turn.
  const auto isHere = [&](const Boxed<api::Reservation>& reservation) {
    return reservation && reservation->placement.uses(part.pool) &&
           !(reservation->workload && reservation->workload->pending);
  };
  const bool reserved = isHere(job.status.reservation) || isHere(job.status.capacityRequest);
  return {.jobUid = job.meta.uid,
          .placement = part,
          .demand = demand,
          .priority = seen.priority,
          .turn = reserved ? Time{} : turn(),
          .end = length ? now + *length : kNever,
          .keepsOwnNodes = reserved || (live != nullptr && !live->end),
          .isMove = live != nullptr};
}

// A taint that is left from an earlier allocation is about to be lifted, unless the snapshot already has this
// one.
bool SchedulingContext::reservationIsHeld() const {
  const auto& reservation = job.status.reservation;
  const auto held = [&](const std::string& name) {
    const auto keeps = [&](const std::string& pool) { return snapshot.pool(pool)->needsHold(name); };
    const NodeView* node = snapshot.node(reservation->placement, name);
    // Unpinned pods have no taint to rely on, only a placeholder or the job's own pod.
    if (snapshot.pool(reservation->placement.pool)->pool().traits.unpinned)
      return node->parking == Parking::Parked ||
             (job.status.live() != nullptr && job.status.live()->isOn(reservation->placement.cluster, name));
    return node->held && !node->released && std::ranges::any_of(reservation->placement.pools(), keeps);
  };
  return reservation && stateOf(*reservation) == ReservationState::Ready &&
         ((reservation->workload && reservation->workload->topologyAware) ||
          std::ranges::all_of(reservation->nodeNames, held));
}

std::string costOf(const Candidate& candidate) {
  if (candidate.speed.source == api::SpeedSource::Unknown) {
    return formatMoney(candidate.cost) + " for a nominal day of work, as spec.work gives no length";
  }
  return fmt::format("{} to finish in {}", formatMoney(candidate.cost), formatDuration(candidate.time));
}

std::string verdicts(const planner::Ranking& ranking) {
  if (ranking.candidates.empty()) return kNoPools;
  std::set<std::string_view> pools;
  std::vector<std::pair<std::string, std::vector<std::string>>> poolsByVerdict;
  for (const Candidate& each : ranking.candidates) {
    if (pools.contains(each.placement.pool)) continue;
    // A job that only waits for room has no use for the pools that it did not ask for.
    if (isAttainable(ranking.candidates.front().rejectReason) && each.relevance != planner::Relevance::Chosen)
      continue;
    pools.insert(each.placement.pool);
    auto group =
        std::ranges::find(poolsByVerdict, each.rejected, [](const auto& known) { return known.first; });
    if (group == poolsByVerdict.end()) group = poolsByVerdict.insert(group, {each.rejected, {}});
    group->second.push_back(each.placement.pool);
  }
  if (poolsByVerdict.size() == 1 && pools.size() > 1) return "every pool: " + poolsByVerdict.front().first;
  std::vector<std::string> lines;
  lines.reserve(poolsByVerdict.size());
  for (const auto& [verdict, names] : poolsByVerdict)
    lines.push_back(fmt::format("{}: {}", join(names, ", "), verdict));
  return join(lines, ". ");
}

std::string nearestVerdict(const planner::Ranking& ranking) {
  if (ranking.candidates.empty()) return fmt::format("anywhere: {}", kNoPools);
  const auto awaited =
      std::ranges::find_if(ranking.candidates, planner::isTemporary, &Candidate::rejectReason);
  const Candidate& nearest = awaited != ranking.candidates.end() ? *awaited : ranking.candidates.front();
  return fmt::format("in {}: {}", nearest.placement.pool, nearest.rejected);
}

std::string waitingReason(const planner::Ranking& ranking) {
  const auto awaited = std::ranges::find_if(ranking.candidates, [&](const Candidate& each) {
    return isTemporary(each.rejectReason) && each.placement.pool == ranking.waitFor;
  });
  return fmt::format("the deadline leaves {} of slack, so it waits for {}, which needs {}, but {}",
                     formatDuration(ranking.slack.value_or(0s)), ranking.waitFor, costOf(*awaited),
                     awaited->rejected);
}

}  // namespace trimtab::core
