// Whether the operator can see into a cluster, and act there.
#pragma once

#include <string>

#include "api/common.h"

namespace trimtab::core {

struct ClusterLink {
  static constexpr const char* kConnecting = "ClusterConnecting";
  static constexpr const char* kUnknown = "UnknownCluster";

  std::string reason;   // It is empty if every watch has its list, and calls can be made.
  std::string problem;  // It follows the cluster's name in a sentence, and ends with the cure.
  std::string uid;      // This is the UID of its namespace kube-system, which no other cluster has.

  static ClusterLink connecting() { return {kConnecting, "has not answered the new leader yet"}; }
  static ClusterLink unknown() {
    return {kUnknown,
            "is not one of the operator's members; add it to the chart's members, or correct the name"};
  }

  bool usable() const { return reason.empty(); }
  bool isConnecting() const { return reason == kConnecting; }
  std::string describe(const std::string& cluster) const { return "cluster " + cluster + " " + problem; }
  bool operator==(const ClusterLink&) const = default;
};

// Begins the message with the cluster's name, unless it is the local one.
inline std::string aboutCluster(const std::string& cluster, const std::string& message) {
  return cluster == api::kLocalCluster ? message : "in cluster " + cluster + ", " + message;
}

}  // namespace trimtab::core
