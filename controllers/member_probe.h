// Asks a member's API server whether the operator can use that cluster. The calls block.
#pragma once

#include "clients/kube/client.h"
#include "core/state/cluster_link.h"

namespace trimtab::controllers {

struct MemberProbe {
  std::string name;
  std::string localUid;  // See ClusterLink::uid.
  std::string ownNamespace;
  std::vector<std::string> jobNamespaces;  // If it is empty, jobs may be in any.

  // It makes one request, unless it is `thorough`. Then it also checks the operator's rights, and that no
  // other operator uses the cluster.
  core::ClusterLink operator()(kube::Client& client, bool thorough) const;
};

// Fails if the operator's own cluster is claimed as a member by another operator.
Result<> checkIsNoMember(kube::Client& client, const std::string& ns);

// Returns the UID of the cluster's namespace kube-system.
Result<std::string> clusterUidOf(kube::Client& client);

}  // namespace trimtab::controllers
