// Plays a scenario through the operator's own lifecycle and planner. It only translates, as controllers/
// does for a cluster: decisions see the manifests, the readings and the fate of their own requests.
#pragma once

#include "cli/simulator/ledger.h"
#include "cli/simulator/scenario.h"

namespace trimtab::simulator {

// The same scenario always gives the same ledger.
Ledger simulate(const Scenario& scenario);

}  // namespace trimtab::simulator
