// The outside systems that the controllers talk to. Each is safe to use from several threads.
#pragma once

#include "cloud/cloud.h"
#include "kube/client.h"
#include "metrics/exporter.h"
#include "metrics/profiler.h"

namespace trimtab::controllers {

struct Connections {
  kube::Client& client;
  cloud::Cloud* cloud;                // Null if the operator was given no GKE cluster.
  const metrics::Profiler* profiler;  // Null if it was given no Prometheus.
  metrics::Exporter& exporter;
  net::HttpClient* billing;  // Null unless prices are refreshed.
};

}  // namespace trimtab::controllers
