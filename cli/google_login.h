// The user's own Google access token, from gcloud, and the rule for which servers may be sent it.
#pragma once

#include "metrics/prometheus.h"

namespace trimtab::cli {

// Whether the URL is that of Google's Managed Service for Prometheus.
bool isManagedPrometheus(const std::string& url);

// Returns null unless the server is Google's, or the user has `asked` for the token to be sent to this URL.
// gcloud runs only when the token is first needed.
// REQUIRES: `asked` is set only if the URL came from the user, and not from the cluster.
Result<std::shared_ptr<http::Secret>> googleLoginFor(const metrics::PrometheusOptions& options, bool asked);

}  // namespace trimtab::cli
