// The Job controller with backoffLimit 0, the scheduler, the kubelets, and the controllers that evict and
// collect the pods of lost nodes.
#pragma once

#include "tests/invariants/truth.h"

namespace trimtab::invariants {

void advanceKubernetes(Truth& truth);

// An eviction gives a `disruption`; a plain DELETE does not.
void deletePod(Pod& pod, Time now, const std::string& disruption = "");
// False if the scheduler would not put it there.
bool tryToBind(Truth& truth, Pod& pod, const Machine& machine);

}  // namespace trimtab::invariants
