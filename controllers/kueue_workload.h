// The Kueue Workload that holds the quota for one slice's batch Job.
#pragma once

#include "api/training_job.h"
#include "core/state/job_decision.h"

namespace trimtab::controllers {

// The class that gives a job its priority in Kueue. Its name is empty if the job has none.
struct PriorityRef {
  const char* apiVersion;
  const char* kind;
  const char* plural;
  std::string name;
};

PriorityRef priorityRefOf(const api::TrainingJob& job);

// `batchJob` must be as the API server would store it.
Json kueueWorkloadFor(const api::TrainingJob& job, const Json& batchJob, const core::CreateWorkload& request,
                      const PriorityRef& priority, std::int64_t value);

// Returns the patch that takes a placeholder pod out of Kueue's hands, or null if Kueue has not gated it.
Json releaseFromKueue(const Json& pod);

// Returns the Workload as Kueue's own integrations leave it once an evicted job has stopped.
Json withoutQuota(Json workload, Time now);

}  // namespace trimtab::controllers
