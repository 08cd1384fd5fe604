// A GKE node pool, as its API or its nodes' labels describe it.
#pragma once

#include "api/accelerator_pool.h"

namespace trimtab::api {

struct NodePoolFacts {
  std::string name;
  std::string machineType;
  std::string accelerator;  // the API gives none for TPUs
  int chipsPerNode = 0;     // 0 if unknown
  std::string topology;
  std::string region;
  std::vector<std::string> zones;  // empty unless all are known
  Provisioning provisioning = Provisioning::Standard;
  bool reserved = false;
  std::optional<bool> autoscaled;
  std::optional<int> maxNodes;
  std::vector<Taint> taints;
  std::string unsupported;  // why Trimtab cannot use it, if so
};

}  // namespace trimtab::api
