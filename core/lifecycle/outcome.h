// Judges an attempt by its pods. The batch Job's own conditions are never used: they call an evicted
// pod that saved and exited 0 complete.
#pragma once

#include "core/state/causes.h"
#include "core/state/job_observation.h"

namespace trimtab::core {

struct Outcome {
  api::AttemptEnd end = api::AttemptEnd::Failed;
  std::optional<api::Cause> cause;
  std::string message;
  Boxed<api::Failure> failure;
};

// Writes the outcome into the attempt, in place of any earlier one.
void record(api::Attempt& attempt, Outcome outcome);

// Says why the attempt has ended, or returns nothing if it has not.
std::optional<Outcome> judgeAttempt(const api::Attempt& attempt, const std::vector<PodView>& pods);

// A pod's last status can show that its kubelet or the cluster stopped it, which overturns the first verdict.
std::optional<Outcome> reviseVerdict(const api::Attempt& attempt, const std::vector<PodView>& pods);

// Whether its trainers exited of their own accord. Their logs are then worth keeping, and a disruption may
// yet show.
bool endedByItself(const api::Attempt& attempt);

// Whether Trimtab stopped it, and gave it time to save.
bool wasPlanned(const api::Attempt& attempt);
// Whether it was planned, and the trainer was not killed in the middle of its save.
bool savedAtItsEnd(const api::Attempt& attempt);

bool allTrainersSucceeded(const api::Attempt& attempt, const std::vector<PodView>& pods);

}  // namespace trimtab::core
