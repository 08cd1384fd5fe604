// One step in a job's life. Its record is its status, so any operator can take over at any step.
//
//   choose a target → dry-run its pod → wait for its nodes → record an attempt → launch → release the gang
//   → run and measure → (choose and hold a cheaper target → stop) → wait for every pod to end → ...
#pragma once

#include <span>
#include <variant>

#include "lifecycle/decision.h"
#include "lifecycle/pool_book.h"
#include "lifecycle/quota.h"

namespace trimtab::lifecycle {

struct PodView {
  std::string name;
  int attempt = 0;
  std::string node;  // empty until it is scheduled
  bool nodeGone = false;
  bool nodeDown = false;  // there, but not Ready
  bool gated = false;
  bool remembered = false;      // a finalizer keeps it until its outcome is recorded
  bool started = false;         // the trainer is running, or has run
  bool exited = false;          // every container has, though the kubelet may not yet have said why
  bool ended = false;           // by its phase: no container of it runs or ever will
  bool outOfMemory = false;     // the trainer's last words say that its chips were
  bool failed = false;          // by the pod's phase
  std::optional<int> exitCode;  // the trainer's
  std::optional<Time> exitTime;
  std::optional<Time> deleteTime;  // when its deletion was asked for
  std::string disruption;          // how Kubernetes says it was taken away, if it was
  std::string lastWords;           // of a trainer that failed
  std::string rejection;           // why the kubelet would not run it
  std::string trouble;             // why it cannot be scheduled or started
  int rank = 0;
  std::string exitReason;  // the failed container's, such as OOMKilled
  std::string killedFor;   // the limit of its own for which the kubelet stopped it
  std::string unpullable;  // the image that its kubelet cannot pull
  bool lostPeer = false;   // its last words blame another rank

  bool operator==(const PodView&) const = default;
};

// Averages over Assumptions::profile, from the pods of one attempt.
struct Reading {
  int attempt = 0;
  Time at;  // of the newest sample
  std::optional<std::int64_t> step;
  std::optional<double> stepsPerSecond;
  std::optional<double> compute;
  std::optional<double> memory;
  Duration lag{};       // from then until Prometheus was asked
  Duration usageLag{};  // how much older still the last two are
};

// The answer to a CheckPod.
struct PodCheck {
  Time targetSince;
  std::string refusal;  // empty if the pod would be accepted
  std::string quota;    // the ResourceQuota that refused it, if one did
  api::Requests injected;
};

// The answer to a Launch.
struct LaunchAnswer {
  int attempt = 0;
  Time at;
  std::string refusal;  // why its gang cannot be completed, if so
};

struct PoolSight {
  const PoolBook* book = nullptr;
  bool cloudDown = false;
  const api::PoolHistory* history = nullptr;
};

// Kubernetes stops the attempt's pods after this long, even if the operator is down.
struct LimitAttempt {
  int attempt = 0;
  std::optional<Duration> limit;
  bool operator==(const LimitAttempt&) const = default;
};

struct JobObservation {
  std::span<const PoolSight> pools;
  Labels namespaceLabels;
  std::vector<PodView> pods;
  std::vector<std::string> predecessors;  // pods still alive from a deleted job of the same name
  std::optional<Reading> reading;
  std::string metricsError;  // why there can be no reading
  std::optional<PodCheck> podCheck;
  std::optional<LimitAttempt> limit;      // the last that was carried out
  const api::Lessons* lessons = nullptr;  // of earlier runs with the same lessonsKey()
  int priority = 0;
  std::optional<api::Placement> allotment;  // the bid to take, when jobs compete
  std::optional<LaunchAnswer> launch;
  Volumes volumes;
  std::vector<QuotaLimit> quota;
  std::string sharesCheckpointWith;  // another unfinished job, in words
  bool readingAwaited = false;       // the operator has just begun to lead, and has had no answer yet
};

// Dry-run the target's pod.
struct CheckPod {
  Time targetSince;
  // Nodes will be bought, or a trainer stopped, on the strength of it. Otherwise the launch can find out the
  // rest.
  bool thorough = true;
  bool operator==(const CheckPod&) const = default;
};
// Create the live attempt's pods, gated.
struct Launch {
  int attempt = 0;
  bool overdue = false;  // so find out whether they are being refused
  bool operator==(const Launch&) const = default;
};
struct ReleasePods {
  std::vector<std::string> names;
  bool operator==(const ReleasePods&) const = default;
};
// Ask every pod of an attempt to save and exit.
struct StopAttempt {
  int attempt = 0;
  std::vector<std::string> names;
  bool operator==(const StopAttempt&) const = default;
};
// Stop these alone, which leaves the logs of those that have ended.
struct StopPods {
  std::vector<std::string> names;
  bool operator==(const StopPods&) const = default;
};
// Their outcome is recorded, so they may disappear.
struct ForgetPods {
  std::vector<std::string> names;
  bool operator==(const ForgetPods&) const = default;
};
// Keep these for later runs.
struct Remember {
  api::Lessons lessons;
  bool operator==(const Remember&) const = default;
};
// Delete the job, whose TTL has passed.
struct Expire {
  bool operator==(const Expire&) const = default;
};
using JobAction = std::variant<CheckPod, Launch, LimitAttempt, ReleasePods, StopAttempt, StopPods, ForgetPods,
                               Remember, Expire>;

struct Bid {
  api::Placement placement;
  Money cost;
};

struct JobDecision : Decision<api::JobStatus, JobAction> {
  std::vector<Bid> bids;  // if it chose a new target: all that it would take, best first
  std::optional<Money> costOfStaying;
  double urgency =
      0;  // the share of the time to its deadline that the job needs; 0 if it has none, or cannot make it
};

JobDecision step(const api::TrainingJob& job, const JobObservation& observation, const Tuning& tuning,
                 Time now);

// Such a job depends on every node and claim of every pool, so it must be stepped on any change to them.
bool seeksNodes(const api::JobStatus& status);
// It has its nodes, and some of its trainers have yet to start on them.
bool isStarting(const api::JobStatus& status);

// Runs share lessons only within a namespace, and only if a step is the same work. Empty without model.name.
std::string lessonsKey(const api::TrainingJob& job);

// How long the live attempt may last within the job's budget, if it has one.
std::optional<Duration> attemptLimit(const api::TrainingJob& job);

// How long the pods get between SIGTERM and SIGKILL, unless the template gives longer.
Duration gracePeriod(const api::JobSpec& spec);

}  // namespace trimtab::lifecycle
