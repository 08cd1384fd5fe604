// A node that has not been Ready for longer than its pool's provisionTimeout is dead. It is billed, runs
// nothing, and keeps its jobs from starting again, because nothing confirms that their pods have ended.
#pragma once

#include "core/capacity/provider.h"

namespace trimtab::core {

// Keeps status.unreadyNodes, status.deadNodes and status.outageTime up to date.
void trackUnreadyNodes(PoolDecision& decision, const PoolContext& context);

std::vector<std::string> deadNodesOf(const api::PoolStatus& status, const api::PoolSpec& spec, Time now);

// Whether so many nodes are down, or have just been, that the network or the control plane is the likelier
// cause. Nodes come back from an outage one by one, so the last of them get a whole provisionTimeout.
inline bool isInOutage(const api::PoolStatus& status) { return status.outageTime.has_value(); }

}  // namespace trimtab::core
