// Which AcceleratorPools to create, update and delete so that they follow the cluster's node pools.
#pragma once

#include <span>

#include <nlohmann/json.hpp>

#include "api/node_pool.h"

namespace trimtab::core {

struct PoolChange {
  enum class Kind { Create, Patch, Delete };
  Kind kind = Kind::Create;
  std::string name;
  Json body;  // It is the new object, a merge patch with a resourceVersion, or the object to delete.
};

struct Survey {
  std::vector<api::NodePoolFacts> nodePools;
  bool complete = false;  // The survey includes empty node pools, so one that it lacks is gone.
};

// `patterns` are shell patterns for node pools' names, and `existing` the AcceleratorPools as stored.
std::vector<PoolChange> discover(const Survey& survey, const std::vector<std::string>& patterns,
                                 std::span<const Json> existing);

}  // namespace trimtab::core
