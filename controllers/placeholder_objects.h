// The Kubernetes objects that make an autoscaler bring nodes.
#pragma once

#include "controllers/object_parts.h"
#include "core/capacity/pool_decision.h"

namespace trimtab::controllers {

Json placeholderFor(const api::Meta& owner, const planner::Pool& pool, const std::string& name,
                    const std::string& zone, const std::string& image, const api::Requests& requests = {});

struct RequestObjects {
  Json podTemplate;
  Json provisioningRequest;
};

// Both belong to the pool, so that deleting the pool cancels the request.
RequestObjects requestObjectsFor(const api::Meta& owner, const planner::Pool& pool,
                                 const core::CreateRequest& request, const std::string& image);

}  // namespace trimtab::controllers
