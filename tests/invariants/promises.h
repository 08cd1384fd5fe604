// Holds the operator to what it promises about priorities, ResourceQuotas, budgets and maintenance.
#pragma once

#include "tests/invariants/referee.h"

namespace trimtab::invariants {

// It is called just before a job's status is stored.
void judgeAdmission(Truth& truth, const api::TrainingJob& next, const Shown& shown);

// `clearSighted` is how long the operator has been up, with no watch behind and no call held up.
void judgePromises(const Truth& truth, Duration clearSighted);

}  // namespace trimtab::invariants
