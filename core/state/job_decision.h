// What one step of a job decides. Its actions are safe to repeat, and are repeated until their effect is
// seen.
#pragma once

#include <variant>

#include "core/state/decision.h"
#include "core/state/job_observation.h"
#include "core/state/wants.h"

namespace trimtab::core {

// Dry-run the reservation's pod.
struct CheckPod {
  Time reservedAt;
  // Nodes will be bought, or a trainer stopped, on the strength of it. Otherwise the launch can find out the
  // rest.
  bool thorough = true;
  bool forRequest = false;  // It is for the job's capacity request, and not for its reservation.
  bool operator==(const CheckPod&) const = default;
};
// Create the live attempt's pods, gated.
struct Launch {
  int attempt = 0;
  bool overdue = false;  // so find out whether they are being refused
  std::vector<std::string>
      alternatives;     // The scheduler may choose these nodes in place of the attempt's own.
  Labels nodeSelector;  // It keeps a gang in one zone, or on the nodes of its ProvisioningRequest.
  // Unpinned pods keep off the nodes of these attempts, each given as a job's UID and a number.
  std::vector<std::pair<std::string, int>> shunned;
  bool operator==(const Launch&) const = default;
};
struct UngatePods {
  std::vector<std::string> names;
  bool operator==(const UngatePods&) const = default;
};
// Ask every pod of an attempt to save and exit.
struct StopAttempt {
  int attempt = 0;
  std::vector<std::string> names;
  std::string cluster{api::kLocalCluster};
  bool operator==(const StopAttempt&) const = default;
};
// Stop these alone, which leaves the logs of those that have ended.
struct StopPods {
  std::vector<std::string> names;
  std::string cluster{api::kLocalCluster};
  bool operator==(const StopPods&) const = default;
};
// Their outcome is recorded, so they may disappear.
struct RemoveFinalizers {
  std::vector<std::string> names;
  std::string cluster{api::kLocalCluster};
  bool operator==(const RemoveFinalizers&) const = default;
};
// Keep these for later runs.
struct SaveProfileHistory {
  api::ProfileHistory profileHistory;
  bool operator==(const SaveProfileHistory&) const = default;
};
// Delete the job, whose TTL has passed.
struct Expire {
  bool operator==(const Expire&) const = default;
};
// Ask Kueue for quota for one slice of the reservation.
struct CreateWorkload {
  int slice = 0;
  int priority = 0;  // It counts if the job names no priority class.
  // These steer Kueue to the flavor that was chosen.
  Labels nodeLabels;
  std::vector<std::pair<std::string, std::string>> otherLabels;

  bool operator==(const CreateWorkload&) const = default;
};

// Give its quota back.
struct DeleteWorkload {
  std::string name;
  std::string uid;
  std::string cluster{api::kLocalCluster};

  bool operator==(const DeleteWorkload&) const = default;
};

// Give its quota back, and keep the Workload.
struct ReleaseQuota {
  std::string workload;
  std::string cluster{api::kLocalCluster};

  bool operator==(const ReleaseQuota&) const = default;
};

using JobAction =
    std::variant<CheckPod, CreateWorkload, DeleteWorkload, ReleaseQuota, Launch, LimitAttempt, UngatePods,
                 StopAttempt, StopPods, RemoveFinalizers, SaveProfileHistory, Expire, SetFinalizer>;

// Returns the cluster that the action is carried out in. It must follow from this status.
std::string_view clusterOf(const JobAction& action, const api::JobStatus& status);

struct Option {
  api::Placement placement;
  Money cost;
};

// What a job that has just chosen a placement would settle for, if other jobs want the same chips.
struct Preferences {
  std::vector<Option> options;         // The best comes first.
  std::optional<Money> costOfStaying;  // It is set if the job may also stay where it is.
  Time turn = kNever;                  // See api::Queued.
};

struct JobDecision : Decision<api::JobStatus, JobAction> {
  Preferences preferences;
  Boxed<Wants> wants;  // It is set if the job holds nothing.
};

}  // namespace trimtab::core
