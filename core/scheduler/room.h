// Finds the nodes on which a gang would fit once some other jobs have left. Nothing here changes the
// snapshot.
#pragma once

#include <functional>

#include "core/scheduler/pool_snapshot.h"

namespace trimtab::core {

// One way to make room for one pod on one node.
struct Clearing {
  std::vector<const Allocation*> leavers;
  Time at;           // They will have gone by then.
  double order = 0;  // The lowest is taken. Among equals, it is the one whose leavers lose least.
};

struct Room {
  std::vector<std::string> nodeNames;  // The rest of the gang goes on new nodes.
  std::vector<const Allocation*> leavers;
  Time at;
  Money loss;
};

// `clear` returns nothing for a node on which there is no way. The room is in one zone.
std::optional<Room> findRoom(const PoolSnapshot& pool, const Request& request,
                             const std::function<std::optional<Clearing>(const NodeInfo&)>& clear);

// Takes everything that the job has off a copy of a node.
void evict(NodeInfo& node, const std::string& jobUid);

}  // namespace trimtab::core
