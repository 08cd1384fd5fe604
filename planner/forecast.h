// How fast one job would run on any shape: the prior, corrected by what has been measured.
#pragma once

#include "api/training_job.h"
#include "planner/prior.h"

namespace trimtab::planner {

struct Speed {
  double jobsPerSecond = 0;  // one over the time that the whole job takes
  std::optional<double> stepsPerSecond;
  api::SpeedSource source = api::SpeedSource::Unknown;
};

// True if something other than the chips, such as the input pipeline, set the measured pace.
bool leftChipsWaiting(const api::Measurement& measurement, const std::vector<api::Measurement>& all);

class Forecast {
 public:
  // `asked` is the shape that work.expectedRuntime refers to. The job must outlive the forecast.
  Forecast(const api::TrainingJob& job, const Shape& asked);

  Speed speedOn(const Shape& shape) const;
  // The share of the whole job that is left.
  double remaining() const;

 private:
  double paceOf(const api::Measurement& measurement) const;
  double correctedPace(const Shape& shape) const;

  const api::TrainingJob& job_;
  double operations_ = 0;  // in the whole job
  bool lengthKnown_ = true;
};

}  // namespace trimtab::planner
