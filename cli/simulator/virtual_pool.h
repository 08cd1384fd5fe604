// A node pool in the simulated cloud: it grants or refuses nodes, boots them, and loses them.
#pragma once

#include "cli/simulator/ledger.h"
#include "cli/simulator/scenario.h"
#include "core/reconciler/reconciler.h"

namespace trimtab::simulator {

class VirtualPool {
 public:
  using NodeTest = std::function<bool(const std::string& node)>;

  // The pool tells the `reconciler` of every change to its nodes, its instances and its placeholder pods.
  VirtualPool(const PoolTruth& truth, Duration refusalDelay, Ledger& ledger, core::Reconciler& reconciler);

  const planner::Pool& facts() const { return pool_; }
  bool holds(const std::string& node) const;
  // Whether a gang of this size, alive a second before `time`, is lost within a second after it.
  bool losesGangAround(Time time, int nodes) const;

  // Lets all happen that is due. True if anything did.
  bool advance(const NodeTest& hasPod, Time now);
  Time nextEvent(Time now) const;
  void perform(const core::PoolAction& action, Time now);
  // Whether it has nodes that will still be removed, now that no job needs them.
  bool isDraining() const;
  void releaseAll(Time now);

 private:
  struct Node {
    core::NodeView view;
    Time grantedAt;
    Time neededAt;
    bool joined = false;
  };

  int capacityAt(Time time) const;
  int sizeWantedByOwner(const NodeTest& hasPod) const;
  void tell(core::Event event) { reconciler_.apply(std::move(event), pool_.spec.cluster); }
  void publish(const Node& node, bool deleted = false);
  void reportCloud(Time now);
  // Gives each placeholder an Event from the autoscaler.
  void tellPlaceholders(const char* reason, const char* message, Time now);
  void setPlaceholders(const core::SetPlaceholders& wanted);
  void request(int total, Time now);
  bool release(const std::function<bool(const Node&)>& doomed, Time now);
  bool autoscaleDown(const NodeTest& hasPod, Time now);

  const PoolTruth& truth_;
  planner::Pool pool_;
  Duration refusalDelay_;
  Ledger& ledger_;
  core::Reconciler& reconciler_;
  std::string zone_ = pool_.zones.empty() ? "" : pool_.zones.front();
  std::shared_ptr<const Labels> labels_ = std::make_shared<Labels>(pool_.selector);
  std::vector<Node> nodes_;
  int nodesMade_ = 0;
  std::set<std::string> placeholders_;
  bool ownerWaits_ = false;
  Time advancedTo_;
  Time mayRequestAt_;
  Time busyUntil_;
  bool refused_ = false;
};

}  // namespace trimtab::simulator
