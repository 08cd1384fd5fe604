// The states of a job and of its reservation. Both are derived from the stored status, here and nowhere else,
// so any operator can take over at any moment. docs/reference/architecture.md has the diagram.
#pragma once

#include <variant>

#include "api/job_status.h"

namespace trimtab::core {

// Each state points into the status that it was derived from, and no pointer is null.
namespace state {

// The job holds nothing, and waits for a placement.
struct Queued {};
// It has chosen a placement, and waits for its nodes.
struct Reserving {
  const api::Reservation* reservation;
};
// It has its nodes, and some of its trainers have yet to start on them.
struct Starting {
  const api::Attempt* attempt;
};
struct Running {
  const api::Attempt* attempt;
};
// It goes on training while the nodes for its next attempt are secured.
struct Moving {
  const api::Attempt* attempt;
  const api::Reservation* reservation;
};
// The attempt is over, but not all of its pods are confirmed ended. The job may hold its next nodes
// meanwhile.
struct Stopping {
  const api::Attempt* attempt;
};
// It holds nothing, because of spec.suspend, a drain, or a policy that found its budget spent.
struct Suspended {};
struct Finished {
  bool succeeded;
};

}  // namespace state

using JobState = std::variant<state::Queued, state::Reserving, state::Starting, state::Running, state::Moving,
                              state::Stopping, state::Suspended, state::Finished>;

JobState stateOf(const api::JobStatus& status);

template <class... States>
bool inState(const api::JobStatus& status) {
  const JobState current = stateOf(status);
  return (std::holds_alternative<States>(current) || ...);
}

// Returns the attempt of a job that is Running or Moving, and otherwise null.
const api::Attempt* healthyAttempt(const api::JobStatus& status);
// Such a job depends on every node and allocation of every pool, so it must be stepped on any change to them.
bool seeksNodes(const api::JobStatus& status);
// Whether the job is unfinished, and neither has chips nor has been promised any.
bool holdsNothing(const api::JobStatus& status);
// The coarser state that users see.
api::Phase phaseOf(const api::JobStatus& status);

// A reservation can be revoked in any state, which removes it from the status.
enum class ReservationState {
  Checking,      // Its pod has not passed a dry run, so no node is bought for it.
  Admitting,     // Kueue has yet to give it quota, so still nothing is bought.
  Provisioning,  // It waits for nodes, for at most the pool's nodeTimeout().
  Ready,         // It is bound to nodes, and the job pays for them.
};

ReservationState stateOf(const api::Reservation& reservation);

}  // namespace trimtab::core
