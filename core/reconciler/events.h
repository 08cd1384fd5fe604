// Everything that the Reconciler can be told about the world.
#pragma once

#include <deque>
#include <set>
#include <variant>

#include "api/training_budget.h"
#include "core/capacity/pool_step.h"
#include "core/reconciler/capacity_objects.h"
#include "core/reconciler/kueue_objects.h"
#include "core/reconciler/objects.h"

namespace trimtab::core {

template <class Object>
struct Changed {
  Object object;
  bool deleted = false;
};

// The whole collection. Any object that is not in it is gone.
template <class Object>
struct Listed {
  std::deque<Object> objects;
};

// One round of queries to a cluster's Prometheus has returned. It replaces the round before it.
struct MetricsRead {
  Time at;                                                     // When they were sent.
  std::vector<std::pair<std::string, MetricsSample>> samples;  // Each comes after its job's UID.
  std::string error;                                           // Why there can be no samples, if so.
};

struct CloudRead {
  std::string poolUid;
  CloudView view;
};

struct CapacityAdviceRead {
  std::string poolUid;
  std::optional<api::CapacityAdvice> advice;  // It is empty if the read failed.
};

struct PricesRead {
  planner::SkuPrices prices;
};

// Whether the API server serves Kueue's resources. That can change at any time.
struct KueueDetected {
  bool installed = false;
  std::set<std::string> unreadable;  // The API server fails to list these resources.
};

// All of a member's dependents of one resource.
struct DependentsListed {
  std::string plural;
  std::deque<Dependent> objects;
};

template <class... Watched>
using EventAbout = std::variant<Changed<Watched>..., Listed<Watched>..., MetricsRead, CloudRead, PricesRead,
                                CapacityAdviceRead, KueueDetected, CapacityApiDetected, ClusterLink,
                                Changed<Dependent>, DependentsListed>;

using Event = EventAbout<JobPointer, PoolPointer, WatchedPod, Node, Namespace, PriorityClass, VolumeClaim,
                         StorageClass, Volume, ResourceQuota, AutoscalerEvent, MountFailure,
                         StoredProfileHistory, LocalQueue, ClusterQueue, ResourceFlavor, Workload,
                         ComputeClass, KarpenterNodePool, ProvisioningRequest, api::TrainingBudget>;

}  // namespace trimtab::core
