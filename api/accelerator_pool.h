// The AcceleratorPool resource. crds/acceleratorpools.yaml documents each field.
#pragma once

#include "api/common.h"
#include "api/pod_needs.h"

namespace trimtab::api {

inline constexpr const char* kNodePoolLabel = "cloud.google.com/gke-nodepool";
inline constexpr const char* kGpuLabel = "cloud.google.com/gke-accelerator";
inline constexpr const char* kTpuLabel = "cloud.google.com/gke-tpu-accelerator";
inline constexpr const char* kTopologyLabel = "cloud.google.com/gke-tpu-topology";
inline constexpr const char* kSpotLabel = "cloud.google.com/gke-spot";
inline constexpr const char* kPreemptibleLabel = "cloud.google.com/gke-preemptible";
inline constexpr const char* kMachineTypeLabel = "node.kubernetes.io/instance-type";
inline constexpr const char* kRegionLabel = "topology.kubernetes.io/region";
inline constexpr const char* kArchitectureLabel = "kubernetes.io/arch";
inline constexpr const char* kFlexStartLabel = "cloud.google.com/gke-flex-start";
inline constexpr const char* kProvisioningLabel = "cloud.google.com/gke-provisioning";
inline constexpr const char* kQueuedLabel = "cloud.google.com/gke-queued";
// Its value is the Compute Engine resize request that brought the node.
inline constexpr const char* kResizeRequestLabel = "autoscaling.gke.io/provisioning-request";
inline constexpr const char* kComputeClassLabel = "cloud.google.com/compute-class";
inline constexpr const char* kKarpenterPoolLabel = "karpenter.sh/nodepool";
inline constexpr const char* kKarpenterCapacityLabel = "karpenter.sh/capacity-type";

// Discovery writes this for a Karpenter NodePool that allows several.
inline constexpr const char* kUnknownMachineType = "unknown";

// No flex-start VM runs for longer.
inline constexpr Duration kMaxFlexStartRun = 7 * 24h;

Provisioning provisioningOf(const Labels& nodeLabels);
Capacity capacityOf(Provisioning provisioning);

// A Compute Engine reservation.
struct CloudReservation {
  std::string name;
  std::string project;
  std::optional<Time> startTime;
  std::optional<Time> endTime;
};

struct PoolSpec {
  std::string machineType;
  std::string accelerator;
  std::optional<int> chipsPerNode;
  std::string topology;
  Capacity capacity = Capacity::OnDemand;
  std::string region;
  std::optional<HourlyRate> nodeHourly;
  Labels nodeSelector;
  LabelSelector namespaceSelector;
  int minNodes = 0;
  std::optional<int> maxNodes;
  Scaling scaling = Scaling::Autoscaler;
  Duration idleTimeout = 2min;
  Duration provisionTimeout = 10min;
  bool paused = false;
  std::vector<std::string> zones;
  std::vector<Toleration> tolerations;
  double discountPercent = 0;
  bool queuedProvisioning = false;
  std::string computeClass;
  std::optional<int> maxNodesPerZone;
  std::optional<Duration> maxRunDuration;
  CloudReservation reservation;
  SharedText cluster = localCluster();

  bool inMember() const { return cluster != kLocalCluster; }
  std::string karpenterPool() const { return valueOf(nodeSelector, kKarpenterPoolLabel); }
};

// What the pool's ComputeClass or Karpenter NodePool says that its nodes will be. It overrules the spec.
struct NodeTemplate {
  std::string machineType;
  std::string topology;
  std::optional<Capacity> capacity;
  std::vector<std::string> zones;
  std::optional<double> maxRunSeconds;

  bool operator==(const NodeTemplate&) const = default;
};

// Something outside the spec that keeps every job out of the pool.
struct PoolProblem {
  std::string reason;
  std::string message;

  bool operator==(const PoolProblem&) const = default;
};

// How long the cloud has let the pool's nodes run. An edit of the spec or of its class makes Trimtab forget
// it.
struct NodeLifetime {
  std::optional<double> seconds;
  Time since;  // Only nodes that were created since then count.
  std::int64_t generation = 0;

  bool operator==(const NodeLifetime&) const = default;
};

struct IdleNode {
  std::string name;
  Time since;

  bool operator==(const IdleNode&) const = default;
};

struct Backoff {
  Time until;
  int failures = 0;
  std::string message;

  bool operator==(const Backoff&) const = default;
};

// What Google expects of a request for spot nodes.
struct CapacityAdvice {
  double obtainability = 0;
  std::optional<double> uptimeSeconds;

  bool operator==(const CapacityAdvice&) const = default;
};

struct PoolHistory {
  std::optional<double> bootSeconds;
  double runHours = 0;
  double preemptions = 0;
  double inStockHours = 0;
  double outOfStockHours = 0;
  int attempts = 0;
  std::optional<Time> requestTime;
  std::optional<Time> preemptionTime;
  std::optional<Time> updateTime;
  double exposure = 0;  // The attempts that are here now run the risk of this many one-node attempts.
  std::optional<CapacityAdvice> advice;

  bool operator==(const PoolHistory&) const = default;
};

struct BillingPrice {
  std::string subject;  // The price holds only for this machine type, region and capacity.
  HourlyRate nodeHourly;
  std::string date;

  bool operator==(const BillingPrice&) const = default;
};

struct PoolStatus {
  std::string accelerator;
  int nodes = 0;
  int busyChips = 0;
  int idleChips = 0;
  std::optional<HourlyRate> nodeHourly;
  std::string priceSource;
  Meter idleMeter;
  std::vector<IdleNode> idleNodes;
  std::optional<Backoff> backoff;
  Conditions conditions;
  PoolHistory history;
  std::vector<std::string> zones;
  std::optional<Time> releaseTime;
  std::vector<IdleNode> removals;
  std::optional<Provisioning> provisioning;
  std::string priceDate;
  std::optional<BillingPrice> billingPrice;
  std::vector<IdleNode> unreadyNodes;
  int deadNodes = 0;
  std::optional<Time> outageTime;
  std::optional<NodeTemplate> nodeTemplate;
  std::optional<PoolProblem> problem;
  std::string refusal;  // Why the API server refuses its placeholder pods.
  std::optional<NodeLifetime> nodeLifetime;
  std::optional<Time> outstandingUntil;  // Until then, Google may still deliver a slice that was asked for.

  bool operator==(const PoolStatus&) const = default;
};

struct AcceleratorPool {
  static constexpr const char* kKind = "AcceleratorPool";

  Meta meta;
  PoolSpec spec;
  PoolStatus status;
  std::vector<FieldError> errors;  // The spec is usable only if there are none.
};

// Never fails, so that one bad object cannot hide the others; see AcceleratorPool::errors.
AcceleratorPool parseAcceleratorPool(const Json& object);

Json toJson(const PoolStatus& status);

}  // namespace trimtab::api
