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
  core::Answers answers;

  bool operator()(const core::CheckPod& action);
  bool operator()(const core::CreateWorkload& action);
  bool operator()(const core::DeleteWorkload& action);
  // No Workload is deactivated in this model.
  bool operator()(const core::ReleaseQuota& /*action*/) { return line.send(truth); }
  bool operator()(const core::Launch& action);
  bool operator()(const core::LimitAttempt& action);
  bool operator()(const core::UngatePods& action);
  bool operator()(const core::StopAttempt& action);
  bool operator()(const core::StopPods& action);
  bool operator()(const core::RemoveFinalizers& action);
  bool operator()(const core::SetFinalizer& action);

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
  const core::PoolBatch& batch;
  std::optional<core::CloudView> cloud;
  std::optional<core::PoolCheck> check;

  bool operator()(const core::HoldNodes& action);
  bool operator()(const core::CordonNodes& action);
  bool operator()(const core::SetPlaceholders& action);
  bool operator()(const core::CheckPool& action);
  bool operator()(const core::CreateRequest& action);
  bool operator()(const core::DeleteRequest& action);
  bool operator()(const core::DescribeNodePool& action);
  bool operator()(const core::AddNodes& action);
  bool operator()(const core::RemoveNodes& action);
  bool operator()(const core::SetFinalizer& action);
};

}  // namespace trimtab::invariants
