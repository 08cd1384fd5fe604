// What one step of a pool decides. Its actions are safe to repeat.
#pragma once

#include <variant>

#include "core/capacity/pool_observation.h"
#include "core/state/decision.h"

namespace trimtab::core {

// Keep other pods off these nodes, or stop doing so.
struct HoldNodes {
  std::vector<std::string> names;
  bool held = false;
  bool shielded = false;  // Also keep the cluster autoscaler from removing them.
  bool operator==(const HoldNodes&) const = default;
};
struct CordonNodes {
  std::vector<std::string> names;
  bool cordoned = false;
  bool operator==(const CordonNodes&) const = default;
};
// A pod that takes a whole node, so that an autoscaler brings one.
struct NewPlaceholder {
  std::string name;
  std::string zone;  // Empty for any zone.
  bool operator==(const NewPlaceholder&) const = default;
};
struct SetPlaceholders {
  std::vector<Placeholder> remove;
  std::vector<NewPlaceholder> create;
  api::Requests requests;  // In a CPU pool, the new ones ask for this in place of chips.
  bool operator==(const SetPlaceholders&) const = default;
};
// Dry-run a placeholder, to learn whether the cluster accepts pods that select this pool.
struct CheckPool {
  Time lastCheck;
  bool operator==(const CheckPool&) const = default;
};
// Create a ProvisioningRequest and its PodTemplate, in the job's namespace.
struct CreateRequest {
  std::string name;
  api::NamespacedName job;
  std::string jobUid;
  int nodes = 0;
  std::string zone;  // Empty for any zone.
  api::Requests requests;
  bool operator==(const CreateRequest&) const = default;
};
// Delete both. GKE cancels a request that it has not granted, and leaves the nodes of one that it has.
struct DeleteRequest {
  RequestView request;
  bool operator==(const DeleteRequest&) const = default;
};
struct DescribeNodePool {
  Time lastRead;
  bool operator==(const DescribeNodePool&) const = default;
};
struct AddNodes {
  std::string zone;
  int total = 0;  // The pool should reach this size in that zone.
  bool operator==(const AddNodes&) const = default;
};
// The driver reads the nodes afresh first, and follows recheckRemoval().
struct RemoveNodes {
  std::vector<std::string> names;
  bool dead = false;  // The pods of a node that is still not Ready are no reason to keep it.
  bool operator==(const RemoveNodes&) const = default;
};
using PoolAction = std::variant<HoldNodes, CordonNodes, SetPlaceholders, CheckPool, CreateRequest,
                                DeleteRequest, DescribeNodePool, AddNodes, RemoveNodes, SetFinalizer>;
using PoolDecision = Decision<api::PoolStatus, PoolAction>;

}  // namespace trimtab::core
