// Dry runs that passed a moment ago. The jobs of a sweep differ only in what their containers are told, so
// one answer serves them all. Safe to use from several threads.
#pragma once

#include <map>
#include <mutex>

#include "api/training_job.h"

namespace trimtab::controllers {

class DryRunCache {
 public:
  static std::string keyOf(const api::TrainingJob& job, const api::Placement& placement);

  // What admission added to the pod, if one like it has passed.
  std::optional<api::Requests> find(const std::string& key, Time now);
  void add(const std::string& key, const api::Requests& injected, Time now);

 private:
  std::mutex mutex_;
  std::map<std::string, api::Requests> injectedByKey_;
  Time forgetAt_;
};

}  // namespace trimtab::controllers
