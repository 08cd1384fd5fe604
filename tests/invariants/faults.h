#pragma once

#include "tests/invariants/operator_model.h"

namespace trimtab::invariants {

// False if it is not yet the fault's moment, or there is nothing for it to strike.
bool strike(const Fault& fault, Truth& truth, Ailments& ailments);
// Sets each job's spec.suspend as its user now wants it.
void editSuspensions(Truth& truth);

}  // namespace trimtab::invariants
