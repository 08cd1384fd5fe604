#include "core/planner/gaussian_process.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace trimtab::planner {
namespace {

// Standard deviations of the logarithm. Code that was written for GPUs is often untuned on TPUs.
constexpr double kGpuSpread = 0.15;
constexpr double kTpuSpread = 0.4;
constexpr double kChipSpread = 0.1;
constexpr double kDoublingSpread = 0.08;
constexpr double kShapeSpread = 0.04;
// The network may be slower or faster than listed, which says nothing of a run on one node.
constexpr double kNetworkSpread = 0.1;

double square(double value) { return value * value; }
double doublings(const Shape& shape) { return std::log2(shape.chips / 8.0); }
double dot(const std::vector<double>& first, const std::vector<double>& second) {
  return std::inner_product(first.begin(), first.end(), second.begin(), 0.0);
}

}  // namespace

double GaussianProcess::covariance(const Shape& first, const Shape& second) const {
  double shared = square(commonSpread_) + square(kDoublingSpread) * doublings(first) * doublings(second);
  const api::Family family = api::familyOf(first.accelerator);
  if (family == api::familyOf(second.accelerator))
    shared += square(family == api::Family::Tpu ? kTpuSpread : kGpuSpread);
  if (first.accelerator == second.accelerator) shared += square(kChipSpread);
  if (first.accelerator == second.accelerator && first.nodes > 1 && second.nodes > 1)
    shared += square(kNetworkSpread);
  return shared;
}

std::vector<double> GaussianProcess::whitened(const Shape& shape) const {
  std::vector<double> row;
  row.reserve(shapes_.size() + 1);
  for (std::size_t index = 0; index < shapes_.size(); ++index) {
    row.push_back((covariance(shape, shapes_[index]) - dot(row, cholesky_[index])) / cholesky_[index][index]);
  }
  return row;
}

Gaussian GaussianProcess::at(const Shape& shape) const {
  const auto row = whitened(shape);
  return {dot(row, surprises_), std::sqrt(covariance(shape, shape) + square(kShapeSpread) - dot(row, row))};
}

double GaussianProcess::observe(const Shape& shape, double value) {
  const Gaussian expected = at(shape);
  cholesky_.push_back(whitened(shape));
  cholesky_.back().push_back(expected.spread);
  shapes_.push_back(shape);
  surprises_.push_back((value - expected.mean) / expected.spread);
  return std::exp(-square(surprises_.back()) / 2) / (expected.spread * std::sqrt(2 * std::numbers::pi));
}

}  // namespace trimtab::planner
