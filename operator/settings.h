#pragma once

#include "base/log.h"
#include "core/capacity/discovery.h"
#include "core/state/tuning.h"
#include "metrics/prometheus.h"

namespace trimtab {

// main.cpp describes each as a flag.
struct Settings {
  std::string kubeconfig;
  std::string context;
  std::string ns;
  std::string listen = "0.0.0.0:8080";
  metrics::PrometheusOptions prometheus;
  bool prometheusGoogleAuth = false;
  Duration metricsDelay{};
  std::string gkeCluster;
  std::string gkeUrl = "https://container.googleapis.com";
  std::string computeUrl = "https://compute.googleapis.com";
  std::string googleTokenFile;
  bool workloadIdentity = false;
  std::string metadataUrl = "http://metadata.google.internal";
  bool refreshPrices = false;
  std::string billingUrl = "https://cloudbilling.googleapis.com";
  core::DiscoveryPatterns discover;
  std::vector<std::string> namespaces;
  std::vector<std::string> ledgerLabels{"team"};
  std::vector<std::string> members;  // See parseMembers().
  bool noLogs = false;
  bool observe = false;
  Duration observeWindow = 24h;
  std::string placeholderImage = "registry.k8s.io/pause:3.10";
  Duration leaseDuration = 15s;
  core::Tuning tuning;
};

}  // namespace trimtab
