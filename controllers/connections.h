// The outside systems that the controllers talk to. Each is safe to use from several threads.
#pragma once

#include "clients/google/cloud.h"
#include "clients/kube/client.h"
#include "metrics/exporter.h"
#include "metrics/profiler.h"

namespace trimtab::controllers {

struct Connections {
  kube::Client& client;
  google::Cloud* cloud;               // Null if the operator was given no GKE cluster.
  const metrics::Profiler* profiler;  // Null if it was given no Prometheus.
  metrics::Exporter& exporter;
  http::HttpClient* billing;  // Null unless prices are refreshed.
};

}  // namespace trimtab::controllers
