// Where the API server is, and how to talk to it.
#pragma once

#include "clients/http/proxy.h"
#include "clients/kube/credentials.h"

namespace trimtab::kube {

struct Config {
  std::string server;
  std::string authority;  // PEM; empty trusts the system's
  std::string ns = "default";
  std::shared_ptr<CredentialSource> credentials = storedCredentials({});
  std::string serverName;            // what the certificate must name, if not the server's host
  std::optional<http::Proxy> proxy;  // without one, the environment decides
};

// `files` is a list separated by colons, as in KUBECONFIG. An empty context means the current one.
Result<Config> loadKubeconfig(const std::string& files, const std::string& context = "");

Result<Config> loadInCluster(
    const std::string& accountFolder = "/var/run/secrets/kubernetes.io/serviceaccount");

// The file given; else KUBECONFIG; else the pod's ServiceAccount; else ~/.kube/config.
Result<Config> findConfig(const std::string& kubeconfig, const std::string& context);

}  // namespace trimtab::kube
