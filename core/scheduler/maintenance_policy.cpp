#include "core/scheduler/maintenance_policy.h"

#include <fmt/core.h>

#include "core/planner/moves.h"
#include "core/state/grace_period.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

using api::MovePurpose;
using api::condition::kMaintenance;

// The stop must be stored and reach the pods before their grace period begins.
constexpr Duration kTimeToReact = 30s;
// Other nodes are asked for this many boot times before they are needed.
constexpr int kBootsInHand = 3;

const NodeView* firstToStop(const Snapshot& snapshot, const api::Attempt& attempt) {
  const NodeView* first = nullptr;
  for (const std::string& name : attempt.nodeNames) {
    const NodeView* node = snapshot.node(attempt.placement, name);
    if (node != nullptr && node->maintenanceAt &&
        (first == nullptr || node->maintenanceAt < first->maintenanceAt))
      first = node;
  }
  return first;
}

bool isExpiring(const NodeView& node) { return node.expiresAt == node.maintenanceAt; }

Time lastMomentOn(const SchedulingContext& context, const api::Attempt& attempt, const NodeView& node) {
  return *node.maintenanceAt - gracePeriod(context.job.spec, attempt) - kTimeToReact;
}

// A long save may have to begin before the pool's own lead does.
Time leaveFrom(const SchedulingContext& context, const api::Attempt& attempt, const NodeView& node) {
  const PoolSnapshot* pool = context.snapshot.pool(attempt.placement.pool);
  const Duration usual = context.tuning.maintenanceLead;
  const Time early = *node.maintenanceAt - (pool != nullptr ? pool->pool().leadBeforeEnd(usual) : usual);
  return isExpiring(node) ? std::min(early, *node.expiresAt - timeToLeave(context, attempt.placement))
                          : early;
}

// The end of a node's life does not come early, as maintenance may, so a job that will be done by then stays.
bool finishesFirst(const SchedulingContext& context, const api::Attempt& attempt, const NodeView& node) {
  const planner::Ranking& ranking = context.rank();
  return isExpiring(node) && ranking.staying && ranking.staying->speed.source != api::SpeedSource::Unknown &&
         context.now + ranking.staying->delay +
                 fromSeconds(ranking.remaining / ranking.staying->speed.cautious) <
             lastMomentOn(context, attempt, node);
}

// Nodes that are cheap, or paid for, are used for as long as others can still be brought in time. That also
// gives the job's capacity request the best chance.
Time seekRefugeFrom(const SchedulingContext& context, const api::Attempt& attempt, const NodeView& node) {
  const auto& request = context.job.status.capacityRequest;
  const planner::Candidate* best = context.rank().choice();
  if (!isExpiring(node) || best == nullptr || context.job.status.reservation ||
      (request && best->placement.sameAs(request->placement)))
    return context.now;
  return lastMomentOn(context, attempt, node) - kBootsInHand * best->boot - best->wait;
}

std::string describeMaintenance(const NodeView& node) {
  if (isExpiring(node))
    return fmt::format("node {} reaches the end of its run at {}", node.name, formatTime(*node.expiresAt));
  if (node.maintenanceAt == Time{}) return fmt::format("node {} is being stopped by its host", node.name);
  return fmt::format("node {} has maintenance at {}", node.name, formatTime(*node.maintenanceAt));
}

// A move that is already under way serves as well as a new one.
void reserveRefuge(std::vector<Command>& commands, const SchedulingContext& context, const std::string& why) {
  if (auto reservation = context.job.status.reservation) {
    reservation->purpose = MovePurpose::Maintenance;
    commands.emplace_back(Reserve{std::move(*reservation)});
  } else if (context.rank().choice() != nullptr) {
    auto [to, preferences] = context.choose();
    const std::string reason = fmt::format("{}; {} needs {}", why, describe(to.placement), costOf(to));
    commands.emplace_back(Reserve{{.placement = to.placement,
                                   .reason = reason,
                                   .since = context.now,
                                   .purpose = MovePurpose::Maintenance},
                                  std::move(preferences)});
    commands.emplace_back(
        Notice{false, "MovePlanned",
               fmt::format("Getting nodes for a move to {}: {}", describe(to.placement), why)});
  }
}

Proposal leave(const SchedulingContext& context, const api::Attempt& attempt, const NodeView& node) {
  const std::string why = describeMaintenance(node);
  const auto& reservation = context.job.status.reservation;
  // A consolidation may take only a fuller node of the same pool, which is too narrow a choice now.
  if (reservation && reservation->purpose == MovePurpose::Consolidation) return decide(Cancel{why});

  Proposal proposal = decide(SetCondition{kMaintenance, true, "Leaving", why});
  std::vector<Command>& commands = proposal.commands;
  if (const Time from = seekRefugeFrom(context, attempt, node); context.now < from) {
    commands.emplace_back(WakeAt{from});
  } else {
    reserveRefuge(commands, context, why);
  }
  const Time lastMoment = lastMomentOn(context, attempt, node);
  if (context.reservationIsHeld()) {
    commands.emplace_back(Stop{api::AttemptEnd::Moved, why});
    commands.emplace_back(
        Notice{false, "Migrating", fmt::format("Moving to {}: {}", describe(reservation->placement), why)});
  } else if (context.now >= lastMoment) {
    commands.emplace_back(Stop{api::AttemptEnd::Paused, why});
    commands.emplace_back(Notice{false, "Pausing", "Saving and pausing with no other nodes ready: " + why});
  } else {
    commands.emplace_back(WakeAt{lastMoment});
  }
  return proposal;
}

}  // namespace

Duration timeToLeave(const SchedulingContext& context, const api::Placement& placement) {
  const planner::Assumptions& assumed = context.tuning.assumptions;
  return kBootsInHand * assumed.boot + planner::startupOf(context.job, assumed) +
         gracePeriod(context.job.spec, placement) + kTimeToReact;
}

bool mustLeaveExpiringNodes(const SchedulingContext& context) {
  const api::Attempt* attempt = healthyAttempt(context.job.status);
  const NodeView* node = attempt != nullptr ? firstToStop(context.snapshot, *attempt) : nullptr;
  return node != nullptr && isExpiring(*node) && context.job.spec.checkpoint &&
         context.now >= leaveFrom(context, *attempt, *node) && !finishesFirst(context, *attempt, *node);
}

Proposal MaintenancePolicy::propose(const SchedulingContext& context) const {
  const api::Attempt* attempt = healthyAttempt(context.job.status);
  if (attempt == nullptr) return {};
  const NodeView* node = firstToStop(context.snapshot, *attempt);
  const Time from = node != nullptr ? leaveFrom(context, *attempt, *node) : kNever;
  const bool near = context.now >= from && !finishesFirst(context, *attempt, *node);
  if (near && (planner::isMovable(context.job) || mustLeaveExpiringNodes(context)))
    return leave(context, *attempt, *node);

  const auto& reservation = context.job.status.reservation;
  if (reservation && reservation->purpose == MovePurpose::Maintenance) {
    if (near) return decide(Cancel{"the job may no longer be moved"});
    return decide(
        Cancel{context.now >= from ? "the job will finish first" : "the maintenance was called off"});
  }
  if (!near)
    return {{ClearCondition{kMaintenance},
             WakeAt{context.now < from ? from : lastMomentOn(context, *attempt, *node)}}};
  const std::string message =
      describeMaintenance(*node) + "; only a job with a checkpoint and rightsizing Auto is moved ahead of it";
  return {{SetCondition{kMaintenance, true, "CannotMove", message,
                        Notice{true, kMaintenance, "Staying although " + message}}}};
}

}  // namespace trimtab::core
