// A GKE node pool, as its API or its nodes' labels describe it.
#pragma once

#include "api/accelerator_pool.h"

namespace trimtab::api {

struct NodePoolFacts {
  std::string name;
  std::string machineType;
  std::string accelerator;  // GKE's API leaves it empty for TPUs.
  int chipsPerNode = 0;     // It is 0 if unknown.
  std::string topology;
  std::string region;
  std::vector<std::string> zones;  // It is empty unless all of them are known.
  Provisioning provisioning = Provisioning::Standard;
  bool reserved = false;
  std::optional<bool> autoscaled;
  std::optional<int> maxNodes;
  std::vector<Taint> taints;
  std::string unsupported;  // Why Trimtab cannot use the node pool, if it cannot.
};

}  // namespace trimtab::api
