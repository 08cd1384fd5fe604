// A node pool in the simulated cloud: it grants or refuses nodes, boots them, and loses them.
#pragma once

#include "lifecycle/pool_step.h"
#include "simulator/ledger.h"
#include "simulator/scenario.h"

namespace trimtab::simulator {

class VirtualPool {
 public:
  VirtualPool(const PoolTruth& truth, Duration refusalDelay, Ledger& ledger);

  const planner::Pool& pool() const { return pool_; }
  std::vector<lifecycle::NodeView> nodes(Time now) const;
  // Only for a pool that the operator scales. A refusal shows once.
  std::optional<lifecycle::CloudView> look(Time now);
  int placeholders() const { return placeholders_; }
  bool holds(const std::string& node) const;
  // Whether a gang of this size, alive a second before `time`, is lost within a second after it.
  bool losesGangAround(Time time, int nodes) const;

  // Lets all happen that is due. True if anything did.
  bool advance(const lifecycle::PoolBook& book, Time now);
  Time nextEvent(Time now) const;
  void perform(const lifecycle::PoolAction& action, Time now);
  // Whether it has nodes that will still be removed, now that no job needs them.
  bool isDraining() const;
  void releaseAll(Time now);

 private:
  struct Node {
    lifecycle::NodeView view;
    Time grantedAt;
    Time neededAt;
  };

  int capacityAt(Time time) const;
  int sizeWantedByOwner(const lifecycle::PoolBook& book) const;
  void request(int total, Time now);
  bool release(const std::function<bool(const Node&)>& doomed, Time now);
  bool autoscaleDown(const lifecycle::PoolBook& book, Time now);

  const PoolTruth& truth_;
  planner::Pool pool_;
  Duration refusalDelay_;
  Ledger& ledger_;
  std::vector<Node> nodes_;
  int nodesMade_ = 0;
  int placeholders_ = 0;
  bool ownerWaits_ = false;
  Time advancedTo_;
  Time mayRequestAt_;
  Time busyUntil_;
  bool refused_ = false;
};

}  // namespace trimtab::simulator
