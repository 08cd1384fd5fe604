// The cluster as the deciding thread sees it: its watches, and the observations made from them.
#pragma once

#include "controllers/objects.h"
#include "controllers/releases.h"
#include "controllers/surroundings.h"
#include "controllers/tracked.h"
#include "kube/cache.h"
#include "lifecycle/pool_step.h"
#include "metrics/profiler.h"

namespace trimtab::controllers {

struct JobEntry {
  Tracked<api::TrainingJob, lifecycle::JobAction> tracked;
  std::optional<lifecycle::PodCheck> podCheck;
  std::optional<lifecycle::LimitAttempt> limit;
  std::optional<lifecycle::LaunchRefusal> launchRefusal;
  std::string sharesCheckpointWith;
};

struct PoolEntry {
  Tracked<api::AcceleratorPool, lifecycle::PoolAction> tracked;
  planner::Pool pool;
  std::optional<lifecycle::CloudView> cloud;
  std::vector<lifecycle::NodeView> nodes;
  std::vector<Pod> placeholders;
  std::vector<Pod> spentPlaceholders;
  std::vector<Time> preemptions;
  std::vector<api::Attempt> lateReleases;
  std::optional<lifecycle::PoolBook> book;
  Releases releases;
};

// What Trimtab left on objects whose job or pool is gone.
struct Leftovers {
  std::vector<Pod> pods;
  std::vector<std::string> nodes;
};

struct Scope {
  std::string ownNamespace;
  std::vector<std::string> namespaces;  // whose jobs are served; empty for all
  Duration maintenanceLead;

  bool covers(const std::string& space) const {
    return namespaces.empty() || std::ranges::count(namespaces, space) > 0;
  }
};

class Cluster {
 public:
  // Gets each job or pool that is deleted, as it was last decided.
  struct OnGone {
    std::function<void(const api::TrainingJob&)> job;
    std::function<void(const api::AcceleratorPool&)> pool;
  };

  Cluster(kube::Client& client, Mailbox& mailbox, Scope scope, OnGone onGone);

  bool synced() const;
  // Takes in what the watches brought, and writes every pool's book anew.
  void refresh(Time now);
  // After a decision changed claims on the pool, or its state.
  void rewriteBook(const std::string& poolName, Time now);

  // Both by UID.
  std::map<std::string, JobEntry>& jobs() { return jobs_; }
  std::map<std::string, PoolEntry>& pools() { return pools_; }
  PoolEntry* poolNamed(const std::string& name);
  std::vector<const Pod*> podsOf(const api::Meta& job) const;
  std::span<const lifecycle::PoolSight> sights() const { return sights_; }
  int priorityOf(const api::TrainingJob& job) const { return surroundings_.priorityOf(job); }
  std::vector<lifecycle::Claim> claimsOf(const api::TrainingJob& job) const {
    return lifecycle::claimsOf(job, priorityOf(job), surroundings_.volumesOf(job));
  }
  const Leftovers& leftovers() const { return leftovers_; }

  // Valid until the next refresh.
  lifecycle::JobObservation observe(const JobEntry& job, const Result<metrics::Profile>& profile) const;
  lifecycle::PoolObservation observe(const PoolEntry& pool) const;
  std::vector<api::NodePoolFacts> nodePools() const;
  void wakeAllJobs();

 private:
  template <class Entry, class Resource>
  void track(std::map<std::string, Entry>& entries, const std::shared_ptr<const Resource>& before,
             const std::shared_ptr<const Resource>& after,
             const std::function<void(const Resource&)>& onGone);
  void podChanged(const Pod* before, const Pod* after);
  bool mayReportOnOthers(const metrics::PodName& pod) const;
  void sortNodesIntoPools();
  void sortPodsOntoNodes();
  void findSharedCheckpoints();
  std::vector<lifecycle::QuotaLimit> quotaFor(const api::TrainingJob& job) const;
  bool claimAccountsFor(const Pod& pod, const std::string& poolName) const;
  void writeBook(PoolEntry& entry, std::vector<lifecycle::Claim> claims, Time now);

  Scope scope_;
  OnGone onGone_;
  std::map<std::string, JobEntry> jobs_;
  std::map<std::string, PoolEntry> pools_;

  // Made by refresh(), and pointing into the caches.
  std::map<std::string, PoolEntry*> poolsByName_;
  std::map<std::string, const Node*> nodesByName_;

  std::map<std::pair<std::string, std::string>, std::vector<const Pod*>> podsByJobLabel_;
  std::set<metrics::PodName> ordinaryPods_;
  std::vector<lifecycle::PoolSight> sights_;
  Leftovers leftovers_;
  int unsettledPods_ = 0;

  kube::Cache<api::TrainingJob> jobCache_;
  kube::Cache<api::AcceleratorPool> poolCache_;
  kube::Cache<Pod> podCache_;
  kube::Cache<Node> nodeCache_;
  Surroundings surroundings_;
};

}  // namespace trimtab::controllers
