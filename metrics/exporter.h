// What /metrics shows. docs/reference/operator.md lists it. Safe to use from several threads.
#pragma once

#include <functional>
#include <memory>

#include "api/accelerator_pool.h"
#include "api/ledger.h"
#include "api/training_budget.h"
#include "api/training_job.h"

namespace trimtab::metrics {

// One finding of a report, or one of its totals.
struct Saving {
  Labels labels;
  double usd = 0;
};

// How many jobs and pools go on spending while the operator only observes.
struct Unmanaged {
  int jobs = 0;
  int pools = 0;
};

struct MemberState {
  std::string name;
  std::string reason;  // Why the operator cannot use the cluster. It is empty if it can.
};

// It lets a report price a node that has gone.
struct NodePrice {
  std::string node;
  std::string instanceId;
  std::string pool;
  std::string accelerator;
  api::Capacity capacity = api::Capacity::OnDemand;
  std::string region;
  int parts =
      0;  // Pods can ask for this many. There are more than chips if those are partitioned or time-shared.
  int chips = 0;
  HourlyRate rate;
};

struct LedgerView {
  const api::LedgerPage* totals = nullptr;
  Time began;
  std::vector<std::pair<api::TrainingBudget, std::string>> budgets;  // Each comes with its team.
  std::vector<NodePrice> nodes;
  int failedWrites = 0;
};

// What a report of the last window has found, in Observe mode.
struct Observed {
  std::vector<Saving> savings;
  std::vector<Saving> spend;
  std::vector<NodePrice> nodes;
};

// Returns the name that kube-state-metrics gives to a Kubernetes label, less its prefix.
std::string asMetricLabel(std::string name);

class Exporter {
 public:
  // The value of the Kubernetes label `teamLabel` is exported as "team".
  explicit Exporter(std::string teamLabel = "team");
  ~Exporter();

  const std::string& teamLabel() const { return teamLabel_; }

  // `labels` are those that the ledger keeps for the job.
  void show(const api::TrainingJob& job, const Labels& labels = {});
  void show(const api::AcceleratorPool& pool);
  void show(const Unmanaged& unmanaged);
  void show(const MemberState& member);
  // Each of these two takes the place of the one shown before.
  void show(const LedgerView& books);
  void show(const Observed& observed);
  // Drops the series of a job or pool that is gone.
  void hide(const std::string& uid);

  void setLeader(bool leading);
  void setQueueDepth(std::size_t batches);
  void countApiReply(int status);
  void countError(const std::string& source);
  void countProfile(Time at);
  void observePass(double seconds);

  // In Prometheus's text format.
  std::string render() const;
  // The same, piece by piece.
  void render(const std::function<void(std::string_view)>& write) const;

 private:
  struct State;
  std::string teamLabel_;
  std::unique_ptr<State> state_;
};

}  // namespace trimtab::metrics
