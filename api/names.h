// The names and marks that Trimtab puts on Kubernetes objects. Running jobs carry them, so they never change.
#pragma once

#include "api/common.h"

namespace trimtab::api {

inline constexpr const char* kJobLabel = "trimtab.dev/job";
inline constexpr const char* kJobUidLabel = "trimtab.dev/job-uid";
inline constexpr const char* kAttemptLabel = "trimtab.dev/attempt";
// Its value is the pool's UID.
inline constexpr const char* kPlaceholderLabel = "trimtab.dev/placeholder-for";
inline constexpr const char* kTrainerAnnotation = "trimtab.dev/trainer";
// It is the lowest rank in the pod's slice.
inline constexpr const char* kFirstRankAnnotation = "trimtab.dev/first-rank";
// It is set when the pod is ungated.
inline constexpr const char* kRankAnnotation = "trimtab.dev/rank";
inline constexpr const char* kIndexAnnotation = "batch.kubernetes.io/job-completion-index";
inline constexpr const char* kRetiringAnnotation = "trimtab.dev/retiring";
inline constexpr const char* kGangGate = "trimtab.dev/gang";
inline constexpr const char* kOutcomeFinalizer = "trimtab.dev/outcome";
// A pool has it for as long as it has nodes that only Trimtab would remove.
inline constexpr const char* kNodesFinalizer = "trimtab.dev/nodes";
// A job has it while it has anything in a member cluster, where an owner reference cannot point at it.
inline constexpr const char* kMembersFinalizer = "trimtab.dev/members";
// With it, a job's owner vouches that the attempt of this number has ended in a cluster that is out of reach.
inline constexpr const char* kAttemptEndedAnnotation = "trimtab.dev/attempt-ended";
// The prefix tells the cluster autoscaler that new nodes will not have this taint.
inline constexpr const char* kHoldTaint = "status-taint.cluster-autoscaler.kubernetes.io/trimtab-hold";
inline constexpr const char* kScaleDownDisabledAnnotation =
    "cluster-autoscaler.kubernetes.io/scale-down-disabled";
// It says that Trimtab set the annotation above for a hold, and so may remove it.
inline constexpr const char* kHoldAnnotation = "trimtab.dev/scale-down-held";
inline constexpr const char* kSafeToEvictAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict";

inline constexpr const char* kKueueApi = "kueue.x-k8s.io/v1beta2";
inline constexpr const char* kQueueLabel = "kueue.x-k8s.io/queue-name";
inline constexpr const char* kKueuePriorityLabel = "kueue.x-k8s.io/priority-class";
inline constexpr const char* kPrebuiltWorkloadLabel = "kueue.x-k8s.io/prebuilt-workload-name";

inline constexpr const char* kProvisioningRequestApi = "autoscaling.x-k8s.io/v1";
inline constexpr const char* kQueuedProvisioningClass = "queued-provisioning.gke.io";
inline constexpr const char* kConsumeRequestAnnotation = "autoscaling.x-k8s.io/consume-provisioning-request";

// The TPU runtime serves its metrics on this port of the trainer.
inline constexpr int kTpuRuntimeMetricsPort = 8431;

inline constexpr const char* kGpuResource = resourceOf(Family::Gpu);
inline constexpr const char* kTpuResource = resourceOf(Family::Tpu);

// The job's name, or, if that is too long for a label, its start and a hash.
std::string jobLabelValue(const std::string& jobName);

// A DNS label that is unique to this object, with room left for an attempt and a rank.
std::string stemOf(const Meta& meta);
std::string batchJobName(const Meta& job, int attempt, int slice = 0);
// `first` is the name of the first slice's Workload.
std::string workloadName(const std::string& first, int slice);
// The ProvisioningRequest of one pool. `stem` is the name that a job's status has for those of all its
// slices.
std::string requestName(const std::string& stem, const std::string& pool);
// Whether a pod of this name could belong to a TrainingJob.
bool isAttemptPodName(const std::string& name);

}  // namespace trimtab::api
