#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

using api::Phase;

struct PhaseOf {
  const api::JobStatus& status;

  Phase operator()(state::Queued /*state*/) const { return Phase::Pending; }
  Phase operator()(state::Reserving /*state*/) const {
    const auto& workload = status.reservation->workload;
    return workload && workload->pending ? Phase::Pending : untilRunning();
  }
  Phase operator()(state::Starting /*state*/) const { return untilRunning(); }
  Phase operator()(state::Running /*state*/) const { return Phase::Running; }
  Phase operator()(state::Moving /*state*/) const { return Phase::Running; }
  Phase operator()(state::Stopping stopping) const {
    if (!stopping.attempt->runningTime) return untilRunning();
    return stopping.attempt->end == api::AttemptEnd::Moved ? Phase::Migrating : Phase::Running;
  }
  Phase operator()(state::Suspended /*state*/) const { return Phase::Suspended; }
  Phase operator()(state::Finished finished) const {
    return finished.succeeded ? Phase::Succeeded : Phase::Failed;
  }

  // A move lasts until the next attempt runs.
  Phase untilRunning() const {
    const std::size_t ended = status.attempts.size() - (status.live() != nullptr ? 1 : 0);
    const bool moved = ended > 0 && status.attempts[ended - 1].end == api::AttemptEnd::Moved;
    return moved ? Phase::Migrating : Phase::Provisioning;
  }
};

}  // namespace

JobState stateOf(const api::JobStatus& status) {
  if (status.finished()) return state::Finished{status.phase == Phase::Succeeded};
  if (const api::Attempt* attempt = status.live()) {
    if (attempt->end) return state::Stopping{attempt};
    if (!attempt->runningTime) return state::Starting{attempt};
    if (status.reservation) return state::Moving{attempt, &*status.reservation};
    return state::Running{attempt};
  }
  if (status.reservation) return state::Reserving{&*status.reservation};
  if (status.phase == Phase::Suspended) return state::Suspended{};
  return state::Queued{};
}

const api::Attempt* healthyAttempt(const api::JobStatus& status) {
  return inState<state::Running, state::Moving>(status) ? status.live() : nullptr;
}

bool seeksNodes(const api::JobStatus& status) {
  if (status.capacityRequest) return true;
  if (inState<state::Stopping>(status)) return status.reservation.has_value();
  return !inState<state::Starting, state::Running, state::Finished>(status);
}

bool holdsNothing(const api::JobStatus& status) {
  const auto& reservation = status.reservation;
  return !status.finished() && status.live() == nullptr && !status.capacityRequest &&
         (!reservation || (reservation->workload && reservation->workload->pending));
}

Phase phaseOf(const api::JobStatus& status) { return std::visit(PhaseOf{status}, stateOf(status)); }

ReservationState stateOf(const api::Reservation& reservation) {
  if (!reservation.checked) return ReservationState::Checking;
  if (reservation.workload && !reservation.workload->admitted) return ReservationState::Admitting;
  return reservation.nodeNames.empty() ? ReservationState::Provisioning : ReservationState::Ready;
}

}  // namespace trimtab::core
