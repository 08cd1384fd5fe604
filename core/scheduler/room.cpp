#include "core/scheduler/room.h"

#include <algorithm>

#include "core/scheduler/packing.h"

namespace trimtab::core {
namespace {

using Ways = std::vector<std::pair<const NodeInfo*, Clearing>>;

// A gang that leaves one node leaves them all, and loses only once.
Money addedLoss(const Room& room, const Clearing& clearing) {
  Money loss;
  for (const Allocation* each : clearing.leavers) {
    if (!each->tenure.leaveBy && std::ranges::count(room.leavers, each) == 0)
      loss += each->tenure.restartCost;
  }
  return loss;
}

// Returns the room together with its highest order.
std::optional<std::pair<double, Room>> pick(Ways ways, int nodes, int newNodes) {
  if (std::ssize(ways) + newNodes < nodes) return std::nullopt;
  Room room;
  double worst = std::numeric_limits<double>::lowest();
  for (int taken = 0; taken < nodes && !ways.empty(); ++taken) {
    const auto best = std::ranges::min_element(
        ways, {}, [&](const auto& way) { return std::pair(way.second.order, addedLoss(room, way.second)); });
    const auto& [node, clearing] = *best;
    if (taken + newNodes >= nodes && !clearing.leavers.empty()) break;
    worst = std::max(worst, clearing.order);
    room.at = std::max(room.at, clearing.at);
    room.loss += addedLoss(room, clearing);
    if (!node->planned()) room.nodeNames.push_back(node->key());
    for (const Allocation* each : clearing.leavers) {
      if (std::ranges::count(room.leavers, each) == 0) room.leavers.push_back(each);
    }
    ways.erase(best);
  }
  std::ranges::sort(room.nodeNames);
  return std::pair(worst, std::move(room));
}

}  // namespace

std::optional<Room> findRoom(const PoolSnapshot& pool, const Request& request,
                             const std::function<std::optional<Clearing>(const NodeInfo&)>& clear) {
  std::map<std::string, Ways> byZone{{"", {}}};
  for (const auto& [key, node] : pool.index().all()) {
    if (auto clearing = clear(node)) byZone[node.domain()].emplace_back(&node, std::move(*clearing));
  }
  std::optional<std::pair<double, Room>> best;
  for (auto& [zone, ways] : byZone) {
    const int newNodes = mayGrowIn(pool, request.demand, zone)
                             ? std::min(pool.nodesLeftFor(request), pool.nodesLeftIn(zone))
                             : 0;
    auto room = pick(std::move(ways), request.placement.nodes, newNodes);
    if (room &&
        (!best || std::pair(room->first, room->second.loss) < std::pair(best->first, best->second.loss)))
      best = std::move(room);
  }
  return best ? std::optional(std::move(best->second)) : std::nullopt;
}

void evict(NodeInfo& node, const std::string& jobUid) {
  while (node.loads().contains(jobUid)) node.remove(*node.loads().at(jobUid).allocations.back());
}

}  // namespace trimtab::core
