// The calls that follow one decision, in the order that makes a crash harmless: the record, then the
// actions that depend on it, then the events that describe both.
#pragma once

#include <variant>

#include "kube/events.h"
#include "lifecycle/decision.h"

namespace trimtab::controllers {

struct Batch {
  kube::ObjectReference about;
  std::string path;
  std::string resourceVersion;
  std::function<Json()> status;    // unset if there is nothing to store
  std::function<void()> onStored;  // may be unset
  std::vector<lifecycle::Event> events;
  std::function<Result<>()> act;
};

struct BatchOutcome {
  std::optional<std::string> storedVersion;
  Result<> result;
  bool notStored = false;  // though there was a status to store
};

BatchOutcome runBatch(kube::Client& client, const Batch& batch);

// Tries every action, so that one that keeps failing holds up no other, and returns the first failure.
template <class Calls, class Action>
Result<> performAll(Calls& calls, const std::vector<Action>& actions) {
  Result<> first;
  for (const Action& action : actions) {
    if (auto done = std::visit(calls, action); !done && first) first = std::move(done);
  }
  return first;
}

}  // namespace trimtab::controllers
