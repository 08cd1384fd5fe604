#pragma once

#include "api/job_spec.h"
#include "api/job_status.h"

namespace trimtab::api {

struct TrainingJob {
  static constexpr const char* kKind = "TrainingJob";

  Meta meta;
  JobSpec spec;
  JobStatus status;
  std::vector<FieldError> errors;  // The spec is usable only if there are none.
  int vouchedEnd = 0;              // See kAttemptEndedAnnotation.

  // The step at which training is complete, as the spec or else the trainer's log gives it.
  std::optional<std::int64_t> steps() const {
    return spec.work.steps ? spec.work.steps : status.progress.totalSteps;
  }

  // Whether it has finished, with no edit since that may make it run again. An operator of the first release
  // records no generation.
  bool isOver() const {
    return status.finished() &&
           (status.observedGeneration == 0 || status.observedGeneration == meta.generation);
  }

  std::optional<Time> deadline() const {
    return spec.goal.within ? meta.created + *spec.goal.within : spec.goal.by;
  }
};

// Never fails, so that one bad object cannot hide the others; see TrainingJob::errors.
TrainingJob parseTrainingJob(const Json& object);

}  // namespace trimtab::api
