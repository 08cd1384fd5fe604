// Holds what the operator stores and asks for against the truth. A breach throws, naming the invariant.
#pragma once

#include "core/capacity/pool_step.h"
#include "tests/invariants/truth.h"

namespace trimtab::invariants {

// How long an operator that sees everything may take to react.
inline constexpr Duration kReactionTime = 30s;

// What the operator had been shown when it decided. It is not blamed for what it could not have known.
struct Shown {
  Time decidedAt;
  Time podsAsOf;
  Time nodesAsOf;
  Time cloudAsOf;
  std::optional<core::MetricsSample> sample;
};

[[noreturn]] void breach(const std::string& invariant, const std::string& how);

// Each is called just before the write or the call takes effect.
void judgeStatus(Truth& truth, const api::TrainingJob& next, const Shown& shown);
void judgeStatus(const Truth& truth, const api::AcceleratorPool& next, const Shown& shown);
void judgeRequest(const Truth& truth, const NodePool& pool, const core::AddNodes& request,
                  const Shown& shown);
void judgeRequest(const Truth& truth, const NodePool& pool, const core::RemoveNodes& request,
                  const Shown& shown);
void judgeLaunch(const Truth& truth, const api::TrainingJob& job);
void judgeRemoval(const Truth& truth, const Machine& machine);

// `clearSighted` is how long the operator has been up with no watch behind.
void judgeGangs(const Truth& truth, Duration clearSighted);

// What is still to happen before everything is over; empty if nothing.
std::string unfinishedBusiness(const Truth& truth);

}  // namespace trimtab::invariants
