// Jobs that can never run, one for each cause, and the bound on what they may spend.
#pragma once

#include "tests/invariants/truth.h"

namespace trimtab::invariants {

inline constexpr const char* kUnboundClaim = "unbound";

const char* nameOf(Defect defect);
api::TrainingJob jobWith(Defect defect);

// These return true if the defect keeps the pod from being scheduled, and from starting.
bool keepsUnscheduled(Truth& truth, Pod& pod);
bool keepsFromStarting(Truth& truth, Pod& pod);
// Ends or hangs the gang's trainers if the job has a defect, and returns whether it has.
bool keepsFromTraining(Truth& truth, Gang& gang);
// Fills in what the kubelet says of a pod that the defect has ended.
void reportDefect(const Truth& truth, Pod& pod);

void judgeLoss(const Truth& truth, const api::TrainingJob& next);

}  // namespace trimtab::invariants
