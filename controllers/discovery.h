// Brings the AcceleratorPools in line with the cluster's node pools. Runs on a worker thread.
#pragma once

#include "clients/google/cloud.h"
#include "clients/kube/client.h"

namespace trimtab::controllers {

// `fromLabels` is used if there is no cloud to ask.
Result<> discoverPools(kube::Client& client, google::Cloud* cloud,
                       const std::vector<api::NodePoolFacts>& fromLabels,
                       const std::vector<std::string>& patterns);

}  // namespace trimtab::controllers
