#include "api/training_job.h"

#include <charconv>

#include "api/codec.h"
#include "api/names.h"

namespace trimtab::api {

TrainingJob parseTrainingJob(const Json& object) {
  TrainingJob job;
  Reader(object, "", job.errors)("metadata", job.meta);
  const std::string ended = textAt(object, {"metadata", "annotations", kAttemptEndedAnnotation});
  std::from_chars(ended.data(), ended.data() + ended.size(), job.vouchedEnd);
  // The next attempt is numbered after it, and that number goes into names.
  if (job.vouchedEnd > 99999) job.vouchedEnd = 0;
  job.spec = parseJobSpec(jsonAt(object, {"spec"}), job.errors);
  if (std::ranges::count(job.spec.after, job.meta.name) > 0)
    job.errors.push_back({"spec.after", "names the job itself; list only the jobs that must succeed first"});
  job.status = parseJobStatus(jsonAt(object, {"status"}), job.errors);
  // The first release stored no revision, and took the step from a gauge and the total from the spec.
  if (Progress& progress = job.status.progress; !job.status.revision && !job.status.attempts.empty()) {
    progress.totalSteps = job.spec.work.steps;
    if (progress.step || job.status.setbacks.furthestStep) progress.signal = StepSignal::Gauge;
  }
  if (predates(job.status.cost.meter, job.meta)) job.status.cost.meter.rate = {};
  return job;
}

}  // namespace trimtab::api
