// Matches pools to Kueue's ResourceFlavors, and says whether a flavor has quota for a placement.
#pragma once

#include "core/scheduler/scheduling_context.h"

namespace trimtab::core {

// Whether the pool's nodes are known to have all of the flavor's labels. Kueue adds them to the pods' node
// selector, so a guess could buy nodes that no pod may use.
bool hasLabelsOf(const planner::Pool& pool, std::span<const NodeView> nodes, const Labels& nodeLabels);

// Returns the flavor to ask for, or null if none covers the chips. `part` lies in the pool, and the gang has
// `slices` such parts.
const FlavorView* chooseFlavor(const SchedulingContext& context, const PoolSnapshot& pool,
                               const api::Placement& part, int slices);

// What Kueue has against a placement, given how it `fit` the pool.
std::optional<planner::Objection> kueueObjection(const SchedulingContext& context, const PoolSnapshot& pool,
                                                 const api::Placement& part, int slices,
                                                 const planner::Fit& fit);

// Names the Workloads for a new reservation, if the job is in one of Kueue's queues.
Boxed<api::WorkloadRef> workloadFor(const SchedulingContext& context, const api::Placement& placement);

}  // namespace trimtab::core
