// How much arithmetic and memory a job's model needs, as far as its spec says. docs/concepts/estimates.md
// explains the figures.
#pragma once

#include "api/job_spec.h"

namespace trimtab::planner {

// Whether the model's work is counted in tokens.
bool isTransformer(const api::JobSpec& spec);
bool isSparse(const api::Model& model);

// The hidden size of a transformer with this many parameters.
double widthOf(double parameters);
// The tokens in one sequence, if the spec says.
std::optional<double> sequenceLength(const api::Work& work);

double operationsPerParameterAndToken(const api::Model& model);
// Returns the operations in one step, attention aside, or nothing if the spec does not say enough.
std::optional<double> operationsPerStep(const api::JobSpec& spec);

// This is what the spec says of one step, with usual values for what it leaves out. It serves only to weigh
// communication against arithmetic.
struct Step {
  double parameters;
  double tokens;
  double operations;
};
Step likelyStep(const api::JobSpec& spec);

// Says why the job's length cannot be estimated, and which fields would give it.
std::string whyLengthIsUnknown(const api::JobSpec& spec);

// The bytes that the weights, their gradients and the optimizer's state take for each parameter.
double stateBytesPerParameter(const api::Model& model);
double weightBytesPerParameter(const api::Model& model);

// These are bytes over all chips.
struct MemoryNeed {
  double minimum = 0;      // With less, the job certainly does not fit.
  double likely = 0;       // With less, it may not fit.
  double activations = 0;  // This much of both grows with the length of a sequence.
};

// All are zero if the spec does not say enough.
MemoryNeed expectedMemory(const api::JobSpec& spec, int chips);

}  // namespace trimtab::planner
