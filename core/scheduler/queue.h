// The jobs that wait for one pool, and their claims on its nodes. Without claims, small jobs would take each
// chip as it came free, and a gang would never start. The method is backfilling: a later job may still use
// claimed chips if it will be gone before they are needed.
#pragma once

#include "core/scheduler/free_node_index.h"

namespace trimtab::core {

class Queue {
 public:
  using Entries = std::vector<const Allocation*>;

  // It takes a place in the queue, or a reservation with a claim. That must stay where it is until it is
  // removed.
  void add(const Allocation& allocation);
  void remove(const Allocation& allocation);

  // The highest priority comes first, and then the earliest turn.
  const Entries& waiting() const { return waiting_; }
  // This many of them come before the request, which must have a turn.
  std::size_t countAhead(const Request& request) const;
  // This many of those could start now, and wait only for cheaper capacity.
  std::size_t countPatientAhead(const Request& request) const;

  // The claims that the request must heed.
  Entries claimsAhead(const Request& request) const;
  // Returns the claim, if any, that would be delayed if the request took chips on this node.
  const Allocation* claimAgainst(const Request& request, const NodeInfo& node) const;
  // This many of the nodes that the pool may add are claimed.
  int newNodesClaimed(const Request& request, const FreeNodeIndex& index) const;
  // Returns the reservation of the highest priority that has this attempt as a victim, or null.
  const Allocation* displacerOf(const Allocation& attempt) const;
  // Whether a reservation waits for its victims to leave the node.
  bool isBeingCleared(const std::string& node) const;

 private:
  Entries waiting_;
  Entries patient_;
  Entries claims_;
};

}  // namespace trimtab::core
