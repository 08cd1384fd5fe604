// The kubelets of all stand-in nodes: they register, send heartbeats, and run the pods bound to them.
#pragma once

#include "clients/kube/client.h"
#include "sandbox/node_pool.h"
#include "sandbox/pod_run.h"

namespace trimtab::sandbox {

using Objects = std::map<std::string, std::shared_ptr<const Json>>;  // by UID

bool hasEnded(const Json& pod);

class Kubelet {
 public:
  struct Node {
    const NodePool* pool = nullptr;
    long instanceId = 0;
    bool shuttingDown = false;
    Time heartbeatAt;
    bool off = false;     // its VM vanished, and left the Node behind
    bool cutOff = false;  // from the API server, while its pods run on

    bool hasChips = false;
    bool diskPressure = false;
    bool reachable() const { return !off && !cutOff; }
  };
  struct Pod {
    std::unique_ptr<PodRun> run;
    std::string node;
    Json reported;
    std::string dnsLink;
    std::string toldMountProblem;
    bool deleted = false;
  };

  Kubelet(kube::Client& client, const Layout& layout);

  // Both are to be called again until they return true.
  bool join(const NodePool& pool, const Instance& instance);
  bool shutDown(const std::string& name, Time now);
  // As its device plugin does once the driver is in.
  void offerChips(const std::string& name);
  void loseVm(const std::string& name, Time now);
  Result<> cutOff(const std::string& name, bool on);
  // While it lasts, the node evicts its pods and rejects new ones.
  Result<> setDiskPressure(const std::string& name, bool on, Time now);
  // The pod is given as NAMESPACE/NAME.
  Result<> exceed(const std::string& pod, const std::string& resource, Time now);

  void tick(const Objects& pods, const Objects& services, Time now);
  const std::map<std::string, Node>& nodes() const { return nodes_; }
  const std::map<std::string, Pod>& pods() const { return pods_; }

  // For "kubectl logs".
  http::Response serveLogs(const http::Request& request) const;

 private:
  bool setCondition(const std::string& name, const Json& condition);
  void sendHeartbeats(Time now);
  bool awaitsDisk(const Json& pod) const;
  void admit(const std::string& uid, const Json& pod, Time now);
  bool isReachable(const std::string& node) const {
    return nodes_.contains(node) && nodes_.at(node).reachable();
  }
  void report(Pod& pod, const Json& object, Time now);
  void tellMountProblem(Pod& pod);
  void publishName(Pod& pod, const Objects& services) const;
  void publishScrapeTargets();

  kube::Client& client_;
  const Layout& layout_;
  std::map<std::string, Node> nodes_;
  std::map<std::string, Pod> pods_;  // by UID
  unsigned lastAddress_;
  std::string scrapeTargets_;
};

}  // namespace trimtab::sandbox
