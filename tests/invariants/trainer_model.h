// Trainers that keep the contract: they resume from the checkpoint, and on SIGTERM save and exit 0.
#pragma once

#include "tests/invariants/truth.h"

namespace trimtab::invariants {

void advanceTrainers(Truth& truth);
// SIGTERM.
void terminate(Truth& truth, Pod& pod);
// What a working Prometheus would say of the attempt.
core::MetricsSample measure(Truth& truth, const std::string& job, int attempt);

}  // namespace trimtab::invariants
