// The objects through which GKE and Karpenter supply nodes, cut down to what decisions need.
#pragma once

#include "api/node_pool.h"
#include "core/state/request_view.h"

namespace trimtab::core {

struct ComputeClass {
  std::string key;
  api::NodePoolFacts facts;
};

struct KarpenterNodePool {
  std::string key;
  api::NodePoolFacts facts;
};

// One that Trimtab did not make has no pool or job.
struct ProvisioningRequest {
  std::string key;
  std::string poolUid;
  std::string jobUid;
  RequestView view;
  std::string workload;  // Kueue has made it for the Workload of this name.
};

// Whether the API server serves one of the three. That can change at any time.
struct CapacityApiDetected {
  enum class Api { ComputeClass, Karpenter, ProvisioningRequest };

  Api api = Api::ComputeClass;
  bool served = false;
};

ComputeClass parseComputeClass(const Json& object);
KarpenterNodePool parseKarpenterNodePool(const Json& object);
ProvisioningRequest parseProvisioningRequest(const Json& object);

}  // namespace trimtab::core
