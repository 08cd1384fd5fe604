// What one step of a job is told about the world, apart from the pools.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "api/job_status.h"
#include "core/state/budget_view.h"
#include "core/state/cluster_link.h"
#include "core/state/kueue_view.h"

namespace trimtab::core {

struct PodView {
  std::string name;
  int attempt = 0;
  SharedText node;  // It is empty until the pod is scheduled.
  bool nodeGone = false;
  bool nodeDown = false;  // The node exists, but is not Ready.
  bool gated = false;
  bool hasFinalizer = false;    // The finalizer keeps the pod until its outcome is recorded.
  bool started = false;         // The trainer is running, or has run.
  bool exited = false;          // Every container has exited, though the phase may not show it yet.
  bool ended = false;           // The phase shows that no container of it runs or ever will.
  bool outOfMemory = false;     // The trainer's log says that its chips ran out of memory.
  bool failed = false;          // The pod's phase is Failed.
  std::optional<int> exitCode;  // This is the trainer container's.
  std::optional<Time> exitTime;
  std::optional<Time> deleteTime;  // When its deletion was asked for.
  SharedText disruption;           // Why Kubernetes took it away, if it did.
  SharedText terminationMessage;   // The last lines that a failed trainer wrote.
  SharedText rejection;            // Why the kubelet would not run it.
  SharedText trouble;              // Why it cannot be scheduled or started.
  int rank = 0;
  SharedText exitReason;         // The failed container's reason, such as OOMKilled.
  SharedText killedFor;          // Which of its own limits the kubelet stopped it for.
  SharedText unpullable;         // The image that its kubelet cannot pull.
  bool lostPeer = false;         // Its log blames another rank.
  SharedText pressure;           // What its node was short of, if the kubelet evicted it for that.
  bool deletedAfterEnd = false;  // Its kubelet had reported its end before anyone deleted it.
  bool initializing = false;     // An init container that is not a sidecar is running.
  std::optional<Time> initTime;  // When the last such container began or ended.
  SharedText mountFailure;       // What its kubelet last said of a volume that it could not mount.
  SharedText container;          // This is the trainer, or else the init container that failed.
  SharedText cluster = api::localCluster();
  std::optional<Time> bindTime;  // When the scheduler gave it a node.

  bool operator==(const PodView&) const = default;
};

// What a sample needs to be understood when its step comes from the log.
struct LogTiming {
  Duration period{};                // The log is read this often.
  std::optional<Duration> cadence;  // New steps reach it this often.
  Time lastOutput;                  // It was last seen to grow at this time.
};

// What Prometheus and the log say of the pods of one attempt, averaged over Assumptions::profile.
struct MetricsSample {
  int attempt = 0;
  Time at;  // When the newest value was scraped.
  std::optional<std::int64_t> step;
  std::optional<double> stepsPerSecond;
  std::optional<double> compute;
  std::optional<double> memory;
  Duration lag{};              // The time from `at` until Prometheus was asked.
  Duration usageLag{};         // How much older than `at` the compute and memory figures are.
  std::optional<double> busy;  // The share of time in which the chips had any work at all.
  std::optional<std::int64_t> totalSteps;
  std::optional<LogTiming> log;  // It is set if the step comes from the log.
};

// The answer to a CheckPod.
struct PodCheck {
  Time reservedAt;      // This says which reservation was checked.
  std::string refusal;  // It is empty if the pod would be accepted.
  std::string quota;    // The ResourceQuota that refused the pod, if one did.
  api::Requests injected;
  std::string missing;  // It names a ConfigMap, or a key of one, that the pod needs and that does not exist.
};

// The answer to a Launch.
struct LaunchAnswer {
  int attempt = 0;
  Time at;
  std::string refusal;  // Why its gang cannot be completed, if it cannot.
  std::string quota;    // The ResourceQuota that refused a pod, if one did.
};

// An action, and also its own answer. Kubernetes stops the attempt's pods after this long, even if the
// operator is down.
struct LimitAttempt {
  int attempt = 0;
  std::optional<Duration> limit;

