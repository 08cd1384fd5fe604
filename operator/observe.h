// Observe mode: the report, again and again, as metrics. It writes nothing.
#pragma once

#include "clients/kube/client.h"
#include "metrics/exporter.h"
#include "metrics/prometheus.h"
#include "operator/settings.h"

namespace trimtab {

// Returns when stopped.
void observe(kube::Client& client, const metrics::Prometheus& prometheus, metrics::Exporter& exporter,
             const Settings& settings, const std::stop_token& stop);

}  // namespace trimtab
