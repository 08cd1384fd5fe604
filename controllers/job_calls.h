// Carries out a job's actions. Each is safe to repeat. Runs on a worker thread, with copies of what it needs.
#pragma once

#include "controllers/objects.h"
#include "controllers/passed_pods.h"
#include "kube/client.h"

namespace trimtab::controllers {

struct JobCalls {
  kube::Client& client;
  const std::string& ownNamespace;
  PassedPods& passedPods;
  api::TrainingJob job;
  std::map<std::string, planner::Pool> pools;    // of its attempt and its target
  std::map<std::string, Pod> pods;               // by name
  std::optional<lifecycle::PodCheck> podCheck;   // the answer to a CheckPod
  std::optional<lifecycle::LimitAttempt> limit;  // once carried out
  std::optional<lifecycle::LaunchAnswer> launch;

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
