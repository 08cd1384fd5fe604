// The nodes of one pool that can take jobs, ordered by zone and by free chips, so that finding the fullest
// node with room does not look at every node.
#pragma once

#include <functional>
#include <set>
#include <tuple>

#include "core/scheduler/node_info.h"

namespace trimtab::core {

class FreeNodeIndex {
 public:
  using Nodes = std::vector<const NodeInfo*>;
  // Nodes that exist come first, then the fullest, and then those that a placeholder holds. The parts are
  // planned, free chips, not parked and key.
  using Position = std::tuple<bool, int, bool, std::string_view>;
  using Zone = std::map<Position, const NodeInfo*>;

  // The pool must outlive the index.
  explicit FreeNodeIndex(const planner::Pool& pool) : pool_(&pool) {}
  FreeNodeIndex(FreeNodeIndex&&) = default;
  FreeNodeIndex& operator=(FreeNodeIndex&&) = default;

  // The nodes that exist come first, by name.
  const std::map<std::string, NodeInfo>& all() const { return byKey_; }
  const std::map<std::string, Zone>& zones() const { return byZone_; }
  // Returns null if there is no such node.
  const NodeInfo* find(const std::string& key) const;
  int plannedCount() const { return planned_; }

  // Returns up to `count` of the zone's fullest nodes, planned or existing, that have that many chips free
  // and are `wanted`.
  static Nodes fullest(const Zone& zone, bool planned, int chips, int count,
                       const std::function<bool(const NodeInfo*)>& wanted);

  void insert(const NodeView& node) { insert(node, node.name); }
  void erase(const std::string& key);
  // Returns the new node's key.
  std::string plan(const std::string& zone);
  // Drops all but the first `count` planned nodes.
  void keepPlanned(int count);

  // These do nothing if there is no such node.
  void assign(const std::string& key, const Allocation& allocation) {
    change(key, &NodeInfo::add, allocation);
  }
  void unassign(const std::string& key, const Allocation& allocation) {
    change(key, &NodeInfo::remove, allocation);
  }

 private:
  void insert(const NodeView& node, const std::string& key);
  void change(const std::string& key, void (NodeInfo::*edit)(const Allocation&),
              const Allocation& allocation);

  const planner::Pool* pool_;
  std::map<std::string, NodeInfo> byKey_;
  std::map<std::string, Zone> byZone_;
  int planned_ = 0;
};

}  // namespace trimtab::core
