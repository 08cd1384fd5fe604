// The holds that the operator has lifted and its watch still shows. No job may stop on the strength of one.
#pragma once

#include <set>

#include "lifecycle/pool_step.h"

namespace trimtab::controllers {

class Releases {
 public:
  // True if these lift any hold.
  bool begin(const std::vector<lifecycle::PoolAction>& actions) {
    const auto before = names_.size();
    for (const lifecycle::PoolAction& action : actions) {
      if (const auto* hold = std::get_if<lifecycle::HoldNodes>(&action); hold != nullptr && !hold->held)
        names_.insert(hold->names.begin(), hold->names.end());
    }
    return names_.size() > before;
  }

  // The watch is believed again once a hold is back, or if its lifting may have failed.
  void end(const std::vector<lifecycle::PoolAction>& actions, bool succeeded) {
    for (const lifecycle::PoolAction& action : actions) {
      const auto* hold = std::get_if<lifecycle::HoldNodes>(&action);
      if (hold == nullptr || hold->held != succeeded) continue;
      for (const std::string& name : hold->names) names_.erase(name);
    }
  }

  // `watched` must be all of the pool's nodes, as the watch shows them.
  std::vector<lifecycle::NodeView> correct(std::vector<lifecycle::NodeView> watched) {
    std::set<std::string> stillShown;
    for (lifecycle::NodeView& node : watched) {
      if (!node.held || !names_.contains(node.name)) continue;
      node.held = false;
      stillShown.insert(node.name);
    }
    names_ = std::move(stillShown);
    return watched;
  }

 private:
  std::set<std::string> names_;
};

}  // namespace trimtab::controllers
