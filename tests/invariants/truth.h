// What is really so in the modelled cluster and cloud. The operator sees only part of it, and late.
#pragma once

#include <memory>
#include <random>
#include <set>

#include "core/state/job_observation.h"
#include "core/state/node_view.h"
#include "core/state/request_view.h"
#include "tests/invariants/scenario.h"

namespace trimtab::invariants {

inline constexpr Time kStart{1'800'000'000s};

// An instance of a managed instance group, and its Node.
struct Machine {
  enum class Vm { OutOfStock, Booting, Running, ShuttingDown, Dead };

  std::string name;
  std::string pool;
  std::string zone;
  Vm vm = Vm::OutOfStock;
  Time changeAt;  // when it has booted, has shut down, or loses its Node
  bool deleting = false;
  std::optional<core::NodeView> node;
  Time heardAt;  // its kubelet's last heartbeat
  Time usedAt;
  Time cutOffUntil;  // from the API server; its processes run on
  Time badImageUntil;
  Time maintenanceAnnouncedAt;
  Time holdLiftedAt;
  Duration unreadyFor{};  // This is the sum over its whole life.
  std::shared_ptr<const Labels> labels;
  Time bookedUntil;  // Until then, the autoscaler keeps it for its ProvisioningRequest.

  bool alive() const { return vm == Vm::Running || vm == Vm::ShuttingDown; }
};

struct NodePool {
  std::shared_ptr<const api::AcceleratorPool> stored;
  planner::Pool facts;
  std::vector<std::string> zones;
  std::shared_ptr<const Labels> labels;  // Its nodes have these.
  std::optional<Time> autoscaledSince;
  Time stockoutUntil;
  Time busyUntil;
};

struct Pod {
  enum class Kind { Trainer, Placeholder, Foreign };
  enum class Process { Waiting, Running, Exited, Lost };

  Kind kind = Kind::Trainer;
  std::string ns;
  std::string owner;  // The UID of a trainer's job, or of a placeholder's pool.
  std::string zone;   // The zone that a placeholder asks for.
  int chips = 0;
  core::PodView view;  // what the API server says
  Time boundAt;
  Process process = Process::Waiting;
  Time exitAt = kNever;
  int exitCode = 0;
  bool stoppedByShutdown = false;
  Time collectAt = kNever;  // once its Node is gone
  std::string uid;          // Only a placeholder needs one, because only its name is used again.

  bool isWorkload() const { return kind != Kind::Placeholder && !view.ended; }
  void exitBy(Time time, int code);
};

// The batch Job of one attempt, and the training that its pods do together.
struct Gang {
  std::string job;
  api::Attempt attempt;
  int created = 0;
  bool failed = false;
  bool deleting = false;
  bool suspended = false;
  std::optional<Time> startTime;  // When the Job controller first saw it.
  std::optional<Duration> activeDeadline;
  std::optional<Time> trainsFrom;
  double step = 0;
  Time savedAt;
  std::string zone;  // Its pods select this one, if they are not pinned.
  std::vector<std::pair<std::string, int>> shunned;

  bool pastDeadline(Time now) const {
    return startTime && activeDeadline && now >= *startTime + *activeDeadline;
  }
  bool owns(const Pod& pod) const { return pod.view.attempt == attempt.number && pod.owner == job; }
};

struct Workload {
  std::string job;
  std::string flavor;
  int chips = 0;
  core::WorkloadView view;  // Kueue's conditions.
  bool holdsQuota = false;

  bool operator==(const Workload&) const = default;
};

struct ProvisioningRequest {
  std::string pool;
  std::string job;
  int nodes = 0;
  std::string zone;
  core::RequestView view;
  std::optional<Time> grantedAt;

  bool operator==(const ProvisioningRequest&) const = default;
};

struct Job {
  std::shared_ptr<const api::TrainingJob> stored;
  double savedStep = 0;
  bool trained = false;  // to its last step
  int ownFailures = 0;
  Defect defect = Defect::None;
  int struckAttempt = 0;  // The last attempt that met the defect.
  int calmStrikes = 0;
  Time suspendedUntil;
  Time queuedAt;                    // When its status last made a new claim.
  std::optional<Time> overtakenAt;  // When a job of lower priority took chips that it had claimed.
  Time reservingAt;                 // When the operator last took it to have a reservation, stored or not.
  std::optional<Time> outOfBudgetAt;
  Money
      heldBeforeStored;  // A job takes its chips when that is decided, and a slow call stores it only later.
};

// How often each state worth testing was reached.
using Tally = std::map<std::string, int>;

struct Truth {  // NOLINT(bugprone-random-generator-seed): each scenario seeds its dice
  Time now = kStart;
  std::map<std::string, NodePool> pools;
  std::map<std::string, Job> jobs;
  std::vector<Machine> machines;
  std::vector<Gang> gangs;
  std::vector<Pod> pods;
  std::vector<Workload> workloads;
  std::vector<ProvisioningRequest> requests;
  std::set<std::string> everAdmitted;  // The names of Workloads.
  std::map<std::string, Time> nodeGoneAt;
  Time refusalsUntil;  // Until then, a webhook lets each gang have only one pod.
  Time cloudDownUntil;
  bool hasMember = false;
  bool screens = false;  // See Scenario.
  Time linkCutAt;
  Time linkCutUntil;

  std::minstd_rand dice;
  int serial = 0;
  Tally tally;
  std::vector<std::string> history;

  Machine* machine(const std::string& name);
  const Machine* machine(const std::string& name) const;
  Pod* pod(const std::string& name);
  Gang* gang(const std::string& job, int attempt);
  const std::string& clusterOf(const std::string& pool) const { return pools.at(pool).facts.spec.cluster; }
  // The ResourceQuota and the pools of Kueue's flavors are all in this cluster.
  const std::string& clusterOfQuotas() const { return clusterOf(kFlavors.front()); }
  bool isInReach(std::string_view cluster) const {
    return cluster == api::kLocalCluster || now >= linkCutUntil;
  }
  int freeChips(const Machine& host) const;
  bool quotaAdmits(const std::string& ns, int chips) const;

  // These give the object a new resourceVersion.
  void store(api::TrainingJob job);
  void store(api::AcceleratorPool pool);
  const std::string& versionOf(const api::TrainingJob& job) const;
  const std::string& versionOf(const api::AcceleratorPool& pool) const;

  int roll(int sides) { return static_cast<int>(dice() % static_cast<unsigned>(sides)); }
  std::string newName(const std::string& stem) { return stem + "-" + std::to_string(++serial); }
  void note(const std::string& what);
};

// The price of all the chips that the status shows the job to hold.
HourlyRate heldRate(const api::JobStatus& status);

// The chips that count against the ResourceQuota.
int quotaUsedBy(const std::vector<Pod>& pods);

}  // namespace trimtab::invariants
