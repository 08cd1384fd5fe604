// Carries out a job's actions. Each is safe to repeat. Runs on a worker thread.
#pragma once

#include "clients/kube/client.h"
#include "controllers/dry_run_cache.h"
#include "core/reconciler/batch.h"

namespace trimtab::controllers {

struct JobCalls {
  kube::Client& client;  // It is for the cluster that core::clusterOf() gives for the action.
  const std::string& ownNamespace;
  DryRunCache& dryRuns;
  const api::TrainingJob& job;
  const std::map<std::string, planner::Pool>& pools;
  const std::map<std::string, core::Pod>& pods;
  core::Answers& answers;

  Result<> operator()(const core::CheckPod& action);
  Result<> operator()(const core::CreateWorkload& action);
  Result<> operator()(const core::DeleteWorkload& action);
  Result<> operator()(const core::ReleaseQuota& action);
  Result<> operator()(const core::Launch& action);
  Result<> operator()(const core::LimitAttempt& action);
  Result<> operator()(const core::SaveProfileHistory& action);
  Result<> operator()(const core::UngatePods& action);
  Result<> operator()(const core::StopAttempt& action);
  Result<> operator()(const core::StopPods& action);
  Result<> operator()(const core::RemoveFinalizers& action);
  Result<> operator()(const core::Expire& action);
  Result<> operator()(const core::SetFinalizer& action);
};

// Removes Trimtab's finalizer, so that the pod can disappear.
Result<> dropOutcomeFinalizer(kube::Client& client, const std::string& ns, const std::string& name,
                              const std::string& uid);

}  // namespace trimtab::controllers
