// Lets a job with spec.tpu.slices above 1 be ranked like any other.
#pragma once

#include <deque>

#include "core/planner/ranking.h"

namespace trimtab::planner {

// Offers each TPU pool together with its best partners, as one large slice. Other offerings pass through. The
// result points into `combined` and into `offerings`.
std::vector<Offering> combineSlices(const api::TrainingJob& job, std::span<const Offering> offerings,
                                    std::deque<Pool>& combined);

}  // namespace trimtab::planner
