// A TrainingJob's status: all that the operator must remember of it. crds/trainingjobs.yaml documents each
// field.
#pragma once

#include "api/common.h"
#include "api/placement.h"
#include "api/pod_needs.h"

namespace trimtab::api {

namespace condition {
inline constexpr const char* kAdmitted = "Admitted";
inline constexpr const char* kPlaced = "Placed";
inline constexpr const char* kProfiled = "Profiled";
inline constexpr const char* kRightsized = "Rightsized";
inline constexpr const char* kDeadlineAtRisk = "DeadlineAtRisk";
inline constexpr const char* kBlocked = "Blocked";
inline constexpr const char* kStalled = "Stalled";
inline constexpr const char* kResumeFailed = "ResumeFailed";
inline constexpr const char* kCheckpointShared = "CheckpointShared";
inline constexpr const char* kCheckpointCostly = "CheckpointCostly";
inline constexpr const char* kMaintenance = "Maintenance";
inline constexpr const char* kUpToDate = "UpToDate";
inline constexpr const char* kClusterUnavailable = "ClusterUnavailable";
inline constexpr const char* kSucceeded = "Succeeded";
inline constexpr const char* kFailed = "Failed";
}  // namespace condition

// The Kueue Workloads that hold a reservation's or an attempt's quota. There is one for each slice.
struct WorkloadRef {
  std::string name;  // See workloadName().
  std::string queue;
  std::string clusterQueue;
  std::string flavor;
  bool pending = false;  // Kueue has no quota for it now, so no chips are kept for it.
  bool admitted = false;
  bool topologyAware = false;    // Kueue picks the nodes, by their topology or through an admission check.
  std::optional<Time> partTime;  // Since then only some of its slices have been admitted.

  bool operator==(const WorkloadRef&) const = default;
};

struct Reservation {
  Placement placement;
  std::string reason;
  Time since;
  bool checked = false;
  std::vector<std::string> nodeNames;
  // It is set for a move to other nodes, which may keep the same placement.
  std::optional<MovePurpose> purpose;
  bool awaitsRoom = false;                  // Other jobs have yet to leave the chips that it will take.
  std::vector<std::string> victims;         // The jobs with these UIDs must save and leave.
  std::vector<std::string> nominatedNodes;  // What they free here is kept for it.
  bool hasDisplaced = false;                // They have left.
  std::optional<Time> queuedSince;          // The job gets its place in the queue back if this is revoked.
  Boxed<WorkloadRef> workload;
  std::string provisioningRequest;      // See requestName().
  std::optional<double> lengthSeconds;  // Nodes that expire must have this much life left.
  std::optional<Time> deliveryTime;     // Since then, some nodes of a capacity request have been billed.

  bool operator==(const Reservation&) const = default;
};

// The rank that failed first.
struct Failure {
  int rank = 0;
  std::string pod;
  std::optional<int> exitCode;
  std::string reason;
  std::string terminationMessage;

  bool operator==(const Failure&) const = default;
};

struct Attempt {
  int number = 0;
  Placement placement;
  std::vector<std::string> nodeNames;
  std::string reason;
  bool gangComplete = false;
  Time startTime;
  std::optional<Time> runningTime;
  std::optional<Time> trainingTime;
  std::optional<Time> stopTime;
  std::optional<Time> endTime;
  std::optional<std::int64_t> startStep;
  std::optional<std::int64_t> endStep;
  Money cost;
  // It is set together with stopTime, and may be revised until endTime is set.
  std::optional<AttemptEnd> end;
  SharedText message;
  std::optional<Time> readingTime;
  std::optional<std::int64_t> firstStep;
  bool limited = false;
  std::optional<Time> advanceTime;
  Boxed<Failure> failure;
  std::optional<Time> releaseTime;  // It is set only if it is later than endTime.
  bool profiled = false;            // Its speed has been measured, and the samples are still fresh.
  // These two are set and revised together with `end`.
  std::optional<Cause> cause;
  std::optional<Fault> fault;
  std::optional<Time> quietTime;  // Since then its chips have reported, and it has shown no sign of life.
  bool saveCutShort = false;      // It was stopped on purpose, and killed before it had saved.
  std::string podHash;            // It changes whenever the spec would give this placement other pods.
  // Its pods were made with this grace period, whatever the spec now says.
  std::optional<double> graceSeconds;
  bool outdated = false;  // The spec has been edited since, so its pods and its end say nothing of the job.
  bool extended = false;  // The edits have also raised work.steps.
  std::optional<Requests> requests;  // Each of its pods was made with these CPUs and this memory.
  Boxed<WorkloadRef> workload;
  std::optional<Time> queuedSince;     // See Reservation.
  std::optional<Time> protectedUntil;  // It had waited so long that no deadline displaces it before then.
  SharedText displacedBy;              // The UID of the job that it made room for.
  SharedText provisioningRequest;      // It is set if that request of its own brought all of its nodes.
  SharedText clusterUid;               // It tells its member cluster from a later one of the same name.

