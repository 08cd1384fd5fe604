// How fast one job would run on any shape: the prior, corrected by what has been measured.
//
// Two accounts of the measurements are weighed against each other. In one the chips set the pace, and
// tuning and scaling explain the rest. In the other the fastest run met a ceiling, such as its input
// pipeline.
#pragma once

#include "api/training_job.h"
#include "core/planner/gaussian_process.h"

namespace trimtab::planner {

// Paces are in jobs a second: one over the time that the whole job takes.
struct Speed {
  double pace = 0;
  double cautious = 0;  // it is very likely at least this
  double hopeful = 0;   // what trying it is worth, given that the job can leave again if it disappoints
  std::optional<double> stepsPerSecond;
  api::SpeedSource source = api::SpeedSource::Unknown;
  bool tried = false;
};

class Forecast {
 public:
  // `asked` is the shape that work.expectedRuntime refers to, and `trial` the training time that it costs to
  // try a shape. The job must outlive the forecast.
  Forecast(const api::TrainingJob& job, const Shape& asked, Duration trial);

  Speed speedOn(const Shape& shape) const;
  // The share of the whole job that is left.
  double remaining() const;
  // What holds the job back on a shape that it has run on, or empty.
  std::string diagnose(const Shape& shape) const;

 private:
  struct Evidence {
    Shape shape;
    double pace = 0;
    const api::Measurement* measurement = nullptr;  // null for the user's guess
  };

  void gatherEvidence();
  double priorPace(const Shape& shape) const { return expectedThroughput(job_.spec, shape) / operations_; }
  double offset(const Evidence& evidence) const;
  void weighAccounts();
  Speed estimate(const Shape& shape) const;

  const api::TrainingJob& job_;
  Duration trial_;
  double operations_ = 0;  // in the whole job
  bool lengthKnown_ = true;
  std::vector<Evidence> evidence_;
  double fastest_ = 0;
  GaussianProcess chipBound_{0};
  GaussianProcess belowCeiling_{0};
  double ceilingOdds_ = 0;  // the probability of the second account
};

}  // namespace trimtab::planner
