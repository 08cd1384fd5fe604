// The member clusters, as the flag --member gives them.
#pragma once

#include "metrics/prometheus.h"

namespace trimtab {

struct MemberSettings {
  std::string name;
  std::string kubeconfig;
  std::string context;
  // These two are for a GKE cluster that takes the operator's Google access token.
  std::string server;
  std::string authority;  // It is in PEM.
  std::string gkeCluster;
  std::string gkeUrl;
  std::string computeUrl;
  metrics::PrometheusOptions prometheus;  // With no URL, its series are in the operator's own Prometheus.
  bool prometheusGoogleAuth = false;
};

// Each text is a mapping, in JSON or YAML. An error names the member and the field.
Result<std::vector<MemberSettings>> parseMembers(const std::vector<std::string>& texts);

}  // namespace trimtab