  bool operator==(const LimitAttempt&) const = default;
};

// A PersistentVolumeClaim that the job's pods mount.
struct VolumeView {
  bool missing = false;
  bool oneNode = false;  // Its access modes let only one node mount it.
  std::optional<api::NodeRule> nodes;
  bool unbound = false;
  bool bindsWithPod = false;  // Its StorageClass makes the volume only once a pod is scheduled.
  bool persistentDisk =
      false;                // Its StorageClass makes Compute Engine's Persistent Disks, and not Hyperdisks.
  bool neverBinds = false;  // It is to be written from many nodes, and its StorageClass makes disks.

  bool awaitsBinding() const { return unbound && !bindsWithPod; }
};
using Volumes = std::map<std::string, VolumeView>;

// One resource of one ResourceQuota that covers every pod in the job's namespace.
struct QuotaLimit {
  std::string quota;
  std::string resource;
  double hard = 0;
  double used = 0;  // This includes what other jobs have been promised.
};

// A job that spec.after names.
struct Dependency {
  enum class State { Missing, Unfinished, Failed, Succeeded };

  std::string name;
  State state = State::Missing;
};

// What one cluster holds for the job. Only the link means anything if that is not usable.
struct ClusterView {
  ClusterLink link;
  bool hasNamespace = true;
  Volumes volumes;
  std::vector<QuotaLimit> quota;
  KueueView kueue;
  bool hasDependents = false;  // In a member, some of the job's batch Jobs, Services or Workloads are left.
  int lastSeenAttempt = 0;     // While it is out of reach, a pod of this attempt was alive when last seen.

  // Says why a job in this namespace cannot use the cluster. Requires that it cannot.
  ClusterLink problemFor(const std::string& ns) const {
    if (!link.usable()) return link;
    return {"NamespaceMissing",
            "has no namespace " + ns + "; create it there, with the job's ServiceAccount and volumes"};
  }
};

struct JobObservation {
  Labels namespaceLabels;                 // They are those of the local cluster, wherever the job runs.
  std::vector<PodView> pods;              // They are those of every cluster that is in reach.
  std::vector<std::string> predecessors;  // These pods of a deleted job of the same name are still alive.
  std::optional<MetricsSample> sample;
  std::string metricsError;  // Why there can be no sample.
  Boxed<PodCheck> podCheck;
  std::optional<LimitAttempt> limit;  // The last one that was carried out.
  const api::ProfileHistory* profileHistory =
      nullptr;  // What earlier runs with the same profileKey() measured.
  int priority = 0;
  std::optional<api::Placement> allotment;  // The option to take, when jobs compete.
  Boxed<LaunchAnswer> launch;
  std::string sharesCheckpointWith;  // It describes another unfinished job with the same path.
  // The operator has just become the leader, and Prometheus has not answered yet.
  bool sampleAwaited = false;
  std::vector<Dependency> dependencies;
  std::vector<std::string>
      cycle;             // If spec.after leads back to the job, this is the way, ending with the job.
  bool awaited = false;  // Another job has yet to record that this one has succeeded.
  bool priorityClassMissing = false;
  bool mayPreempt = true;  // Its PriorityClass does not have preemptionPolicy: Never.
  std::string logError;    // Why the log cannot be read for its step.
  Boxed<PodCheck> requestCheck;
  std::vector<BudgetView> budgets;
  // It has the local cluster and every member, by name.
  std::map<std::string, ClusterView, std::less<>> clusters{{std::string(api::kLocalCluster), {}}};
  // If the live attempt's cluster is out of reach, the cloud may still list the VMs of its pools.
  std::optional<std::set<std::string>> vms;

  // Any name will do. One that is no member's has a link that says so.
  const ClusterView& in(std::string_view cluster) const {
    static const ClusterView kUnknown{.link = ClusterLink::unknown()};
    const auto found = clusters.find(cluster);
    return found == clusters.end() ? kUnknown : found->second;
  }
  const ClusterView& in(const api::Placement& placement) const { return in(placement.cluster); }
};

}  // namespace trimtab::core
