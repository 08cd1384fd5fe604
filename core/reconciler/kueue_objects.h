// Kueue's objects, cut down to what decisions need. Each is known by its `key`, as in objects.h.
#pragma once

#include "base/json.h"
#include "core/state/kueue_view.h"

namespace trimtab::core {

struct LocalQueue {
  std::string key;
  std::string clusterQueue;
};

struct ClusterQueue {
  struct Quota {
    std::string flavor;
    std::string resource;
    double nominal = 0;
    double borrowingLimit = 0;
    double lendingLimit = 0;
    double used = 0;
  };

  std::string key;
  std::string cohort;
  std::vector<Quota> quotas;
};

struct ResourceFlavor {
  std::string key;
  FlavorView view;  // It has no quotas.
};

// One that Trimtab made.
struct Workload {
  std::string key;
  std::string jobUid;
  WorkloadView view;
};

LocalQueue parseLocalQueue(const Json& object);
ClusterQueue parseClusterQueue(const Json& object);
ResourceFlavor parseResourceFlavor(const Json& object);
Workload parseWorkload(const Json& object);

}  // namespace trimtab::core
