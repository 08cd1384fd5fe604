// What a pool's batches are doing to its nodes, before the watch can show it. No job may rely on a hold that
// is being lifted, or be given a node that is being removed, so both count as gone from the moment that it is
// decided.
#pragma once

#include <set>

#include "core/capacity/pool_step.h"

namespace trimtab::core {

class Expectations {
 public:
  // These two return the nodes that must be looked at again.
  std::vector<std::string> beginBatch(const std::vector<PoolAction>& actions);
  // isHeld() follows the watch again once a hold is put back, or if lifting it may have failed.
  std::vector<std::string> endBatch(const std::vector<PoolAction>& actions, bool succeeded, Time now);

  // Takes what the watch shows, and returns whether the node is really held.
  bool isHeld(const std::string& node, bool shownHeld);
  // A call that failed may have lifted the hold all the same, so this is true until the watch shows that the
  // hold has gone, or it has been put back.
  bool wasReleased(const std::string& node) const { return released_.contains(node); }
  bool isBeingRemoved(const std::string& node) const { return removing_.contains(node); }
  // Whether a placeholder's deletion has been decided, though it may have failed.
  bool isBeingDeleted(const std::string& podUid) const { return deleted_.contains(podUid); }
  void placeholderGone(const std::string& podUid) { deleted_.erase(podUid); }
  // Returns until when a new placeholder that the watch has not shown yet may still turn up.
  Time awaitsPlaceholdersUntil() const { return unseen_.empty() ? Time{} : unseenUntil_; }
  void placeholderSeen(const std::string& name) { unseen_.erase(name); }

  void forget(const std::string& node);

 private:
  std::set<std::string> released_;
  std::set<std::string> lifted_;
  std::set<std::string> removing_;
  std::set<std::string> deleted_;
  std::set<std::string> unseen_;
  Time unseenUntil_;
};

}  // namespace trimtab::core