  // Two clusters may each have a node of this name.
  bool isOn(const std::string& cluster, const std::string& node) const;
  // Returns what each pod requests, given what the spec now says.
  Requests requestsGiven(Requests current) const {
    if (requests)
      std::tie(current.cpus, current.memoryBytes) = std::tie(requests->cpus, requests->memoryBytes);
    return current;
  }

  bool operator==(const Attempt&) const = default;
};

struct Progress {
  std::optional<std::int64_t> step;
  double done = 0;
  std::optional<double> stepsPerSecond;
  SpeedSource source = SpeedSource::Unknown;
  std::optional<Time> eta;
  std::optional<Time> updateTime;
  std::optional<double> tokensPerSecond;
  std::optional<double> mfu;
  std::optional<std::int64_t> totalSteps;
  std::optional<StepSignal> signal;

  bool operator==(const Progress&) const = default;
};

struct Utilization {
  std::optional<double> compute;
  std::optional<double> memory;

  bool operator==(const Utilization&) const = default;
};

// What the spend bought. The rest of it is training that a preemption could still undo.
struct SpendSplit {
  Money useful;
  Money startup;
  Money lost;
  Money overlap;

  Money total() const { return useful + startup + lost + overlap; }
  bool operator==(const SpendSplit&) const = default;
};

struct Cost {
  Meter meter;
  std::optional<Money> projected;
  std::optional<Money> baseline;
  std::optional<Money> perEpoch;
  std::optional<Money> perMillionTokens;
  SpendSplit split;

  bool operator==(const Cost&) const = default;
};

struct Measurement {
  SharedText accelerator;
  int chips = 0;
  std::optional<double> stepsPerSecond;
  std::optional<double> compute;
  std::optional<double> memory;
  int samples = 0;
  bool chipsIdle = false;  // The job ran, and gave its chips no work. It is set only if it may run on CPUs.
  bool outdated = false;   // The template has been edited since, which may have changed the work.
  int nodes = 0;           // If it is 0, the measurement stands for these chips on any number of nodes.

  bool operator==(const Measurement&) const = default;
};

// What a run leaves for later runs of the same model.
struct ProfileHistory {
  std::vector<Measurement> measurements;
  std::optional<double> startupSeconds;

  bool operator==(const ProfileHistory&) const = default;
};

// A job's place in the queue of one placement's pools.
struct Queued {
  std::string pool;
  Time since;
  bool overdue =
      false;  // It has waited long enough, or is in such haste, that its claim binds its own priority.
  int chips = 0;
  std::optional<Placement> placement;   // The first release did not store it.
  std::optional<Time> turn;             // Within one priority, the earliest turn is served first.
  std::optional<double> lengthSeconds;  // It is expected to hold the chips for this long.
  // It could start now, but waits for cheaper capacity. It only tells other jobs of the work to come.
  bool patient = false;
  bool late = false;                        // It is expected to start too late for its deadline.
  std::vector<std::string> nominatedNodes;  // Chips are being gathered for it here.
  std::optional<Time> backfillUntil;        // Other jobs may use those chips if they will be gone by then.

  bool operator==(const Queued&) const = default;
};

// What a waiting job's owner is told. It is brought up to date only when it has changed by much.
struct QueuePosition {
  int position = 0;
  std::vector<std::string> blockedBy;
  std::optional<Time> expectedStart;

  bool operator==(const QueuePosition&) const = default;
};

struct Origin {
  SharedText accelerator;
  std::optional<int> gpuChips;
  std::optional<int> tpuChips;

