// A node that can take jobs, with the allocations that are on it. A planned node has been promised to a
// reservation, but does not exist yet.
#pragma once

#include <map>

#include "core/planner/pool.h"
#include "core/scheduler/allocation.h"
#include "core/state/node_view.h"

namespace trimtab::core {

class NodeInfo {
 public:
  // What one job takes. Its attempt and its reservation use a node one after the other, so they count once.
  struct Load {
    int chips = 0;
    api::Requests requests;
    std::vector<const Allocation*> allocations;

    // When the job should have left, or kNever if that is not known.
    Time end(Time now) const;
  };

  // The pool must outlive this. The key of a node that exists is its name.
  NodeInfo(const planner::Pool& pool, NodeView view, std::string key);

  const NodeView& view() const { return view_; }
  const std::string& key() const { return key_; }
  bool planned() const { return view_.name.empty(); }
  // All the nodes of a gang must be in one domain, which is usually their zone.
  std::string domain() const;
  bool isParked() const { return view_.parking == Parking::Parked; }
  // The map's key is the job's UID.
  const std::map<std::string, Load>& loads() const { return loads_; }

  int freeChips() const { return freeChips_; }
  // A job's own chips count as free to it.
  int freeChipsFor(const std::string& jobUid) const;
  // Whether one of the request's pods would fit.
  bool hasRoom(const Request& request) const;
  // Whether the node stays in use whatever Trimtab moves.
  bool isAnchored() const;
  // When its last job is expected to end.
  Time lastFinish() const;

  // The allocation must stay where it is until it is removed.
  void add(const Allocation& allocation);
  void remove(const Allocation& allocation);

 private:
  bool isKeptFrom(const Request& request) const;
  void recount(const std::string& jobUid);

  const planner::Pool* pool_;
  NodeView view_;
  std::string key_;
  int freeChips_;
  std::map<std::string, Load> loads_;
};

// Returns a taint that keeps the pod off the node, or null.
const api::Taint* untolerated(const NodeView& node, const api::Demand& demand);
// Says why the pod could not run on the node even if the node were empty.
std::optional<std::string> mismatch(const NodeView& node, const api::Demand& demand);

}  // namespace trimtab::core
