// One pod on a stand-in node. Its containers are local processes, started and stopped as a kubelet would.
#pragma once

#include "sandbox/container_log.h"
#include "sandbox/container_setup.h"
#include "sandbox/pod_status.h"

namespace trimtab::sandbox {

int chipsRequested(const Json& pod, const char* resource);

class PodRun {
 public:
  PodRun(const Lookup& lookup, const Layout& layout, Json pod, PodSite site, Time now);
  PodRun(const PodRun&) = delete;
  PodRun& operator=(const PodRun&) = delete;
  ~PodRun();

  const Json& pod() const { return pod_; }
  const PodSite& site() const { return site_; }
  bool running() const;
  bool ended() const { return record_.stage == PodStage::Rejected || record_.stage >= PodStage::Exited; }
  // It died with its VM, so only the kubelet of the next one can report it.
  bool lost() const { return lost_; }
  // Why its volumes cannot be mounted, which a kubelet tells only in an Event.
  const std::string& mountProblem() const { return mountProblem_; }
  Json status() const { return statusOf(record_); }

  // Returns nothing if the pod has no such container, or it has not started.
  std::optional<std::string> log(const std::string& container, const LogQuery& query) const;

  void tick(Time now);
  // To be called once the status is reported. Returns true if the pod thereby gets its last one.
  bool cleanUp();

  // SIGTERM now, and SIGKILL after the grace period. A later call can only shorten it.
  void stop(Duration grace, Time now);
  // Containers that outlast the node's own grace period are lost with the VM.
  void stopForShutdown(Time now);
  void loseVm(Time now);
  // The next VM's kubelet admits a lost pod again, and rejects it if its chips are not back.
  void readmitWithout(const char* resource);
  void evictForDiskPressure(Time now);
  // Acts as if the pod had passed its own limit on "memory" or "ephemeral-storage".
  Result<> exceed(const std::string& resource, Time now);
  // For a pod that has not started: it never will.
  void reject(const std::string& reason, const std::string& message);
  void rejectForDiskPressure() {
    reject(kEvicted, "Pod was rejected: The node had condition: [DiskPressure]. ");
  }

 private:
  struct Process {
    pid_t pid = 0;  // 0 unless running
    bool toldToStop = false;
    Time retryAt;
  };

  std::string fileOf(const ContainerRecord& container, const char* extension) const;
  ContainerLog& logOf(const ContainerRecord& container);
  Duration gracePeriod() const;
  bool willRestart(const ContainerRecord& container) const;
  bool workIsOver() const;
  void mount(Time now);
  void start(ContainerRecord& container, Process& process, Time now);
  void startDue(Time now);
  void reap(Time now);
  void signalDue(Time now);
  void killAll(const std::string& reason, bool mainOnly);
  void stopBecause(const std::string& reason, const std::string& message, bool disrupted, Duration grace,
                   Time now);
  std::string terminationMessage(const ContainerRecord& container) const;

  PodConfig config_;
  const Layout& layout_;
  Json pod_;
  PodSite site_;
  PodRecord record_;
  std::vector<Process> processes_;            // one for each container of the record
  std::map<std::string, ContainerLog> logs_;  // The key is the container's name.
  Labels volumes_;
  Time mountAt_;
  std::string mountProblem_;
  std::optional<Time> killAt_;
  Time powerOffAt_ = kNever;
  bool lost_ = false;
};

}  // namespace trimtab::sandbox
