// Gaussian process regression. From how far a job's speed was from the prior on some shapes, it predicts how
// far it will be on any other. It works on logarithms, and two shapes are correlated as far as they share a
// family, a chip and a size.
#pragma once

#include <vector>

#include "core/planner/shape.h"

namespace trimtab::planner {

struct Gaussian {
  double mean = 0;
  double spread = 0;  // This is the standard deviation.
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
  // The covariance's Cholesky factor grows by one row with each observation.
  std::vector<std::vector<double>> cholesky_;
  std::vector<double> surprises_;
};

}  // namespace trimtab::planner
