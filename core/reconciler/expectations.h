// The holds that the operator has lifted but that its watch still shows. No trainer may be stopped on the
// strength of such a hold, so it counts as gone from the moment that its removal is decided.
#pragma once

#include <set>

#include "core/capacity/pool_step.h"

namespace trimtab::core {

class Expectations {
 public:
  // These two return the nodes whose hold must be looked at again.
  std::vector<std::string> beginBatch(const std::vector<PoolAction>& actions);
  // The watch is believed again once a hold is put back, or if lifting it may have failed.
  std::vector<std::string> endBatch(const std::vector<PoolAction>& actions, bool succeeded);

  // Takes what the watch shows, and returns whether the node is really held.
  bool isHeld(const std::string& node, bool shownHeld);

 private:
  std::set<std::string> lifted_;
};

}  // namespace trimtab::core
