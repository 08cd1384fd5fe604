// A GKE node pool, as its API or its nodes' labels describe it, or an object that takes the place of one.
#pragma once

#include "api/accelerator_pool.h"

namespace trimtab::api {

struct NodePoolFacts {
  enum class Kind { NodePool, ComputeClass, Karpenter };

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
  Kind kind = Kind::NodePool;
  bool queued = false;  // Its nodes come only through a ProvisioningRequest.
  std::optional<int> maxNodesPerZone;
  std::optional<Duration> maxRunDuration;
  std::string computeClass;        // The class that a node pool belongs to.
  bool severalCapacities = false;  // A Karpenter NodePool may let its pods choose.
  bool hasAccelerators = false;    // It is known to, though `accelerator` may not say which.
};

}  // namespace trimtab::api
