// Carries out a pool's actions. Each is safe to repeat. Runs on a worker thread, with copies of what it
// needs.
#pragma once

#include "clients/google/cloud.h"
#include "clients/kube/client.h"
#include "core/capacity/pool_step.h"
#include "core/reconciler/objects.h"

namespace trimtab::controllers {

struct PlaceholderOptions {
  std::string ns;
  std::string image;
};

struct PoolCalls {
  kube::Client& client;
  google::Cloud* cloud;  // It is null if the operator was given no GKE cluster.
  const PlaceholderOptions& placeholderOptions;
  api::Meta meta;
  planner::Pool pool;
  Duration cordonSettle;
  kube::Client* local = &client;  // The AcceleratorPool itself is in this cluster.
  // Any action on the cloud ends by reading the node pool into this.
  std::optional<core::CloudView> cloudView;
  std::optional<core::PoolCheck> check;
  std::vector<core::RequestView> refusedRequests;

  Result<> operator()(const core::HoldNodes& action);
  Result<> operator()(const core::CordonNodes& action);
  Result<> operator()(const core::SetPlaceholders& action);
  Result<> operator()(const core::CheckPool& action);
  Result<> operator()(const core::CreateRequest& action);
  Result<> operator()(const core::DeleteRequest& action);
  Result<> operator()(const core::DescribeNodePool& action);
  Result<> operator()(const core::AddNodes& action);
  Result<> operator()(const core::RemoveNodes& action);
  Result<> operator()(const core::SetFinalizer& action);

  // Takes a refusal as the answer to a check, and returns any other error.
  Result<> noteRefusal(const Error& error);
};

// The merge patch that holds or releases the node, or null if there is nothing to change.
Json holdPatch(const Json& node, const core::HoldNodes& hold);
Result<> setHold(kube::Client& client, const std::string& node, const core::HoldNodes& hold);
// Leaves someone else's cordon as it is.
Result<> setRetiring(kube::Client& client, const std::string& node, bool retiring);

}  // namespace trimtab::controllers
