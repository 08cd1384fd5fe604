// The Kubernetes objects that the Reconciler watches, cut down to what decisions need.
#pragma once

#include "api/accelerator_pool.h"
#include "api/training_job.h"
#include "core/state/job_observation.h"
#include "core/state/node_view.h"

namespace trimtab::core {

using JobPointer = std::shared_ptr<const api::TrainingJob>;
using PoolPointer = std::shared_ptr<const api::AcceleratorPool>;

struct Pod {
  SharedText ns;
  std::string uid;
  PodView view;  // A pod that belongs to no job has only its name, node, ended and deleteTime.
  std::string jobUid;
  std::string jobLabel;
  SharedText placeholderFor;  // The UID of its pool.
  SharedText zone;            // The zone that a placeholder asks for.
  int chips = 0;
  api::Requests requests;
  bool daemon = false;

  // Whether its node must stay for it. A daemon runs on every node, so it keeps none unless it takes chips.
  bool isWorkload() const { return !view.ended && placeholderFor.empty() && (!daemon || chips > 0); }
  bool operator==(const Pod&) const = default;
};

// What a pod means to its node. A cluster has far more pods than jobs, so only Trimtab's own are kept whole.
struct PodInfo {
  SharedText node;
  api::Requests requests;
  int chips = 0;
  bool daemon = false;
  bool ended = false;
  bool workload = false;
  std::shared_ptr<const Pod> own;  // Null unless it is a job's pod or a placeholder.

  bool sameAs(const PodInfo& other) const;
};

struct WatchedPod {
  api::NamespacedName key;
  PodInfo info;
};

// Two clusters may each have a node of one name.
struct NodeKey {
  std::string cluster;
  std::string name;

  auto operator<=>(const NodeKey&) const = default;
};

struct Node {
  NodeView view;                         // It lacks whatever depends on the node's pods or on its pool.
  std::shared_ptr<const Labels> labels;  // Pools select it by these.
  int chips = 0;
  bool up = false;         // Its Ready condition holds.
  std::string instanceId;  // The metrics of TPUs name a node by this.

  bool sameAs(const Node& other) const;
};

// Each of the rest is known by its `key`: its name, after "namespace/" if it has one.
struct Namespace {
  std::string key;
  Labels labels;
};

struct PriorityClass {
  std::string key;
  int value = 0;
  bool isDefault = false;
  bool mayPreempt = true;
};

struct VolumeClaim {
  std::string key;
  std::string volume;
  bool oneNode = false;  // Its access modes let only one node mount it.
  bool unbound = false;
  std::string storageClass;
  bool sharedFiles = false;  // It asks for a file system that many nodes write.
};

struct StorageClass {
  std::string key;
  bool bindsWithPod = false;    // Its volumeBindingMode is WaitForFirstConsumer.
  bool makesDisks = false;      // Its volumes are Compute Engine's disks.
  bool persistentDisk = false;  // They are not Hyperdisks.
};

struct Volume {
  std::string key;
  std::optional<api::NodeRule> nodes;
};

struct ResourceQuota {
  std::string key;
  std::vector<QuotaLimit> limits;
};

// An Event that the cluster autoscaler recorded about a pod.
struct AutoscalerEvent {
  std::string key;
  std::string podUid;
  std::string reason;
  std::string message;
  Time at;
};

// An Event in which a kubelet says that it cannot mount a pod's volume. The pod's status does not show that.
struct MountFailure {
  std::string key;  // The kubelet names it after the pod, with a dot and a suffix.
  std::string podUid;
  std::string message;
};

// An object in a member cluster that would have an owner reference in the local one.
struct Dependent {
  std::string ownerUid;  // It is a job's or a pool's.
  std::string apiVersion;
  std::string plural;
  api::NamespacedName name;
  std::string uid;

  auto operator<=>(const Dependent&) const = default;
};

struct StoredProfileHistory {
  std::string key;  // See profileKey().
  api::ProfileHistory profileHistory;
};

WatchedPod summarize(Pod pod);

std::string keyOf(const Json& object);

// These read an object as the API server sends it. A missing or mistyped field counts as unset.
Pod parsePod(const Json& object);
Node parseNode(const Json& object);
Namespace parseNamespace(const Json& object);
PriorityClass parsePriorityClass(const Json& object);
VolumeClaim parseVolumeClaim(const Json& object);
StorageClass parseStorageClass(const Json& object);
Volume parseVolume(const Json& object);
ResourceQuota parseResourceQuota(const Json& object);
AutoscalerEvent parseAutoscalerEvent(const Json& object);
MountFailure parseMountFailure(const Json& object);
Dependent parseDependent(const Json& object, std::string apiVersion, std::string plural);

}  // namespace trimtab::core
