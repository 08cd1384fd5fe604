#include "core/planner/prior.h"

#include <algorithm>
#include <cmath>

#include "core/planner/catalog.h"
#include "core/planner/model_size.h"
#include "core/planner/network.h"

namespace trimtab::planner {
namespace {

using api::Precision;

// bench/prior.py fits these four.
constexpr double kFp8Speedup = 1.916;
constexpr double kAttentionCost = 1.338;
// At this width, the work between the matrix products takes as long as they do.
constexpr double kHalfSpeedWidth = 483;
constexpr double kSparseOnTpu = 0.5;

// These are rules of thumb, where nothing is published.
constexpr double kUnpublishedShareOfPeak = 0.45;
// This is the slowest listed chip's, so that an unknown one is never flattered.
constexpr double kUnlistedChipTeraflops = 65;
constexpr double kFp32Speed = 0.5;
// One vCPU with AVX2 sustains about this many operations per second in fp32 matrix products.
constexpr double kVcpuThroughput = 2e10;
constexpr double kQloraSpeed = 0.7;
constexpr double kPyTorchOnTpu = 0.7;
constexpr double kSparseOnGpu = 0.7;
constexpr double kOtherArchitectures = 0.35;
constexpr double kUsualSequence = 4096;
constexpr double kUsualWidth = 4096;

// Returns the model's speed, where that of nothing but large 16-bit matrix products is 1.
double modelFactor(const api::JobSpec& spec, api::Family family) {
  const api::Model& model = spec.model;
  double factor = model.method == api::Method::Qlora ? kQloraSpeed : 1;
  if (model.precision == Precision::Fp32) factor *= kFp32Speed;
  if (family == api::Family::Tpu && spec.framework == api::Framework::PyTorch) factor *= kPyTorchOnTpu;
  if (isSparse(model)) factor *= family == api::Family::Tpu ? kSparseOnTpu : kSparseOnGpu;
  const double products = model.precision == Precision::Fp8 ? 1 / kFp8Speedup : 1;
  if (!isTransformer(spec)) return factor * kOtherArchitectures / products;
  if (!model.parameters) return factor / (products + kHalfSpeedWidth / kUsualWidth);

  const double width = widthOf(model.activeParameters.value_or(*model.parameters));
  // A count of operations that the user gives already has attention in it.
  const double sequence = spec.work.flopsPerStep ? 0 : sequenceLength(spec.work).value_or(kUsualSequence);
  return factor / (products + kAttentionCost * sequence / (6 * width) + kHalfSpeedWidth / width);
}

double arithmeticThroughput(const api::JobSpec& spec, const Shape& shape) {
  const Chip* chip = findChip(shape.accelerator);
  return peakThroughput(shape) *
         (chip != nullptr && chip->shareOfPeak > 0 ? chip->shareOfPeak : kUnpublishedShareOfPeak) *
         modelFactor(spec, api::familyOf(shape.accelerator));
}

// Returns a step's time over that of its arithmetic. Communication partly overlaps with arithmetic, so the
// two add as the sides of a right triangle do.
double slowdown(const api::JobSpec& spec, const Shape& shape, double throughput) {
  return std::hypot(1, communicationSeconds(spec, shape) * throughput / likelyStep(spec).operations);
}

}  // namespace

double peakThroughput(const Shape& shape) {
  const Chip* chip = findChip(shape.accelerator);
  return (chip != nullptr ? chip->teraflops : kUnlistedChipTeraflops) * 1e12 * shape.chips;
}

double expectedThroughput(const api::JobSpec& spec, const Shape& shape) {
  if (shape.accelerator == api::kCpu)
    return kVcpuThroughput * std::max(1.0, spec.needsOn(api::kCpu).demand.requests.cpus);
  const double throughput = arithmeticThroughput(spec, shape);
  return throughput / slowdown(spec, shape, throughput);
}

double shareLostToNetwork(const api::JobSpec& spec, const Shape& shape) {
  return 1 - 1 / slowdown(spec, shape, arithmeticThroughput(spec, shape));
}

}  // namespace trimtab::planner
