// Brings the AcceleratorPools in line with the cluster's node pools. Runs on a worker thread.
#pragma once

#include "controllers/connections.h"
#include "core/capacity/discovery.h"

namespace trimtab::controllers {

// The `client` is the local cluster's. `fromLabels` is used if there is no cloud to ask. `sources` are the
// ComputeClasses and Karpenter NodePools.
Result<> discoverPools(kube::Client& client, const ClusterAccess& cluster,
                       const std::vector<api::NodePoolFacts>& fromLabels,
                       const std::vector<api::NodePoolFacts>& sources,
                       const core::DiscoveryPatterns& patterns);

}  // namespace trimtab::controllers
