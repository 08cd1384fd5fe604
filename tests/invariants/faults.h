#pragma once

#include "tests/invariants/driver.h"

namespace trimtab::invariants {

// False if it is not yet the fault's moment, or there is nothing for it to strike.
bool strike(const Fault& fault, Truth& truth, Ailments& ailments);
bool strike(const LinkCut& cut, Truth& truth, Ailments& ailments);
// Does what the jobs' owners would: sets spec.suspend as they now want it, and raises a budget that has run
// out.
void editJobs(Truth& truth);

}  // namespace trimtab::invariants
