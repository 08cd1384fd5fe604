#include "core/lifecycle/commands.h"

#include <fmt/core.h>

#include "core/lifecycle/capacity_request.h"
#include "core/scheduler/flavors.h"
#include "core/scheduler/policies.h"

namespace trimtab::core {
namespace {

struct Apply {
  ReconcileContext& context;
  api::JobStatus& status = context.status;

  void operator()(Reserve& command) const {
    if (inState<state::Starting, state::Stopping, state::Suspended>(status)) return;
    // A new job's first choice is not worth a write of its own, as nothing rests on it until its pod has
    // passed.
    if (status.attempts.empty() && context.decision.events.empty()) {
      const api::Placement& placement = command.reservation.placement;
      context.decision.tentative = true;
      context.startsAtOnce = placement.slices() == 1 && !placement.inMember() &&
                             !context.seen.in(placement).kueue.installed &&
                             command.reservation.victims.empty() &&
                             context.snapshot.fit({context.job.meta.uid, placement, {}}).newNodes == 0;
    }
    if (const Time since = context.scheduling.waitingSince(); since < context.now)
      command.reservation.queuedSince = since;
    if (!command.reservation.workload)
      command.reservation.workload = workloadFor(context.scheduling, command.reservation.placement);
    prepareForCloud(context, command.reservation);
    status.queued.reset();
    status.reservation = std::move(command.reservation);
    context.decision.preferences = std::move(command.preferences);
  }

  void operator()(Cancel& command) const {
    if (!inState<state::Reserving, state::Moving>(status)) return;
    context.tell("TargetDropped",
                 fmt::format("Giving up on {}: {}", describe(status.reservation->placement), command.why));
    api::removeCondition(status.conditions, api::condition::kRightsized);
    // It would otherwise displace the same jobs again as soon as they had come back.
    if (status.reservation->hasDisplaced || !status.reservation->victims.empty())
      context.avoid(status.reservation->placement.pool, context.tuning.starvationTimeout, command.why);
    status.reservation.reset();
    context.rankAgain();
  }

  void operator()(RequestCapacity& command) const {
    if (!inState<state::Queued, state::Running>(status)) return;
    api::Reservation request{std::move(command.placement), std::move(command.reason), context.now};
    prepareForCloud(context, request);
    status.capacityRequest = std::move(request);
    context.rankAgain();
  }

  void operator()(Withdraw& command) const { withdrawRequest(context, command.why); }

  void operator()(Stop& command) const {
    if (!inState<state::Starting, state::Running, state::Moving>(status)) return;
    context.stopAttempt(command.end, std::move(command.why));
    status.live()->displacedBy = command.displacedBy;
  }

  void operator()(Wait& command) const {
    if (!inState<state::Queued>(status)) return;
    status.queued = std::move(command.place);
    status.queue = std::move(command.position);
  }

  void operator()(Suspend& /*command*/) const {
    if (!inState<state::Queued, state::Reserving>(status)) return;
    status.reservation.reset();
    status.capacityRequest.reset();
    status.queued.reset();
    status.phase = api::Phase::Suspended;
  }

  void operator()(SetCondition& command) const {
    const bool changed =
        context.setCondition(command.type, command.holds, command.reason, std::move(command.message));
    if (changed && command.onChange) (*this)(*command.onChange);
  }

  void operator()(ClearCondition& command) const { api::removeCondition(status.conditions, command.type); }

  void operator()(Notice& notice) const { context.decision.events.push_back(std::move(notice)); }

  void operator()(WakeAt& command) const { context.decision.wakeBy(command.time); }
};

}  // namespace

void applyCommand(ReconcileContext& context, Command command) { std::visit(Apply{context}, command); }

void applyPolicies(ReconcileContext& context) {
  // It is enough for a job to withdraw one capacity request, make another, and then start elsewhere.
  constexpr int kMaxRounds = 3;
  for (int round = 0; round < kMaxRounds; ++round) {
    bool askAgain = false;
    for (Command& command : askPolicies(context.scheduling)) {
      askAgain = askAgain || std::holds_alternative<Cancel>(command) ||
                 std::holds_alternative<RequestCapacity>(command) ||
                 std::holds_alternative<Withdraw>(command);
      applyCommand(context, std::move(command));
    }
    if (!askAgain) return;
  }
}

}  // namespace trimtab::core
