// How fast one job would run on any shape. The prior is corrected by what has been measured, using Bayesian
// model averaging over two Gaussian processes. In the first model the chips set the pace, and tuning and
// scaling explain the rest. In the second, the fastest run met a ceiling such as its input pipeline.
#pragma once

#include "api/training_job.h"
#include "core/planner/gaussian_process.h"
#include "core/planner/prior.h"

namespace trimtab::planner {

// A pace is the share of the whole job that is done per second.
struct Speed {
  double pace = 0;
  double cautious = 0;    // The pace is very likely at least this.
  double optimistic = 0;  // It is very likely at most this.
  // A trial is worth this pace, since the job can leave again if it is disappointed.
  double hopeful = 0;
  std::optional<double> stepsPerSecond;
  api::SpeedSource source = api::SpeedSource::Unknown;
  bool tried = false;
};

class Forecast {
 public:
  // `asked` is the shape that work.expectedRuntime refers to, and `trial` the training time that it costs to
  // try a shape. A measurement that does not say its nodes is taken to be of the `offered` shape that has the
  // fewest. The job must outlive the forecast.
  Forecast(const api::TrainingJob& job, const Shape& asked, Duration trial,
           std::span<const Shape> offered = {});

  Speed speedOn(const Shape& shape) const;
  // The share of the whole job that is left.
  double remaining() const;
  // What holds the job back on a shape that it has run on, or empty.
  std::string diagnose(const Shape& shape) const;

 private:
  struct Evidence {
    Shape shape;
    double pace = 0;
    // It is null if the evidence is the user's own estimate.
    const api::Measurement* measurement = nullptr;
  };

  void gatherEvidence(std::span<const Shape> offered);
  double priorPace(const Shape& shape) const { return expectedThroughput(job_.spec, shape) / operations_; }
  double offset(const Evidence& evidence) const;
  void weighModels();
  Speed estimate(const Shape& shape) const;
  const Evidence* evidenceOn(const Shape& shape) const;
  const Evidence* hostBoundEvidence() const;

  const api::TrainingJob& job_;
  Duration trial_;
  double operations_ = 0;  // The whole job takes this many operations.
  bool lengthKnown_ = true;
  std::vector<Evidence> evidence_;
  std::optional<Evidence> onCpus_;  // It is kept apart, because it says nothing about any accelerator.
  double fastest_ = 0;
  GaussianProcess chipBound_{0};
  GaussianProcess belowCeiling_{0};
  double ceilingOdds_ = 0;  // This is the probability of the second model.
};

}  // namespace trimtab::planner
