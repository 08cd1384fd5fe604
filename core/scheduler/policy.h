// A policy is one reason to start, move or stop a job. It reads a SchedulingContext and proposes commands,
// and it changes nothing itself. policies.cpp lists the policies in the order in which they are asked, and
// core/lifecycle/commands.cpp applies what they propose.
#pragma once

#include <variant>

#include "core/scheduler/scheduling_context.h"

namespace trimtab::core {

// Each command is ignored in a state that it does not name.

// Gives a Queued or Running job a reservation, or replaces the one of a Reserving or Moving job.
struct Reserve {
  api::Reservation reservation;
  Preferences preferences;  // These are empty unless the placement has just been chosen.
};

// Takes the reservation from a Reserving or Moving job. The policies are then asked once more, from the
// first.
struct Cancel {
  std::string why;
};

// Gives a Queued or Running job a capacity request for this placement. The policies are then asked once more.
struct RequestCapacity {
  api::Placement placement;
  std::string reason;
};

// Takes the capacity request from a job in any state. The policies are then asked once more.
struct Withdraw {
  std::string why;
};

// Has the trainers of a Starting, Running or Moving job save and exit. `end` is Moved if its next nodes are
// held, Paused if it is to wait for other nodes, Displaced if another job needs its chips, or Suspended if it
// is to hold none.
struct Stop {
  api::AttemptEnd end;
  std::string why;
  std::string displacedBy;
};

// Leaves a Queued job Queued, and takes or gives up its place in the queue for a full pool.
struct Wait {
  Boxed<api::Queued> place;
  Boxed<api::QueuePosition> position;
};

// Makes a Queued or Reserving job Suspended. At its next step it is Queued again, unless this is proposed
// again.
struct Suspend {};

struct SetCondition {
  const char* type;
  bool holds;
  std::string reason;
  std::string message;
  std::optional<Notice> onChange;  // It is recorded if the condition's status or reason changes.
};

struct ClearCondition {
  const char* type;
};

// Has the policies asked again at this time, even if nothing else happens.
struct WakeAt {
  Time time;
};

using Command = std::variant<Reserve, Cancel, RequestCapacity, Withdraw, Stop, Wait, Suspend, SetCondition,
                             ClearCondition, Notice, WakeAt>;

struct Proposal {
  std::vector<Command> commands;
  bool decided = false;  // No later policy is asked.
};

template <class... Commands>
Proposal decide(Commands... commands) {
  Proposal proposal{.decided = true};
  (proposal.commands.emplace_back(std::move(commands)), ...);
  return proposal;
}

// Adds a warning if no earlier attempt has had several pods, and the trainer may not expect them.
void warnOfSplit(Proposal& proposal, const api::TrainingJob& job, const api::Placement& placement);

class Policy {
 public:
  virtual ~Policy() = default;

  // It returns an empty proposal for a job that is not its concern. It is asked in every state but Suspended
  // and Finished, unless spec.suspend, a drain or a pause before a retry already keeps the job from running.
  virtual Proposal propose(const SchedulingContext& context) const = 0;
};

}  // namespace trimtab::core
