// Carries out a job's actions. Each is safe to repeat. Runs on a worker thread.
#pragma once

#include "controllers/passed_pods.h"
#include "core/reconciler/batch.h"
#include "kube/client.h"

namespace trimtab::controllers {

struct JobCalls {
  kube::Client& client;
  const std::string& ownNamespace;
  PassedPods& passedPods;
  const api::TrainingJob& job;
  const std::map<std::string, planner::Pool>& pools;
  const std::map<std::string, lifecycle::Pod>& pods;
  lifecycle::Answers answers;

  Result<> operator()(const lifecycle::CheckPod& action);
  Result<> operator()(const lifecycle::Launch& action);
  Result<> operator()(const lifecycle::LimitAttempt& action);
  Result<> operator()(const lifecycle::Remember& action);
  Result<> operator()(const lifecycle::ReleasePods& action);
  Result<> operator()(const lifecycle::StopAttempt& action);
  Result<> operator()(const lifecycle::StopPods& action);
  Result<> operator()(const lifecycle::ForgetPods& action);
  Result<> operator()(const lifecycle::Expire& action);
};

// Lets the pod disappear.
Result<> dropOutcomeFinalizer(kube::Client& client, const std::string& space, const std::string& name,
                              const std::string& uid);

}  // namespace trimtab::controllers
