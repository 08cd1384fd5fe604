// The objects that jobs refer to or live under. Trimtab's decisions consult them, and never wait on them.
#pragma once

#include "core/reconciler/stores.h"

namespace trimtab::core {

class Listers : public Stores<Namespace, PriorityClass, VolumeClaim, Volume, ResourceQuota, StorageClass,
                              AutoscalerEvent, MountFailure, StoredProfileHistory> {
 public:
  const PriorityClass& priorityClassOf(const api::TrainingJob& job) const;
  int priorityOf(const api::TrainingJob& job) const { return priorityClassOf(job).value; }
  bool hasNamespace(const std::string& ns) const { return find<Namespace>(ns) != nullptr; }
  Labels labelsOf(const std::string& ns) const;
  // Returns null if no earlier run has left any.
  const api::ProfileHistory* profileHistoryFor(const api::TrainingJob& job) const;
  Volumes volumesOf(const api::TrainingJob& job) const;
  std::vector<QuotaLimit> quotaOf(const std::string& ns) const;

  // What the pod's kubelet has said of a volume that it cannot mount, if anything.
  std::string mountFailureOf(const Pod& pod) const;
  // Returns when the autoscaler asked for nodes for the pods whose keys begin so, since it last failed to get
  // any.
  std::vector<Time> scaleUpsFor(const std::string& prefix) const;
  // Fills in the autoscaler's last word on the pool's pending placeholders.
  void describeAutoscaler(PoolObservation& seen) const;
};

}  // namespace trimtab::core
