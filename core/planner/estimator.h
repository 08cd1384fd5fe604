// Works out how long one job would take on a placement, and what it would cost there. That allows for its
// start, for preemptions, for the end of its nodes' run and for egress.
#pragma once

#include "core/planner/stock.h"

namespace trimtab::planner {

class Estimator {
 public:
  // Everything that it is given must outlive it.
  Estimator(const api::TrainingJob& job, std::span<const Offering> offerings, const Assumptions& assumptions,
            Time now);

  // The shape that work.expectedRuntime refers to.
  const Shape& asked() const { return asked_; }
  const Forecast& forecast() const { return forecast_; }
  Duration startup() const { return startup_; }

  const Speed& speedOn(const Shape& shape);
  std::optional<Duration> cautiousTime(const Offering& offering, const api::Placement& placement);
  // `stillStarting` is set only for the live attempt.
  Candidate estimate(const Offering& offering, const api::Placement& placement, const Fit& fit,
                     std::optional<Duration> stillStarting = std::nullopt);

 private:
  double unsavedSeconds(const Candidate& candidate, double training) const;
  Duration unbrokenTimeIn(const std::string& pool) const;
  void allowForPreemptions(Candidate& candidate, const Offering& offering, double training,
                           Duration restore) const;
  Duration bootOf(const Offering& offering) const;
  Duration waitOf(const Offering& offering) const;
  Duration saveTime() const;
  void allowForRunLimit(Candidate& candidate, const Pool& pool, const Fit& fit, double training) const;
  Duration afterOverruns(Duration training, const api::Placement& placement) const;
  bool hasCheckpoint() const;
  void allowForEgress(Candidate& candidate, Money transfer, bool restores) const;

  const api::TrainingJob& job_;
  const Assumptions& assumptions_;
  Time now_;
  Duration startup_;
  std::string localRegion_;
  StockEstimates stock_;
  Shape asked_;
  Forecast forecast_;
  std::vector<std::pair<Shape, Speed>> speeds_;
};

}  // namespace trimtab::planner
