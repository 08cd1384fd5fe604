// The Kubernetes objects that run an attempt.
#pragma once

#include "api/training_job.h"
#include "controllers/object_parts.h"
#include "core/state/job_decision.h"

namespace trimtab::controllers {

// The Indexed Job of one slice, whose pods are gated, and steered to the attempt's nodes. Fails on a template
// whose fields have the wrong types, which the CRD's schema lets through.
Result<Json> batchJobFor(const api::TrainingJob& job, const planner::Pool& pool, const api::Attempt& attempt,
                         int slice = 0, const core::Launch& launch = {});

// One of that Job's pods, for a dry run.
Json samplePodOf(const Json& batchJob);

// Gives the pods of every attempt their DNS names.
Json serviceFor(const api::TrainingJob& job, const api::Placement& placement = {});

}  // namespace trimtab::controllers
