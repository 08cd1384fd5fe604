#include "core/lifecycle/preemption.h"

#include <algorithm>

#include <fmt/core.h>

#include "api/names.h"
#include "core/scheduler/outlook.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

std::vector<const Allocation*> victimsLeft(const ReconcileContext& context,
                                           const api::Reservation& reservation) {
  std::vector<const Allocation*> left;
  for (const std::string& name : reservation.placement.pools()) {
    for (const std::string& uid : reservation.victims) {
      const Allocation* attempt = context.snapshot.pool(name)->attemptOf(uid);
      if (attempt != nullptr && attempt->since <= reservation.since) left.push_back(attempt);
    }
  }
  return left;
}

std::optional<std::string> awaitVictims(ReconcileContext& context, const api::Reservation& reservation,
                                        bool fits) {
  const auto left = victimsLeft(context, reservation);
  if (left.empty() && !fits) return "the chips that came free could not be used";
  if (!context.tuning.preemption) return "preemption has been turned off";
  const Duration timeout = context.snapshot.pool(reservation.placement.pool)->pool().spec.provisionTimeout;
  for (const Allocation* victim : left) {
    const std::string who =
        victim->job.ns == context.job.meta.ns ? "job " + victim->job.name : "a job in another namespace";
    const auto leaveBy = victim->tenure.leaveBy;
    if (leaveBy && context.reached(*leaveBy))
      return fmt::format("a pod of {} has not ended, and that job's status names it", who);
    if (!leaveBy && (!victim->tenure.preemptible || victim->priority > context.seen.priority ||
                     context.reached(reservation.since + timeout)))
      return who + " can no longer be displaced";
  }
  return std::nullopt;
}

// Kueue has promised the job its chips, but jobs outside Kueue could take each one as it came free.
void claimNodes(const ReconcileContext& context, api::Reservation& reservation) {
  std::vector<std::string> nodes;
  for (const std::string& name : reservation.placement.pools()) {
    const api::Placement part = reservation.placement.partIn(name);
    const api::Demand demand = context.scheduling.demandOf(part);
    const auto room =
        earliestRoom(*context.snapshot.pool(name), context.scheduling.requestFor(part, demand, std::nullopt),
                     reservation.nominatedNodes, context.now);
    if (room) std::ranges::copy(room->nodeNames, std::back_inserter(nodes));
  }
  reservation.nominatedNodes = std::move(nodes);
}

}  // namespace

std::optional<std::string> awaitRoom(ReconcileContext& context, api::Reservation& reservation) {
  if (stateOf(reservation) < ReservationState::Provisioning) return std::nullopt;
  const auto hasRoom = [&](const std::string& name) {
    return context.snapshot.pool(name)->hasRoomFor(context.job.meta.uid);
  };
  if (std::ranges::all_of(reservation.placement.pools(), hasRoom)) {
    // The time that nodes may take to come counts from now.
    reservation.since = context.now;
    reservation.awaitsRoom = false;
    if (context.status.live() == nullptr)
      context.setCondition(api::condition::kPlaced, false, "Provisioning",
                           "waiting for " + describe(reservation.placement));
    reservation.hasDisplaced = reservation.hasDisplaced || !reservation.victims.empty();
    reservation.victims.clear();
    reservation.nominatedNodes.clear();
    return std::nullopt;
  }
  if (reservation.workload && inState<state::Moving>(context.status)) {
    if (!context.reached(reservation.since + context.tuning.stockoutBackoff)) return std::nullopt;
    return "the room for the move has been taken";
  }
  if (reservation.workload) {
    claimNodes(context, reservation);
    if (context.rank().find(reservation.placement)->rejectReason == planner::RejectReason::Busy)
      context.setCondition(
          api::condition::kPlaced, false, "WaitingForCapacity",
          fmt::format("Kueue has given it quota, but other jobs fill {}", reservation.placement.pool));
    return std::nullopt;
  }
  return awaitVictims(
      context, reservation,
      context.rank().find(reservation.placement)->rejectReason <= planner::RejectReason::TooSlow);
}

}  // namespace trimtab::core
