// Kueue's scheduler, and its controller for batch Jobs with prebuilt Workloads.
#pragma once

#include "core/reconciler/reconciler.h"
#include "tests/invariants/truth.h"

namespace trimtab::invariants {

void advanceKueue(Truth& truth);
// Returns whether there was an admitted Workload to evict.
bool evictWorkload(Truth& truth, int victim);

// These tell the Reconciler of the queues and flavors, which never change, and of the rest.
void showQueues(core::Reconciler& reconciler, const std::string& cluster);
void showWorkloads(core::Reconciler& reconciler, const std::string& cluster,
                   const std::vector<Workload>& workloads);

}  // namespace trimtab::invariants
