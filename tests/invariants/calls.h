// Carries actions out on the model, as controllers/job_calls.cpp and pool_calls.cpp do on a cluster.
#pragma once

#include "core/reconciler/batch.h"
#include "tests/invariants/referee.h"

namespace trimtab::invariants {

struct Crash {};

// The operator's connection to the API server.
struct Line {
  std::optional<int> callsUntilCrash;
  Time failingUntil;

  // Returns whether the next call arrives, or throws Crash.
  bool send(Truth& truth);
  // Whether the call that has just taken effect seems to have failed.
  bool losesReply(Truth& truth) const;
};

// Each call returns whether it succeeded.
struct JobCalls {
  Truth& truth;
  Line& line;
  const api::TrainingJob& job;
  lifecycle::Answers answers;

  bool operator()(const lifecycle::CheckPod& action);
  bool operator()(const lifecycle::Launch& action);
  bool operator()(const lifecycle::LimitAttempt& action);
  bool operator()(const lifecycle::ReleasePods& action);
  bool operator()(const lifecycle::StopAttempt& action);
  bool operator()(const lifecycle::StopPods& action);
  bool operator()(const lifecycle::ForgetPods& action);

  // No job here has a model's name or a time to live.
  template <class Action>
  bool operator()(const Action& /*action*/) {
    throw std::logic_error("the model does not know this action");
  }
};

struct PoolCalls {
  Truth& truth;
  Line& line;
  NodePool& pool;
  Shown shown;
  const lifecycle::PoolBatch& batch;
  std::optional<lifecycle::CloudView> cloud;

  bool operator()(const lifecycle::HoldNodes& action);
  bool operator()(const lifecycle::CordonNodes& action);
  bool operator()(const lifecycle::SetPlaceholders& action);
  bool operator()(const lifecycle::LookAtCloud& action);
  bool operator()(const lifecycle::AddNodes& action);
  bool operator()(const lifecycle::RemoveNodes& action);
};

}  // namespace trimtab::invariants
