// The stand-in cloud's VMs: they are requested, run out of stock, boot, are preempted and are deleted.
#pragma once

#include "sandbox/kubelet.h"

namespace trimtab::sandbox {

class Fleet {
 public:
  explicit Fleet(Kubelet& kubelet) : kubelet_(kubelet) {}

  // A node pool, once created, keeps its hardware and its owner, as on GKE.
  void adopt(NodePool pool, Time now);
  std::map<std::string, NodePool>& pools() { return pools_; }
  NodePool* find(const std::string& name) { return pools_.contains(name) ? &pools_.at(name) : nullptr; }

  // Shrinking takes the newest instances, whatever runs on them.
  void resize(NodePool& pool, const std::string& zone, int size, Time now);
  // Takes the whole slice if the node is one of its hosts. With no notice, no pod gets to save or report.
  Result<> preempt(const std::string& node, bool notice, Time now);
  // By pool: each VM's time from its creation to its end, and the price of that.
  Json bill() const;
  void tick(Time now);

 private:
  // False once the instance is gone.
  bool advance(const NodePool& pool, Instance& instance, Time now);

  Kubelet& kubelet_;
  std::map<std::string, NodePool> pools_;
  long instancesMade_ = 0;
  Time billedTo_;
};

}  // namespace trimtab::sandbox
