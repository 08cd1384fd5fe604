#include "planner/prior.h"

#include <algorithm>
#include <cmath>

#include "planner/catalog.h"

namespace trimtab::planner {
namespace {

using api::Method;
using api::Precision;

constexpr double kShareOfPeak = 0.4;
constexpr double kUnlistedChipTeraflops = 65;  // the slowest listed, so that the unknown is never flattered
constexpr double kFp8Speedup = 1.3;
constexpr double kFp32Speed = 0.5;
constexpr double kPyTorchOnTpu = 0.7;
constexpr double kSparseOnTpu = 0.7;

// Efficiency kept with each doubling of the chips.
constexpr double kTpuDoubling = 0.99;
constexpr double kGpuDoublingWithinHost = 0.985;
constexpr double kGpuDoublingAcrossHosts = 0.94;
constexpr int kGpusPerHost = 8;

double scalingEfficiency(const Shape& shape) {
  const double doublings = std::log2(shape.chips);
  if (api::familyOf(shape.accelerator) == api::Family::Tpu) return std::pow(kTpuDoubling, doublings);
  const double withinHost = std::min(doublings, std::log2(kGpusPerHost));
  return std::pow(kGpuDoublingWithinHost, withinHost) *
         std::pow(kGpuDoublingAcrossHosts, doublings - withinHost);
}

// Full training holds weights, gradients and Adam's state in 16 bytes; the rest is room for activations.
double bytesPerParameter(const api::Model& model) {
  if (model.method == Method::Full) return 20;
  if (model.method == Method::Qlora) return 1;
  return model.precision == Precision::Fp32 ? 6 : 3;
}

}  // namespace

std::optional<double> memoryNeeded(const api::Model& model) {
  if (model.memoryBytes || !model.parameters) return model.memoryBytes;
  return *model.parameters * bytesPerParameter(model);
}

std::optional<double> operationsPerStep(const api::JobSpec& spec) {
  if (!spec.model.parameters || !spec.work.tokensPerStep) return std::nullopt;
  // Adapters skip the weights' gradients, a third of the work.
  const double perParameterAndToken = spec.model.method == Method::Full ? 6 : 4;
  return perParameterAndToken * *spec.model.parameters * static_cast<double>(*spec.work.tokensPerStep);
}

double expectedThroughput(const api::JobSpec& spec, const Shape& shape) {
  const Chip* chip = findChip(shape.accelerator);
  double perChip = (chip != nullptr ? chip->teraflops : kUnlistedChipTeraflops) * 1e12 * kShareOfPeak;
  if (spec.model.precision == Precision::Fp8) perChip *= kFp8Speedup;
  if (spec.model.precision == Precision::Fp32) perChip *= kFp32Speed;
  if (api::familyOf(shape.accelerator) == api::Family::Tpu) {
    if (spec.framework == api::Framework::PyTorch) perChip *= kPyTorchOnTpu;
    if (spec.model.architecture == api::Architecture::Sparse) perChip *= kSparseOnTpu;
  }
  return perChip * shape.chips * scalingEfficiency(shape);
}

}  // namespace trimtab::planner
