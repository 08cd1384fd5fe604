// The operator's connections to Google Cloud, Prometheus and its members. Each is null unless the settings
// ask for it.
#pragma once

#include "controllers/engine.h"
#include "operator/settings.h"

namespace trimtab {

struct ClusterServices {
  std::shared_ptr<google::Cloud> cloud;
  std::shared_ptr<metrics::Profiler> profiler;
};

struct Outside {
  std::map<std::string, ClusterServices> services;  // The key is a cluster. The next two point into this.
  controllers::ClusterAccess local;
  std::vector<controllers::Member> members;
  std::shared_ptr<http::HttpClient> billing;
};

// Contacts nothing yet. An error names the flag at fault.
Result<Outside> connectOutside(const Settings& settings, const std::function<bool()>& mayWrite,
                               const std::stop_token& stop);

}  // namespace trimtab