  bool operator==(const Origin&) const = default;
};

struct AvoidedPool {
  std::string pool;
  Time until;
  bool refused = false;
  std::string message;
  int strikes = 0;
  std::string reason;  // The Admitted condition gives this reason in place of "PodRefused".

  bool operator==(const AvoidedPool&) const = default;
};

struct RefusedNode {
  std::string name;
  Time until;

  bool operator==(const RefusedNode&) const = default;
};

// What bounds the loss of a job that gets nowhere.
struct Setbacks {
  int fruitless = 0;  // This many attempts in a row held chips and did not advance the job.
  int strikes = 0;    // This many of those ended for a cause that is likely to recur.
  int memoryGrowths = 0;
  int unsuitedNodes = 0;  // This often since its last start, nodes were bought that did not suit its pod.
  std::optional<std::int64_t> furthestStep;

  bool operator==(const Setbacks&) const = default;
};

// What the spec was at `observedGeneration`, as far as is needed to tell what an edit has changed.
struct Revision {
  std::string trainer;   // A hash of all that goes into the pods, and of how they are watched.
  SharedText placement;  // A hash of the accelerators and pools that are allowed.
  SharedText step;       // A hash of what makes a step the same work.
  SharedText limits;     // A hash of the other fields that may decide whether the job fails.
  std::optional<std::int64_t> steps;
  int retries = 0;
  int failures = 0;  // This many failures came before the last fix, and use no retry.

  bool operator==(const Revision&) const = default;
};

// A placement as the operator last ranked it.
struct Alternative {
  Placement placement;
  double hours = 0;
  std::optional<Money> cost;
  std::optional<double> stepsPerSecond;
  SpeedSource source = SpeedSource::Unknown;
  std::string rejected;

  bool operator==(const Alternative&) const = default;
};

struct JobStatus {
  Phase phase = Phase::Pending;
  std::optional<Placement> placement;
  Boxed<Reservation> reservation;
  Progress progress;
  Utilization utilization;
  Cost cost;
  int preemptions = 0;
  int migrations = 0;
  int failures = 0;
  std::vector<Attempt> attempts;
  std::vector<Measurement> measurements;
  std::optional<Origin> origin;
  std::vector<AvoidedPool> avoid;
  Conditions conditions;
  std::optional<double> startupSeconds;
  std::optional<double> outOfMemoryGiB;
  Boxed<Queued> queued;
  Boxed<Requests> injected;
  bool resumeFailed = false;
  bool deadlineAtRisk = false;
  std::optional<double> deadlineProbability;
  bool intervalAdvised = false;
  Setbacks setbacks;
  std::vector<RefusedNode> refusedNodes;
  std::optional<Time> giveUpTime;  // It is set only if the job failed between attempts.
  std::int64_t observedGeneration = 0;
  std::optional<Revision> revision;
  // These jobs of spec.after have succeeded, and may since have gone.
  std::vector<std::string> succeededBefore;
  std::vector<Alternative> alternatives;
  Boxed<QueuePosition> queue;
  // A reservation that waits in the cloud's queue. It never has nodeNames, and the job goes on as if it had
  // none until the nodes are there to be chosen.
  Boxed<Reservation> capacityRequest;

  int nextAttempt() const { return attempts.empty() ? 1 : attempts.back().number + 1; }
  // The failures that count against spec.retries.
  int retriesUsed() const { return failures - (revision ? revision->failures : 0); }
  bool finished() const { return phase == Phase::Succeeded || phase == Phase::Failed; }
  std::optional<Time> finishTime() const {
    if (!finished()) return std::nullopt;
    return giveUpTime || attempts.empty() ? giveUpTime : attempts.back().endTime;
  }
  // The attempt whose pods may still be running, if any.
  const Attempt* live() const {
    return attempts.empty() || attempts.back().endTime ? nullptr : &attempts.back();
  }
  Attempt* live() { return attempts.empty() || attempts.back().endTime ? nullptr : &attempts.back(); }
  bool operator==(const JobStatus&) const = default;
};

JobStatus parseJobStatus(const Json& status, std::vector<FieldError>& errors);
Json toJson(const JobStatus& status);
Json toJson(const Placement& placement);
ProfileHistory parseProfileHistory(const Json& profileHistory);
Json toJson(const ProfileHistory& profileHistory);

}  // namespace trimtab::api
