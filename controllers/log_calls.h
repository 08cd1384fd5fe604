// Carries out the Reconciler's log requests. Runs on a worker thread.
#pragma once

#include "controllers/connections.h"
#include "core/reconciler/log_requests.h"

namespace trimtab::controllers {

struct LogCalls {
  kube::Client& client;  // It is for the local cluster.
  const Clusters& clusters;

  core::LogAnswer operator()(const core::ReadProgress& request) const;
  core::LogAnswer operator()(const core::KeepLogs& request) const;
};

}  // namespace trimtab::controllers
