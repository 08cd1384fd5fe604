#include "core/planner/prior.h"

#include <algorithm>
#include <cmath>

#include "core/planner/catalog.h"

namespace trimtab::planner {
namespace {

using api::Method;
using api::Precision;

// Fitted by bench/prior.py.
constexpr double kFp8Speedup = 1.632;
constexpr double kAttentionExponent = -1.116;
constexpr double kSmallnessExponent = -0.059;
constexpr double kSmallModel = 1e9;

// Rules of thumb, where nothing is published.
constexpr double kUnpublishedShareOfPeak = 0.4;
// This is the slowest listed chip's, so that an unknown one is never flattered.
constexpr double kUnlistedChipTeraflops = 65;
constexpr double kFp32Speed = 0.5;
// One vCPU with AVX2 sustains about this many operations per second in fp32 matrix products.
constexpr double kVcpuThroughput = 2e10;
constexpr double kQloraSpeed = 0.7;
constexpr double kPyTorchOnTpu = 0.7;
constexpr double kSparseOnTpu = 0.7;
constexpr double kUsualSequence = 4096;
constexpr double kUsualTokensPerStep = 262144;

// With this many tokens per chip in each step, communication takes as long as computing.
double tokensToHideLink(const Chip* chip) {
  if (chip != nullptr && chip->dimensions > 0) return 100;
  const bool overPcie = chip == nullptr || chip->shareOfPeak == 0;
  return overPcie ? 4000 : 200;
}

double modelFactor(const api::JobSpec& spec) {
  const api::Model& model = spec.model;
  double factor = model.method == Method::Qlora ? kQloraSpeed : 1;
  if (model.precision == Precision::Fp8) factor *= kFp8Speedup;
  if (model.precision == Precision::Fp32) factor *= kFp32Speed;
  if (!model.parameters) return factor;

  const api::Work& work = spec.work;
  const double sequence =
      work.tokensPerStep && work.globalBatchSize
          ? static_cast<double>(*work.tokensPerStep) / static_cast<double>(*work.globalBatchSize)
          : kUsualSequence;
  const double width = 2.1 * std::cbrt(*model.parameters);
  if (model.architecture != api::Architecture::Convolutional)
    factor *= std::pow(1 + sequence / (6 * width), kAttentionExponent);
  return factor * std::pow(std::max(1.0, kSmallModel / *model.parameters), kSmallnessExponent);
}

}  // namespace

Shape shapeOf(const std::string& accelerator, int chips) {
  return {accelerator, accelerator == api::kCpu ? 1 : chips};
}

// Full training holds weights, gradients and Adam's state in 16 bytes a parameter; the rest is for
// activations.
MemoryNeed expectedMemory(const api::Model& model) {
  if (model.memoryBytes) return {*model.memoryBytes, *model.memoryBytes};
  const double parameters = model.parameters.value_or(0);
  if (model.method == Method::Full) return {16 * parameters, 20 * parameters};
  const double weights = model.method == Method::Qlora ? 0.6 : (model.precision == Precision::Fp32 ? 4 : 2);
  return {weights * parameters, 1.5 * weights * parameters};
}

std::optional<double> operationsPerStep(const api::JobSpec& spec) {
  if (!spec.model.parameters || !spec.work.tokensPerStep) return std::nullopt;
  // Adapters skip the weights' gradients, a third of the work.
  const double perParameterAndToken = spec.model.method == Method::Full ? 6 : 4;
  return perParameterAndToken * *spec.model.parameters * static_cast<double>(*spec.work.tokensPerStep);
}

double peakThroughput(const Shape& shape) {
  const Chip* chip = findChip(shape.accelerator);
  return (chip != nullptr ? chip->teraflops : kUnlistedChipTeraflops) * 1e12 * shape.chips;
}

double expectedThroughput(const api::JobSpec& spec, const Shape& shape) {
  if (shape.accelerator == api::kCpu)
    return kVcpuThroughput * std::max(1.0, spec.needsOn(api::kCpu).demand.requests.cpus);
  const Chip* chip = findChip(shape.accelerator);
  double share = (chip != nullptr && chip->shareOfPeak > 0 ? chip->shareOfPeak : kUnpublishedShareOfPeak) *
                 modelFactor(spec);
  if (api::familyOf(shape.accelerator) == api::Family::Tpu) {
    if (spec.framework == api::Framework::PyTorch) share *= kPyTorchOnTpu;
    if (spec.model.architecture == api::Architecture::Sparse) share *= kSparseOnTpu;
  }
  const double tokens =
      spec.work.tokensPerStep ? static_cast<double>(*spec.work.tokensPerStep) : kUsualTokensPerStep;
  return peakThroughput(shape) * share / (1 + tokensToHideLink(chip) * (shape.chips - 1) / tokens);
}

}  // namespace trimtab::planner
