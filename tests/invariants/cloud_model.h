// GKE: instance groups that boot and recreate VMs, the Nodes of those VMs, and the cluster autoscaler.
#pragma once

#include "core/capacity/pool_step.h"
#include "tests/invariants/truth.h"

namespace trimtab::invariants {

void createPools(Truth& truth, const std::set<std::string>& memberPools);
void advanceCloud(Truth& truth);

core::CloudView describePool(const Truth& truth, const std::string& pool);
void growPool(Truth& truth, const std::string& pool, const std::string& zone, int total);
void deleteMachine(Truth& truth, Machine& machine);
// A slice loses all its hosts at once.
void preempt(Truth& truth, const Machine& victim, bool graceful);

}  // namespace trimtab::invariants
