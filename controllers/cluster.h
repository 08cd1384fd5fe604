// The cluster as the deciding thread sees it: its watches, and the observations made from them.
#pragma once

#include "controllers/jobs.h"
#include "controllers/pacer.h"
#include "controllers/pods.h"
#include "controllers/releases.h"
#include "controllers/surroundings.h"
#include "kube/cache.h"
#include "lifecycle/pool_step.h"
#include "metrics/profiler.h"

namespace trimtab::controllers {

struct PoolEntry {
  Tracked<api::AcceleratorPool, lifecycle::PoolAction> tracked;
  planner::Pool pool;
  std::optional<lifecycle::CloudView> cloud;
  std::vector<lifecycle::NodeView> nodes;
  std::vector<Pod> placeholders;
  std::vector<Pod> spentPlaceholders;
  std::vector<Time> preemptions;
  std::vector<api::Attempt> lateReleases;
  std::vector<lifecycle::RateChange> idleRates;
  std::optional<lifecycle::PoolBook> book;
  Releases releases;
  Time dueAt;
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
  Pacer& pacer() { return pacer_; }
  Jobs& jobs() { return jobs_; }
  std::map<std::string, PoolEntry>& pools() { return pools_; }  // by UID

  // cluster.cpp: what the watches and the batches bring.
  // Makes a change to a job, takes over what someone else wrote, and wakes it.
  void amend(JobEntry& entry, const Task& change);
  // After a decision: the next job must see what this one has been promised.
  void noteDecision(const JobEntry& entry, const std::vector<lifecycle::Claim>& before, Time now);
  // Someone else has written to a pool.
  void notePoolChange();
  std::vector<lifecycle::Claim> claimsOf(const api::TrainingJob& job) const {
    return lifecycle::claimsOf(job, priorityOf(job), surroundings_.volumesOf(job));
  }
  int priorityOf(const api::TrainingJob& job) const { return surroundings_.priorityOf(job); }

  // stock.cpp: writes every pool's book anew, and wakes the jobs that this may concern.
  void takeStock(Time now);
  // After the pool's own decision changed what it offers.
  void rewriteBook(PoolEntry& entry, Time now);
  const Leftovers& leftovers() const { return leftovers_; }

  // observations.cpp. Each is valid until the mailbox is next read, and none while the lag is Misleading.
  lifecycle::JobObservation observe(const JobEntry& job, const Result<metrics::Profile>& profile) const;
  lifecycle::PoolObservation observe(const PoolEntry& pool) const;
  const PoolEntry* poolNamed(const std::string& name) const;
  std::vector<const Pod*> podsOf(const api::Meta& job) const { return pods_.ofJob(job); }
  std::span<const lifecycle::PoolSight> sights() const { return sights_; }
  std::vector<api::NodePoolFacts> nodePools() const;

 private:
  using JobPointer = std::shared_ptr<const api::TrainingJob>;
  using PoolPointer = std::shared_ptr<const api::AcceleratorPool>;

  void jobsListed(std::deque<JobPointer> all);
  void jobChanged(JobPointer job, bool deleted);
  void dropJob(JobEntry& entry);
  void poolChanged(const PoolPointer& before, const PoolPointer& after);
  void nodeChanged(const Node* before, const Node* after);
  void podChanged(const Tenant& tenant);

  void sortNodesIntoPools();
  void addTenants(const std::string& poolName, lifecycle::NodeView& node) const;
  void sortOwnPods();
  bool claimAccountsFor(const Pod& pod, const std::string& poolName) const;
  void writeBook(PoolEntry& entry, const std::vector<lifecycle::Claim>& claims, Time now) const;
  void noteIdleRate(PoolEntry& entry, Time now) const;

  bool mayReportOnOthers(const metrics::PodName& pod) const;
  std::vector<lifecycle::QuotaLimit> quotaFor(const api::TrainingJob& job) const;

  Scope scope_;
  OnGone onGone_;
  Pacer pacer_;
  Jobs jobs_;
  std::map<std::string, PoolEntry> pools_;
  std::map<std::string, const Node*> nodesByName_;
  std::set<std::string> changedNodes_;  // since stock was taken
  bool poolsChanged_ = false;           // the same

  // Made by takeStock().
  std::map<std::string, PoolEntry*> poolsByName_;
  std::vector<lifecycle::PoolSight> sights_;
  std::map<std::string, std::set<const JobEntry*>> promisedQuota_;  // by namespace: jobs that may have been
  Leftovers leftovers_;
  int unsettledPods_ = 0;

  kube::Feed<JobPointer> jobFeed_;
  kube::Cache<api::AcceleratorPool> poolCache_;
  Pods pods_;
  kube::Cache<Node> nodeCache_;
  Surroundings surroundings_;
};

}  // namespace trimtab::controllers
