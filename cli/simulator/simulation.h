// Plays a scenario through the operator's own Reconciler, on virtual time. The Reconciler sees only what it
// would see in a cluster: the manifests, noisy metrics and the answers to its own requests.
#pragma once

#include "cli/simulator/ledger.h"
#include "cli/simulator/scenario.h"

namespace trimtab::simulator {

// The same scenario always gives the same ledger.
Ledger simulate(const Scenario& scenario);

}  // namespace trimtab::simulator
