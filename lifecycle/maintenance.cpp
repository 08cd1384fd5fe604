// Saves a job and moves it before its node's host stops it.
#include <fmt/core.h>

#include "lifecycle/job_turn.h"

namespace trimtab::lifecycle {
namespace {

using api::condition::kMaintenance;

constexpr Duration kTimeToReact = 30s;

const NodeView* firstToStop(const JobTurn& turn, const api::Attempt& attempt) {
  const NodeView* first = nullptr;
  for (const std::string& name : attempt.nodeNames) {
    const NodeView* node = turn.node(attempt.placement, name);
    if (node != nullptr && node->maintenanceAt &&
        (first == nullptr || node->maintenanceAt < first->maintenanceAt))
      first = node;
  }
  return first;
}

void seekRefuge(JobTurn& turn, const std::string& why) {
  auto& target = turn.status.target;
  if (target && target->purpose == api::MovePurpose::Consolidation) target.reset();
  if (!target && turn.rank().choice() != nullptr) {
    const planner::Candidate& to = turn.bid([](const planner::Candidate& /*each*/) { return true; });
    target = api::Target{to.placement,
                         fmt::format("{}; {} needs {}", why, describe(to.placement), costOf(to)), turn.now};
    turn.tell("MovePlanned", "Securing nodes for a move, as " + target->reason);
  }
  if (target) target->purpose = api::MovePurpose::Maintenance;
}

}  // namespace

bool leaveBeforeMaintenance(JobTurn& turn) {
  const api::Attempt* attempt = turn.healthyAttempt();
  const NodeView* node = attempt != nullptr ? firstToStop(turn, *attempt) : nullptr;
  const bool near = node != nullptr && turn.reached(*node->maintenanceAt - turn.tuning.maintenanceLead);
  const bool leaves = near && turn.job.movable();
  const auto& target = turn.status.target;
  if (!leaves && attempt != nullptr && target && target->purpose == api::MovePurpose::Maintenance)
    turn.dropMove(near ? "the job may no longer be moved" : "the maintenance was called off");
  if (!near) {
    api::removeCondition(turn.status.conditions, kMaintenance);
    return false;
  }

  const Time stop = *node->maintenanceAt;
  const std::string why = stop == Time{}
                              ? fmt::format("node {} is being stopped by its host", node->name)
                              : fmt::format("node {} has maintenance at {}", node->name, formatTime(stop));
  if (!leaves) {
    const std::string message =
        why + "; only a job with a checkpoint and rightsizing Auto is moved ahead of it";
    if (turn.setCondition(kMaintenance, true, "CannotMove", message)) turn.warn(kMaintenance, message);
    return false;
  }

  turn.setCondition(kMaintenance, true, "Leaving", why);
  seekRefuge(turn, why);
  if (turn.targetIsHeld()) {
    turn.stopAttempt(api::AttemptEnd::Moved, why);
    turn.tell("Migrating", fmt::format("Saving and moving to {}, as {}", describe(target->placement), why));
  } else if (turn.reached(stop - gracePeriod(turn.spec) - kTimeToReact)) {
    turn.stopAttempt(api::AttemptEnd::Paused, why);
    turn.tell("Pausing", fmt::format("Saving and releasing {} with no other nodes ready, as {}",
                                     describe(attempt->placement), why));
  }
  return true;
}

}  // namespace trimtab::lifecycle
