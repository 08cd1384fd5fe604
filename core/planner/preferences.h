// Open placements that a job passes over for reasons that their cost to finish does not show.
#pragma once

#include "core/planner/ranking.h"

namespace trimtab::planner {

// Rules out a placement if the same chips, of the same capacity, are open on fewer nodes.
void preferFewestNodes(std::vector<Candidate>& candidates, const api::JobSpec& spec);

// Rules out CPUs for a job that needs its accelerators, if it only has to wait for them.
void preferWaitingToCpus(std::vector<Candidate>& candidates);

// Returns a warning if the placement runs several copies of a trainer that may not expect that.
std::string splitWarning(const api::JobSpec& spec, const api::Placement& placement);

}  // namespace trimtab::planner
