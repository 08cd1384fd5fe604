// Turns what Prometheus says of pods into one sample for each job that has a live attempt.
#pragma once

#include "core/reconciler/cluster_cache.h"
#include "metrics/profiler.h"

namespace trimtab::controllers {

// The step gauges that the live attempts in this cluster serve.
std::set<std::string> stepMetricsOf(const core::ClusterCache& cache, const std::string& cluster);

core::MetricsRead samplesOf(const metrics::Profile& profile, const core::ClusterCache& cache,
                            const std::string& cluster);

}  // namespace trimtab::controllers
