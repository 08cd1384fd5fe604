// The outside systems that the controllers talk to. Each is safe to use from several threads.
#pragma once

#include "clients/google/cloud.h"
#include "clients/kube/client.h"
#include "metrics/exporter.h"
#include "metrics/profiler.h"

namespace trimtab::controllers {

struct Connections {
  kube::Client& client;  // It is for the local cluster, which has Trimtab's own resources.
  metrics::Exporter& exporter;
  http::HttpClient* billing;  // Null unless prices are refreshed.
};

// The ways into one cluster that runs jobs, be it the local one or a member.
struct ClusterAccess {
  std::string name;
  google::Cloud* cloud = nullptr;               // Null unless the operator was given its GKE cluster.
  const metrics::Profiler* profiler = nullptr;  // Null unless it was given a Prometheus for it.
  // A member has a new client after each outage, and one whose calls fail at once meanwhile.
  std::function<std::shared_ptr<kube::Client>()> client;

  bool isMember() const { return name != api::kLocalCluster; }
};

using Clusters = std::map<std::string, ClusterAccess, std::less<>>;

}  // namespace trimtab::controllers
