// What runs of a model have measured, kept as ConfigMaps in the operator's namespace so that it outlives
// the jobs, and so that no job can write another's.
#pragma once

#include "api/job_status.h"
#include "kube/client.h"

namespace trimtab::controllers {

struct StoredLessons {
  std::string key;
  api::Lessons lessons;
};

// The collection to watch.
std::string lessonsPath(const std::string& ownNamespace);
StoredLessons parseStoredLessons(const Json& configMap);

// The latest run's lessons replace those before it, which it inherited.
Result<> storeLessons(kube::Client& client, const std::string& ownNamespace, const std::string& key,
                      const api::Lessons& lessons);

}  // namespace trimtab::controllers
