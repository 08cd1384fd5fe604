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

std::string describeMaintenance(const NodeView& node) {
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
  reserveRefuge(commands, context, why);
  const Time lastMoment = *node.maintenanceAt - gracePeriod(context.job.spec, attempt) - kTimeToReact;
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

Proposal MaintenancePolicy::propose(const SchedulingContext& context) const {
  const api::Attempt* attempt = healthyAttempt(context.job.status);
  if (attempt == nullptr) return {};
  const NodeView* node = firstToStop(context.snapshot, *attempt);
  const Time leaveFrom = node != nullptr ? *node->maintenanceAt - context.tuning.maintenanceLead : kNever;
  const bool near = context.now >= leaveFrom;
  if (near && planner::isMovable(context.job)) return leave(context, *attempt, *node);

  const auto& reservation = context.job.status.reservation;
  if (reservation && reservation->purpose == MovePurpose::Maintenance)
    return decide(Cancel{near ? "the job may no longer be moved" : "the maintenance was called off"});
  if (!near) return {{ClearCondition{kMaintenance}, WakeAt{leaveFrom}}};
  const std::string message =
      describeMaintenance(*node) + "; only a job with a checkpoint and rightsizing Auto is moved ahead of it";
  return {{SetCondition{kMaintenance, true, "CannotMove", message,
                        Notice{true, kMaintenance, "Staying although " + message}}}};
}

}  // namespace trimtab::core
