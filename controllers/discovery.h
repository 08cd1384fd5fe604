// Brings the AcceleratorPools in line with the cluster's node pools. Runs on a worker thread.
#pragma once

#include "clients/google/cloud.h"
#include "clients/kube/client.h"
#include "core/capacity/discovery.h"

namespace trimtab::controllers {

// `fromLabels` is used if there is no cloud to ask. `sources` are the ComputeClasses and Karpenter NodePools.
Result<> discoverPools(kube::Client& client, google::Cloud* cloud,
                       const std::vector<api::NodePoolFacts>& fromLabels,
                       const std::vector<api::NodePoolFacts>& sources,
                       const core::DiscoveryPatterns& patterns);

}  // namespace trimtab::controllers
