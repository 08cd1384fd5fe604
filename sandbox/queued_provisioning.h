// GKE's side of a ProvisioningRequest, after pkg/provisioningrequests of its cluster autoscaler. A request
// waits until one zone has stock for all of its nodes.
#pragma once

#include "sandbox/fleet.h"

namespace trimtab::sandbox {

class QueuedProvisioning {
 public:
  QueuedProvisioning(kube::Client& client, Fleet& fleet) : client_(client), fleet_(fleet) {}
  void tick(const Objects& requests, Time now);

 private:
  struct Request {
    NodePool* pool = nullptr;  // It is null if the request has failed.
    std::string zone;
    int count = 0;
    Duration runLimit{};
    std::string resizeRequest;
    std::optional<Time> grantedAt;
    std::optional<Time> provisionedAt;
    std::vector<std::string> reached;  // The types of the conditions that hold.
    std::string failure;
    std::size_t reported = 0;  // Its status shows this many of them.
  };

  Request accept(const Json& object);
  void advance(Request& request, Time now);
  void report(Request& request, const Json& object, Time now);

  kube::Client& client_;
  Fleet& fleet_;
  std::map<std::string, Request> requests_;  // The key is the UID.
};

}  // namespace trimtab::sandbox
