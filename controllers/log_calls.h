// Carries out the Reconciler's log requests. Runs on a worker thread.
#pragma once

#include "clients/kube/client.h"
#include "core/reconciler/log_requests.h"

namespace trimtab::controllers {

struct LogCalls {
  kube::Client& client;

  core::LogAnswer operator()(const core::ReadProgress& request) const;
  core::LogAnswer operator()(const core::KeepLogs& request) const;
};

}  // namespace trimtab::controllers
