#pragma once

#include "tests/invariants/truth.h"

namespace trimtab::invariants {

// Plays the scenario until all is over, and adds what it reached to `tally`. Returns the first breach, after
// the events that led to it; empty if there is none.
std::string play(const Scenario& scenario, Tally& tally);

}  // namespace trimtab::invariants
