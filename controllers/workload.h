// The Kubernetes objects that run an attempt, and those that make an autoscaler bring nodes.
#pragma once

#include <nlohmann/json.hpp>

#include "api/training_job.h"
#include "core/capacity/pool_decision.h"
#include "core/state/job_decision.h"

namespace trimtab::controllers {

// The labels of everything that belongs to a job.
Json labelsOf(const api::Meta& job);

// The Indexed Job of one slice, whose pods are gated, and steered to the attempt's nodes. Fails on a template
// whose fields have the wrong types, which the CRD's schema lets through.
Result<Json> batchJobFor(const api::TrainingJob& job, const planner::Pool& pool, const api::Attempt& attempt,
                         int slice = 0, const core::Launch& launch = {});

// One of that Job's pods, for a dry run.
Json samplePodOf(const Json& batchJob);

// Gives the pods of every attempt their DNS names.
Json serviceFor(const api::TrainingJob& job, const api::Placement& placement = {});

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
