// The operator's connections to Google Cloud and Prometheus. Each is null unless the settings ask for it.
#pragma once

#include "clients/google/cloud.h"
#include "metrics/profiler.h"
#include "operator/settings.h"

namespace trimtab {

struct Outside {
  std::shared_ptr<google::Cloud> cloud;
  std::shared_ptr<http::HttpClient> billing;
  std::shared_ptr<metrics::Profiler> profiler;
};

// Contacts nothing yet. An error names the flag at fault.
Result<Outside> connectOutside(const Settings& settings, const std::function<bool()>& mayWrite,
                               const std::stop_token& stop);

}  // namespace trimtab
