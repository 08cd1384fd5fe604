// Carries actions out on the model, as controllers/job_calls.cpp and pool_calls.cpp do on a cluster.
#pragma once

#include "tests/invariants/referee.h"

namespace trimtab::invariants {

struct Crash {};

// Ends the operator after a number of calls.
struct Fuse {
  std::optional<int> callsLeft;

  void beforeCall() {
    if (callsLeft && --*callsLeft < 0) throw Crash{};
  }
};

struct JobCalls {
  Truth& truth;
  Fuse& fuse;
  const api::TrainingJob& job;
  std::optional<lifecycle::PodCheck>& podCheck;

  bool operator()(const lifecycle::CheckPod& action);
  bool operator()(const lifecycle::Launch& action);
  bool operator()(const lifecycle::ReleasePods& action);
  bool operator()(const lifecycle::StopAttempt& action);
  bool operator()(const lifecycle::StopPods& action);
  bool operator()(const lifecycle::ForgetPods& action);
  // No job here has a budget, a model's name or a time to live.
  template <class Action>
  bool operator()(const Action& /*action*/) {
    throw std::logic_error("the model does not know this action");
  }
};

struct PoolCalls {
  Truth& truth;
  Fuse& fuse;
  NodePool& pool;
  Shown shown;
  std::vector<Pod> placeholders;
  std::vector<Pod> spentPlaceholders;
  std::optional<lifecycle::CloudView>& cloud;

  bool operator()(const lifecycle::HoldNodes& action);
  bool operator()(const lifecycle::CordonNodes& action);
  bool operator()(const lifecycle::SetPlaceholders& action);
  bool operator()(const lifecycle::LookAtCloud& action);
  bool operator()(const lifecycle::AddNodes& action);
  bool operator()(const lifecycle::RemoveNodes& action);
};

}  // namespace trimtab::invariants
