// When a pool fails to supply nodes, it stops asking for a while, and jobs go elsewhere.
#pragma once

#include "core/capacity/pool_decision.h"
#include "core/state/tuning.h"

namespace trimtab::core {

struct Trouble {
  std::string reason;
  std::string message;
};

// Says why the pool can supply no new nodes now, if it cannot.
std::optional<Trouble> supplyTrouble(const planner::Pool& pool, const api::PoolStatus& status,
                                     const std::optional<CloudView>& cloud, const Tuning& tuning, Time now);
// The result lacks the pool's ProvisioningRequests.
PoolSnapshot::Supply supplyOf(const planner::Pool& pool, const api::PoolStatus& status,
                              const std::optional<CloudView>& cloud, const Tuning& tuning, Time now);

bool backingOff(const api::PoolStatus& status, Time now);
// Does nothing if the pool is already backing off.
void backOff(PoolDecision& decision, const std::string& why, const Tuning& tuning, Time now);
// Backs off if a reservation has waited for longer than the pool's timeout, unless Google has queued its
// slice.
void checkProvisionTimeout(PoolDecision& decision, const PoolObservation& seen, const Tuning& tuning,
                           Time now);
// After a quiet spell, the next failure counts as the first again.
void forgetOldFailures(PoolDecision& decision, const PoolSnapshot& snapshot, const Tuning& tuning, Time now);

// Each failure moves on to the next zone. Requires at least one.
const std::string& zoneToTry(const std::vector<std::string>& zones, const api::PoolStatus& status);

}  // namespace trimtab::core
