// What runs of a model have measured, kept as ConfigMaps in the operator's namespace so that it outlives
// the jobs, and so that no job can write another's.
#pragma once

#include "core/reconciler/objects.h"
#include "kube/client.h"

namespace trimtab::controllers {

// The collection to watch.
std::string lessonsPath(const std::string& ownNamespace);
lifecycle::StoredLessons parseStoredLessons(const Json& configMap);

// The latest run's lessons replace those before it, which it inherited.
Result<> storeLessons(kube::Client& client, const std::string& ownNamespace, const std::string& key,
                      const api::Lessons& lessons);

}  // namespace trimtab::controllers
