// A policy is one reason to start, move or stop a job. It reads a SchedulingContext and proposes commands,
// and it changes nothing itself. policies.cpp lists the policies in the order in which they are asked, and
// core/lifecycle/commands.cpp applies what they propose.
#pragma once

#include <variant>

#include "core/scheduler/scheduling_context.h"

namespace trimtab::core {

// Gives the job a reservation, or replaces the one that it has.
struct Reserve {
  api::Reservation reservation;
  Preferences preferences;  // These are empty unless the placement has just been chosen.
};

// Gives up a move. The job is then Running, and the policies are asked again from the first.
struct CancelMove {
  std::string why;
};

// Has the trainers save and exit. For a move, the reservation must be held.
struct Stop {
  api::AttemptEnd end;
  std::string why;
};

// Leaves the job Queued, and takes or gives up its place in the queue for a full pool.
struct Wait {
  std::optional<api::Queued> place;
};

// Makes a Queued job Suspended, for as long as the policy goes on proposing it.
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

using Command =
    std::variant<Reserve, CancelMove, Stop, Wait, Suspend, SetCondition, ClearCondition, Notice, WakeAt>;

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

class Policy {
 public:
  virtual ~Policy() = default;

  // It returns an empty proposal for a job that is not its concern.
  virtual Proposal propose(const SchedulingContext& context) const = 0;
};

}  // namespace trimtab::core
