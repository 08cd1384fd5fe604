// Judges an attempt by its pods. The batch Job's own conditions are never used: they call an evicted
// pod that saved and exited 0 complete.
#pragma once

#include "core/state/job_observation.h"

namespace trimtab::core {

inline constexpr const char* kHostOutOfMemory = "OOMKilled";

struct Outcome {
  api::AttemptEnd end = api::AttemptEnd::Failed;
  std::string message;
  std::optional<api::Failure> failure;
};

// Says why the attempt has ended, or returns nothing if it has not.
std::optional<Outcome> judgeAttempt(const api::Attempt& attempt, const std::vector<PodView>& pods);

// The first pod that Kubernetes says was taken away, as a preemption.
std::optional<Outcome> findDisruption(const std::vector<PodView>& pods);

// Whether its trainers exited of their own accord. Their logs are then worth keeping, and a disruption may
// yet show.
bool endedByItself(const api::Attempt& attempt);

// Whether Trimtab stopped it, and gave it time to save.
bool wasPlanned(const api::Attempt& attempt);

bool allTrainersSucceeded(const api::Attempt& attempt, const std::vector<PodView>& pods);

}  // namespace trimtab::core
