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
  void resize(NodePool& pool, int size, Time now);
  // Takes the whole slice if the node is one of its hosts.
  Result<> preempt(const std::string& node, Time now);
  void tick(Time now);

 private:
  // False once the instance is gone.
  bool advance(const NodePool& pool, Instance& instance, Time now);

  Kubelet& kubelet_;
  std::map<std::string, NodePool> pools_;
  long instancesMade_ = 0;
};

}  // namespace trimtab::sandbox
