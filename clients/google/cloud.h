// What the operator needs of a cloud to find node pools, and to size one itself. Calls block, and may come
// from several threads, though for one pool only from one at a time.
#pragma once

#include <string>
#include <vector>

#include "api/accelerator_pool.h"
#include "api/node_pool.h"
#include "base/result.h"

namespace trimtab::google {

struct PoolId {
  std::string name;
  bool slice = false;  // a multi-host TPU slice, which has all its nodes or none
};

struct Instance {
  std::string name;
  std::string zone;
  bool deleting = false;
  std::string error;  // why it could not be created
};

struct NodePool {
  bool autoscaled = false;
  bool busy = false;
  std::string refusal;  // a request for nodes that failed since the last look
  std::vector<std::string> zones;
  std::vector<Instance> instances;
};

struct SpotQuestion {
  std::string machineType;
  std::string region;
  std::vector<std::string> zones;  // If it is empty, any zone of the region will do.
};

// A change that meets another operation in progress is not an error: it is dropped, and the next look
// says that the pool is busy.
class Cloud {
 public:
  virtual ~Cloud() = default;
  virtual Result<std::vector<api::NodePoolFacts>> list() = 0;
  virtual Result<NodePool> describe(const PoolId& pool) = 0;
  // Raises the pool's size in one zone to `total`; never lowers it.
  virtual Result<> grow(const PoolId& pool, const std::string& zone, int total) = 0;
  // Deletes exactly these instances; for a slice, they must be all that it has.
  virtual Result<> remove(const PoolId& pool, const std::vector<std::string>& names) = 0;
  // Asks how likely one spot node is to be granted, and to last.
  virtual Result<api::CapacityAdvice> advise(const SpotQuestion& question) = 0;
};

}  // namespace trimtab::google
