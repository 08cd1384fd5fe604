#include "core/lifecycle/commands.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/scheduler/policies.h"

namespace trimtab::core {
namespace {

struct Apply {
  ReconcileContext& context;
  api::JobStatus& status = context.status;

  void operator()(Reserve& command) const {
    // A new job's first choice is not worth a write of its own, as nothing rests on it until its pod has
    // passed.
    if (status.attempts.empty() && context.decision.events.empty()) {
      const api::Placement& placement = command.reservation.placement;
      context.decision.tentative = true;
      context.startsAtOnce = placement.slices() == 1 &&
                             context.snapshot.fit({context.job.meta.uid, placement, {}}).newNodes == 0;
    }
    status.queued.reset();
    status.reservation = std::move(command.reservation);
    context.decision.preferences = std::move(command.preferences);
  }

  void operator()(CancelMove& command) const {
    context.tell("TargetDropped", fmt::format("Gave up on {} and kept the current placement: {}",
                                              describe(status.reservation->placement), command.why));
    api::removeCondition(status.conditions, api::condition::kRightsized);
    status.reservation.reset();
  }

  void operator()(Stop& command) const { context.stopAttempt(command.end, std::move(command.why)); }

  void operator()(Wait& command) const { status.queued = std::move(command.place); }

  void operator()(Suspend& /*command*/) const {
    status.queued.reset();
    status.phase = api::Phase::Suspended;
  }

  void operator()(SetCondition& command) const {
    const bool changed = context.setCondition(command.type, command.holds, std::move(command.reason),
                                              std::move(command.message));
    if (changed && command.onChange) (*this)(*command.onChange);
  }

  void operator()(ClearCondition& command) const { api::removeCondition(status.conditions, command.type); }

  void operator()(Notice& notice) const { context.decision.events.push_back(std::move(notice)); }

  void operator()(WakeAt& command) const { context.decision.wakeBy(command.time); }
};

}  // namespace

void applyPolicies(ReconcileContext& context) {
  const auto cancels = [](const Command& command) { return std::holds_alternative<CancelMove>(command); };
  // Only a Moving job has a move to cancel, so this goes round at most twice.
  for (bool again = true; again;) {
    std::vector<Command> commands = askPolicies(context.scheduling);
    again = std::ranges::any_of(commands, cancels);
    for (Command& command : commands) std::visit(Apply{context}, command);
  }
}

}  // namespace trimtab::core
