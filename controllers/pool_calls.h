// Carries out a pool's actions. Each is safe to repeat. Runs on a worker thread, with copies of what it
// needs.
#pragma once

#include "cloud/cloud.h"
#include "core/reconciler/objects.h"
#include "kube/client.h"
#include "lifecycle/pool_step.h"

namespace trimtab::controllers {

struct PlaceholderOptions {
  std::string space;
  std::string image;
};

struct PoolCalls {
  kube::Client& client;
  cloud::Cloud* cloud;  // null if the operator was given no cluster
  const PlaceholderOptions& placeholderOptions;
  api::Meta meta;
  planner::Pool pool;
  Duration cordonSettle;
  std::optional<lifecycle::CloudView> cloudView;  // a fresh look, after any action on the cloud

  Result<> operator()(const lifecycle::HoldNodes& action);
  Result<> operator()(const lifecycle::CordonNodes& action);
  Result<> operator()(const lifecycle::SetPlaceholders& action);
  Result<> operator()(const lifecycle::LookAtCloud& action);
  Result<> operator()(const lifecycle::AddNodes& action);
  Result<> operator()(const lifecycle::RemoveNodes& action);
};

Result<> setHold(kube::Client& client, const std::string& node, bool held);
// Leaves someone else's cordon as it is.
Result<> setRetiring(kube::Client& client, const std::string& node, bool retiring);

}  // namespace trimtab::controllers
