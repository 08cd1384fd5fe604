#include "core/planner/model_size.h"

#include <algorithm>
#include <cmath>

namespace trimtab::planner {
namespace {

using api::Architecture;
using api::Method;

// With fewer "tokens" in each example than this, the spec is counting images or rows.
constexpr double kShortestSequence = 8;
// Transformer is the default architecture, so it is believed only with tokens, or from this many parameters
// up.
constexpr double kOnlyTransformers = 1e9;
// Tensor parallelism seldom spreads one sequence over more chips than this.
constexpr int kChipsPerSequence = 8;

// This is the least that a trainer keeps, with full recomputation: each layer's input at 2 bytes a value, and
// the 34 bytes a value of the layer that it is working on (Korthikanti et al., 2022).
double activationBytesPerToken(double parameters) {
  const double width = widthOf(parameters);
  const double layers = parameters / (12 * width * width);
  return width * (2 * layers + 34);
}

}  // namespace

bool isTransformer(const api::JobSpec& spec) {
  const Architecture architecture = spec.model.architecture;
  return (architecture == Architecture::Transformer || architecture == Architecture::Sparse) &&
         sequenceLength(spec.work).value_or(kShortestSequence) >= kShortestSequence &&
         (spec.work.tokensPerStep || !spec.work.flopsPerStep || spec.model.parameters >= kOnlyTransformers);
}

bool isSparse(const api::Model& model) {
  return model.activeParameters ? model.activeParameters < model.parameters
                                : model.architecture == Architecture::Sparse;
}

double widthOf(double parameters) { return 2.1 * std::cbrt(parameters); }

std::optional<double> sequenceLength(const api::Work& work) {
  if (!work.tokensPerStep || !work.globalBatchSize) return std::nullopt;
  return static_cast<double>(*work.tokensPerStep) / static_cast<double>(*work.globalBatchSize);
}

// Adapters skip the weights' gradients, which are a third of the work.
double operationsPerParameterAndToken(const api::Model& model) {
  return model.method == Method::Full ? 6 : 4;
}

std::optional<double> operationsPerStep(const api::JobSpec& spec) {
  if (spec.work.flopsPerStep) return spec.work.flopsPerStep;
  const auto parameters = spec.model.activeParameters ? spec.model.activeParameters : spec.model.parameters;
  if (!isTransformer(spec) || !parameters || !spec.work.tokensPerStep) return std::nullopt;
  return operationsPerParameterAndToken(spec.model) * *parameters *
         static_cast<double>(*spec.work.tokensPerStep);
}

Step likelyStep(const api::JobSpec& spec) {
  constexpr double kUsualTokensPerStep = 1048576;
  constexpr double kUsualParameters = 1e9;
  // Tokens alone say too little of a model to hold its network against a size that the user chose.
  const double tokens = isTransformer(spec) && spec.model.parameters && spec.work.tokensPerStep
                            ? static_cast<double>(*spec.work.tokensPerStep)
                            : kUsualTokensPerStep;
  const auto operations = operationsPerStep(spec);
  const double parameters =
      spec.model.parameters.value_or(operations ? *operations / (6 * tokens) : kUsualParameters);
  return {parameters, tokens, operations.value_or(6 * parameters * tokens)};
}

std::string whyLengthIsUnknown(const api::JobSpec& spec) {
  if (operationsPerStep(spec)) return "the number of steps is unknown; give spec.work.steps";
  if (!isTransformer(spec))
    return "tokens do not describe this model's work; give spec.work.flopsPerStep with work.steps, or "
           "spec.work.expectedRuntime";
  return "the spec does not say how much work there is; give spec.work.expectedRuntime, or work.steps with "
         "work.tokensPerStep and model.parameters, or work.steps with work.flopsPerStep";
}

double weightBytesPerParameter(const api::Model& model) {
  if (model.method == Method::Qlora) return 0.6;
  return model.precision == api::Precision::Fp32 ? 4 : 2;
}

double stateBytesPerParameter(const api::Model& model) {
  return model.method == Method::Full ? 16 : weightBytesPerParameter(model);
}

MemoryNeed expectedMemory(const api::JobSpec& spec, int chips) {
  const api::Model& model = spec.model;
  if (model.memoryBytes) return {*model.memoryBytes, *model.memoryBytes};
  if (!model.parameters) return {};
  const double state = stateBytesPerParameter(model) * *model.parameters;
  const double sequences = std::ceil(static_cast<double>(chips) / kChipsPerSequence);
  const double activations =
      isTransformer(spec) ? sequences * sequenceLength(spec.work).value_or(0) *
                                activationBytesPerToken(model.activeParameters.value_or(*model.parameters))
                          : 0;
  // Buffers, and the activations of short sequences, usually take this share more.
  const double usual = state * (model.method == Method::Full ? 0.25 : 0.5);
  return {state + activations, state + std::max(usual, 2 * activations), activations};
}

}  // namespace trimtab::planner
