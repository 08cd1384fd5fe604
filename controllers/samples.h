// Turns what Prometheus says of pods into one sample for each job that has a live attempt.
#pragma once

#include "core/reconciler/cluster_cache.h"
#include "metrics/profiler.h"

namespace trimtab::controllers {

// The step gauges that the live attempts serve.
std::set<std::string> stepMetricsOf(const lifecycle::ClusterCache& cluster);

lifecycle::MetricsRead samplesOf(const metrics::Profile& profile, const lifecycle::ClusterCache& cluster);

}  // namespace trimtab::controllers
