// Turns what Prometheus says of pods into one sample for each job that has a live attempt.
#pragma once

#include "core/reconciler/cluster_cache.h"
#include "metrics/profiler.h"

namespace trimtab::controllers {

// The step gauges that the live attempts serve.
std::set<std::string> stepMetricsOf(const core::ClusterCache& cluster);

core::MetricsRead samplesOf(const metrics::Profile& profile, const core::ClusterCache& cluster);

}  // namespace trimtab::controllers
