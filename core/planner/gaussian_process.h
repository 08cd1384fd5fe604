// How far a job is from the prior on any shape, given how far it was on some: Gaussian regression on the
// logarithm, in which shapes are alike as far as they share a family, a chip and a size.
#pragma once

#include <vector>

#include "core/planner/prior.h"

namespace trimtab::planner {

struct Gaussian {
  double mean = 0;
  double spread = 0;  // the standard deviation
};

class GaussianProcess {
 public:
  // `commonSpread` is the doubt that applies to every shape alike.
  explicit GaussianProcess(double commonSpread) : commonSpread_(commonSpread) {}

  Gaussian at(const Shape& shape) const;
  // Returns how likely the value was beforehand, as a density.
  double observe(const Shape& shape, double value);

 private:
  double covariance(const Shape& first, const Shape& second) const;
  std::vector<double> whitened(const Shape& shape) const;

  double commonSpread_;
  std::vector<Shape> shapes_;
  std::vector<std::vector<double>> cholesky_;  // grown by one row with each observation
  std::vector<double> surprises_;
};

}  // namespace trimtab::planner
