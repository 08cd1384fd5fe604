// One pod on a stand-in node: its containers as local processes, and the status a kubelet would report.
#pragma once

#include <nlohmann/json.hpp>

#include "sandbox/container_setup.h"

namespace trimtab::sandbox {

class PodRun {
 public:
  PodRun(kube::Client& client, const Layout& layout, Json pod, PodSite site);
  PodRun(const PodRun&) = delete;
  PodRun& operator=(const PodRun&) = delete;
  ~PodRun();

  const Json& pod() const { return pod_; }
  const PodSite& site() const { return site_; }
  bool running() const;
  bool ended() const;
  Json status() const;

  void tick(Time now);
  // SIGTERM now, and SIGKILL after the grace period. A later call can only shorten it.
  void stop(Duration grace, Time now);
  // As stop(), and the status says that the node's shutdown was the cause.
  void stopForShutdown(Time now);
  // For a pod that has not started: it never will.
  void reject(const std::string& reason, const std::string& message);
  // The VM is gone with no notice. The status is what its successor's kubelet would report.
  void loseVm(Time now);

 private:
  enum class Role { Init, Sidecar, Main };
  struct Container {
    Json spec;
    Role role = Role::Main;
    pid_t pid = 0;  // 0 unless running
    std::optional<int> exitCode;
    std::optional<Time> startTime;
    Time exitTime;
    int restarts = 0;
    std::string problem;  // why it could not be configured or started
    bool lost = false;
  };

  std::string fileOf(const Container& container, const char* extension) const;
  bool willRestart(const Container& container) const;
  bool initFailed() const;
  bool workIsOver() const;
  void start(Container& container, Time now);
  void startDue(Time now);
  void reap(Time now);
  std::string terminationMessage(const Container& container) const;
  Json statusOf(const Container& container) const;
  std::string phase() const;

  kube::Client& client_;
  const Layout& layout_;
  Json pod_;
  PodSite site_;
  std::optional<Labels> volumes_;
  Time mountAt_;
  std::vector<Container> containers_;
  std::optional<Time> killAt_;
  std::string reason_;
  std::string message_;
};

}  // namespace trimtab::sandbox
