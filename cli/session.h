// A command's way to the cluster and to Prometheus, found as kubectl would find it.
#pragma once

#include <nlohmann/json.hpp>

#include "clients/kube/client.h"
#include "metrics/prometheus.h"

namespace trimtab::cli {

struct ClusterFlags {
  std::string kubeconfig;
  std::string context;
  std::string ns;
  bool allNamespaces = false;
  metrics::PrometheusOptions prometheus;
  bool googleAuth = false;  // The user wants their Google token sent to the URL in `prometheus`.
};

class Session {
 public:
  Session(ClusterFlags flags, const kube::Config& config);

  kube::Client& client() { return client_; }
  // The flag's, or else the context's.
  const std::string& ns() const { return ns_; }
  // The operator's Deployment, or null if there is none.
  Result<Json> deployment();
  // By the flags, or else by the operator's own.
  metrics::PrometheusOptions prometheusOptions();
  Result<metrics::Prometheus> prometheus();
  Result<Json> job(const std::string& name);

 private:
  ClusterFlags flags_;
  std::string ns_;
  kube::Client client_;
};

// The value of one of the operator's flags; "true" for a switch, and empty if it is not given.
std::string flagOf(const Json& deployment, const std::string& flag);
// The same for a flag that may be repeated.
std::vector<std::string> flagsOf(const Json& deployment, const std::string& flag);

}  // namespace trimtab::cli
