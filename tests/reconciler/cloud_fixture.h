// A Reconciler in a cluster that carries out whatever it asks for, except that nodes come only when a test
// adds them.
#pragma once

#include <gmock/gmock.h>

#include "core/reconciler/reconciler.h"

namespace trimtab::core {

class CloudTest : public testing::Test {
 protected:
  void addPool(const std::string& name, const std::string& spec);
  // The job's trainer does one step per second.
  void submit(const std::string& name, const std::string& spec);
  void edit(const std::string& name, const std::string& spec);
  void remove(const std::string& job);
  std::string addNode(const std::string& pool, const std::string& zone = "a", Labels labels = {},
                      std::optional<Duration> lifetime = std::nullopt);
  void removeNode(const std::string& name);
  // Gives the job's ProvisioningRequest this many of its nodes.
  void grant(const std::string& job, int count);
  void showRequest(const std::string& job, const std::function<void(RequestView&)>& change);

  // Advances the clock, with a sample of each running job every ten seconds.
  void run(Duration length = 10s);

  const api::JobStatus& status(const std::string& job) const;
  const api::PoolStatus& poolStatus(const std::string& pool) const;
  // Each returns a pool's name, or "nothing".
  std::string runsOn(const std::string& job) const;
  std::string requestOf(const std::string& job) const;
  // Returns "Reason: message", or an empty string.
  static std::string condition(const api::Conditions& conditions, const char* type);
  // The node of each placeholder, or "pending in ZONE".
  std::vector<std::string> placeholders() const;

  Reconciler reconciler{{.ownNamespace = "own", .checksPools = true}};
  Time now{1'800'000'000s};
  std::map<std::string, Pod> pods;
  std::map<std::string, Node> nodes;
  std::map<std::string, std::pair<CreateRequest, ProvisioningRequest>> requests;  // The key is the job.
  int requestsMade = 0;
  int nodeEdits = 0;
  Launch lastLaunch;
  std::string podRefusal;
  std::string placeholderRefusal;
  std::string refusedJob;  // Its namespace refuses ProvisioningRequests.
  bool measures = true;
  bool placeholdersLinger = false;  // A deleted placeholder stays on its node meanwhile.
  bool placeholdersAreScheduled = true;
  bool placeholdersAreShown = true;  // Otherwise the watch is behind with the new ones.

 private:
  BatchResult carryOut(const JobBatch& batch);
  BatchResult carryOut(const PoolBatch& batch);
  static BatchResult carryOut(const CleanupBatch& batch) { return {batch.cluster}; }
  void launch(const api::TrainingJob& job);
  void setPlaceholders(const PoolBatch& batch, const SetPlaceholders& change);
  void catchUpWithPlaceholders();
  void schedule();
  void show(const Pod& pod, bool deleted = false);

  std::map<std::string, planner::Pool> pools_;  // The key is the pool's UID.
  std::map<std::string, std::int64_t> steps_;
  std::vector<Pod> unshown_;
  int serial_ = 0;
};

}  // namespace trimtab::core
