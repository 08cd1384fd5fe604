// What runs of a model have measured, kept as ConfigMaps in the operator's namespace so that it outlives
// the jobs, and so that no job can write another's.
#pragma once

#include "clients/kube/client.h"
#include "core/reconciler/objects.h"

namespace trimtab::controllers {

// The collection to watch.
std::string profileHistoryPath(const std::string& ownNamespace);
core::StoredProfileHistory parseStoredProfileHistory(const Json& configMap);

// The latest run's history replaces the one before it, which that run inherited.
Result<> storeProfileHistory(kube::Client& client, const std::string& ownNamespace, const std::string& key,
                             const api::ProfileHistory& profileHistory);

}  // namespace trimtab::controllers
