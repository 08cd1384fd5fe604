// The Kubernetes objects that run an attempt, and those that make an autoscaler bring nodes.
#pragma once

#include "api/training_job.h"
#include "core/planner/pool.h"

namespace trimtab::controllers {

// The Indexed Job of one slice, whose pods are gated, and pinned to the attempt's nodes. Fails on a template
// whose fields have the wrong types, which the CRD's schema lets through.
Result<Json> batchJobFor(const api::TrainingJob& job, const planner::Pool& pool, const api::Attempt& attempt,
                         int slice = 0, std::span<const std::string> alternatives = {});

// One of that Job's pods, for a dry run.
Json samplePodOf(const Json& batchJob);

// Gives the pods of every attempt their DNS names.
Json serviceFor(const api::TrainingJob& job);

Json placeholderFor(const api::Meta& owner, const planner::Pool& pool, const std::string& name,
                    const std::string& zone, const std::string& image, const api::Requests& requests = {});

}  // namespace trimtab::controllers
