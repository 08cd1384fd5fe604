#include "metrics/series.h"

#include <algorithm>
#include <set>

#include "api/names.h"

namespace trimtab::metrics {
namespace {

constexpr Definition kInfo{"trimtab_job_info", "1, with the job's phase and placement as labels."};
constexpr Definition kSpend{"trimtab_job_spend_usd_total", "Dollars for the chips the job has held.",
                            "trimtab_job_spent_usd"};
constexpr Definition kSplit{"trimtab_job_spend_by_use_usd_total", "The same by use, less what is unsaved.",
                            "trimtab_job_spent_by_use_usd", &Shown::uidLabel};
constexpr Definition kUnsaved{"trimtab_job_unsaved_usd", "Dollars of training since the last checkpoint."};
constexpr Definition kRate{"trimtab_job_hourly_usd", "Dollars per hour that the job is spending."};
constexpr Definition kSavings{"trimtab_job_savings_usd",
                              "What the work done would have cost on the baseline, less the spend."};
constexpr Definition kProjected{"trimtab_job_projected_usd", "Dollars that the whole job should cost."};
constexpr Definition kBudget{"trimtab_job_budget_usd", "The spend at which the job is suspended."};
constexpr Definition kPerEpoch{"trimtab_job_epoch_cost_usd", "Projected dollars per epoch."};
constexpr Definition kPerToken{"trimtab_job_token_cost_usd", "Projected dollars per token."};
constexpr Definition kChips{"trimtab_job_chips", "Chips of the attempt under way."};
constexpr Definition kProgress{"trimtab_job_progress_ratio", "The share of the work that is done."};
constexpr Definition kEta{"trimtab_job_eta_timestamp_seconds", "When the job should finish."};
constexpr Definition kDeadline{"trimtab_job_deadline_timestamp_seconds",
                               "When an unfinished job must finish."};
constexpr Definition kTrouble{"trimtab_job_trouble", "1 for each condition that calls for attention."};
constexpr Definition kCompute{"trimtab_job_compute_utilization_ratio", "Tensor core activity."};
constexpr Definition kMemory{"trimtab_job_memory_utilization_ratio", "Accelerator memory in use."};
constexpr Definition kSpeed{"trimtab_job_steps_per_second", "Measured speed of the running attempt."};
constexpr Definition kMoves{"trimtab_job_migrations_total", "Attempts stopped for a move.",
                            "trimtab_job_times_moved"};
constexpr Definition kPreemptions{"trimtab_job_preemptions_total", "Attempts lost to preemption.",
                                  "trimtab_job_times_preempted"};
constexpr Definition kFailures{"trimtab_job_failures_total", "Attempts in which the trainer failed."};

constexpr Definition kPoolNodes{"trimtab_pool_nodes", "Nodes that have joined the cluster."};
constexpr Definition kPoolChips{"trimtab_pool_chips", "Chips, by whether they are busy or idle."};
constexpr Definition kPoolIdleSpend{"trimtab_pool_idle_spend_usd_total",
                                    "Dollars for chips that nothing used.", "trimtab_pool_idle_spent_usd"};
constexpr Definition kPoolIdleRate{"trimtab_pool_idle_hourly_usd",
                                   "Dollars per hour for chips that nothing uses."};
constexpr Definition kPoolReady{"trimtab_pool_ready", "1 if the pool can supply new nodes."};
constexpr Definition kPoolFailures{"trimtab_pool_supply_failures", "Failures in a row to supply nodes."};

constexpr Definition kPoolDead{"trimtab_pool_dead_nodes",
                               "Nodes that have not been Ready for longer than provisionTimeout."};
constexpr Definition kUnmanaged{
    "trimtab_unmanaged_objects",
    "Jobs that hold chips, and pools whose nodes only Trimtab removes, in Observe mode."};

// Managed Prometheus, and any server that several clusters share, has a label "cluster" of its own.
constexpr const char* kClusterLabel = "cluster_name";
constexpr Definition kMemberUp{
    "trimtab_member_up", "1 if the operator can use this member cluster, and otherwise 0, with the reason."};

constexpr Definition kFinding{"trimtab_finding_saving_usd",
                              "What acting on a finding would have saved in the window."};

constexpr Definition kObserved{"trimtab_observed_spend_usd",
                               "What workloads of any kind cost in the window."};

constexpr Definition kOwner{"trimtab_owner_info", "1 for each namespace and team that has spent anything."};
constexpr Definition kLabels{"trimtab_job_labels",
                             "1, with the ledger's labels and the start of the pods' names.", nullptr,
                             &Shown::podsLabel};
constexpr Definition kWaiting{"trimtab_job_waiting", "1 while the job waits to run, with the reason."};
constexpr Definition kLedgerSpend{"trimtab_ledger_spend_usd", "Dollars in the ledger since it began."};
constexpr Definition kLedgerBaseline{"trimtab_ledger_baseline_usd",
                                     "What the same work would have cost on the baseline."};
constexpr Definition kLedgerStart{"trimtab_ledger_start_time_seconds", "When the ledger began."};
constexpr Definition kLedgerFailures{"trimtab_ledger_write_failures",
                                     "Failures in a row to write the ledger."};
constexpr Definition kNodeRate{"trimtab_node_hourly_usd", "The price of each node that has chips."};
constexpr Definition kBudgetLimit{"trimtab_budget_limit_usd", "A TrainingBudget's limit for one period."};
constexpr Definition kBudgetSpent{"trimtab_budget_spent_usd", "What its jobs have spent in this period."};
constexpr Definition kBudgetProjected{"trimtab_budget_projected_usd",
                                      "What they should have spent by its end."};
constexpr Definition kBudgetReached{"trimtab_budget_reached", "1 if it has reached a limit."};

constexpr std::size_t kMaxSamplesOfAJob = 32;

using LabelList = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// Each comes after a comma, as the text format has them.
template <class Pairs = LabelList>
std::string labelText(const Pairs& labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    if (name == "team" && value.empty()) continue;
    (text += ',').append(name).append("=\"");
    for (const char character : value) {
      if (character == '"' || character == '\\' || character == '\n') text += '\\';
      text += character == '\n' ? 'n' : character;
    }
    text += '"';
  }
  return text;
}

template <class Pairs = LabelList>
void add(Shown& shown, const Definition& definition, double value, const Pairs& labels = {}) {
  shown.samples.push_back({&definition, value, labelText(labels)});
}

void addIfKnown(Shown& shown, const Definition& definition, const std::optional<Money>& money) {
  if (money) add(shown, definition, money->usd());
}

void addIfKnown(Shown& shown, const Definition& definition, const std::optional<Time>& time) {
  if (time) add(shown, definition, inSeconds(time->time_since_epoch()));
}

void addMoney(Shown& shown, const api::TrainingJob& job) {
  const api::Cost& cost = job.status.cost;
  add(shown, kSpend, cost.meter.settled.usd());
  add(shown, kRate, cost.meter.rate.usd());
  for (const auto& [use, money] : {std::pair{"useful", cost.split.useful},
                                   {"startup", cost.split.startup},
                                   {"lost", cost.split.lost},
                                   {"overlap", cost.split.overlap}})
    add(shown, kSplit, money.usd(), {{"use", use}});
  add(shown, kUnsaved, (cost.meter.settled - cost.split.total()).usd());
  if (cost.baseline) {
    add(shown, kSavings,
        (*cost.baseline * std::min(1.0, job.status.progress.done) - cost.meter.settled).usd(),
        {{"baseline", "as_asked_on_demand"}});
  }
  addIfKnown(shown, kProjected, cost.projected);
  addIfKnown(shown, kPerEpoch, cost.perEpoch);
  if (cost.perMillionTokens) add(shown, kPerToken, cost.perMillionTokens->usd() / 1e6);
}

void addOutlook(Shown& shown, const api::TrainingJob& job) {
  using namespace api::condition;
  const api::JobStatus& status = job.status;
  addIfKnown(shown, kBudget, job.spec.goal.budget);
  addIfKnown(shown, kDeadline, job.deadline());
  addIfKnown(shown, kEta, status.progress.eta);
  if (status.live() != nullptr && status.live()->placement.family() != api::Family::Cpu)
    add(shown, kChips, status.live()->placement.chips);
  if (status.utilization.compute) add(shown, kCompute, *status.utilization.compute);
  if (status.utilization.memory) add(shown, kMemory, *status.utilization.memory);
  if (status.phase == api::Phase::Running && status.progress.source == api::SpeedSource::Measured)
    add(shown, kSpeed, status.progress.stepsPerSecond.value_or(0));

  for (const api::Condition& each : status.conditions) {
    const bool unmeasured = each.type == kProfiled && each.reason != "WarmingUp" && status.live() != nullptr;
    const bool badIfTrue = each.type == kDeadlineAtRisk || each.type == kStalled || each.type == kBlocked ||
                           each.type == kResumeFailed || each.type == kCheckpointShared;
    if (each.holds ? badIfTrue : unmeasured || each.type == kAdmitted)
      add(shown, kTrouble, 1, {{"condition", each.type}, {"reason", each.reason}});
    if (each.type == kPlaced && !each.holds && status.live() == nullptr)
      add(shown, kWaiting, 1, {{"reason", each.reason}});
  }
}

// The dashboards' variables list these, in either mode.
void addOwners(Shown& shown, const auto& rows) {
  std::set<std::pair<std::string, std::string>> owners;
  for (const auto& [labels, figure] : rows)
    owners.emplace(valueOf(labels, "namespace"), valueOf(labels, "team"));
  for (const auto& [ns, team] : owners) {
    if (!ns.empty()) add(shown, kOwner, 1, {{"namespace", ns}, {"team", team}});
  }
}

void addNodes(Shown& shown, const std::vector<NodePrice>& nodes) {
  for (const NodePrice& each : nodes) {
    add(shown, kNodeRate, each.rate.usd(),
        {{"accelerator", each.accelerator},
         {"capacity", api::nameOf(each.capacity)},
         {"chips", std::to_string(each.chips)},
         {"instance_id", each.instanceId},
         {"node_name", each.node},
         {"parts", std::to_string(each.parts)},
         {"pool", each.pool},
         {"region", each.region}});
  }
}

}  // namespace

std::string asMetricLabel(std::string name) {
  std::ranges::replace_if(name, [](unsigned char each) { return std::isalnum(each) == 0; }, '_');
  return name;
}

Shown seriesOf(const api::TrainingJob& job, const Labels& labels, const std::string& team) {
  const api::JobStatus& status = job.status;
  Shown shown{labelText({{"model", job.spec.model.name},
                         {"namespace", job.meta.ns},
                         {"team", team},
                         {"training_job", job.meta.name}})};
  shown.uidLabel = labelText({{"uid", job.meta.uid}});
  shown.samples.reserve(kMaxSamplesOfAJob);
  const char* phase = api::nameOf(status.phase);
  if (const auto& placement = status.placement) {
    add(shown, kInfo, 1,
        {{"accelerator", placement->accelerator},
         {"capacity", api::nameOf(placement->capacity)},
         {kClusterLabel, placement->cluster},
         {"family", api::nameOf(placement->family())},
         {"phase", phase},
         {"pool", placement->pool}});
  } else {
    add(shown, kInfo, 1, {{"phase", phase}});
  }
  if (!status.attempts.empty()) {
    shown.podsLabel = labelText({{"pod_prefix", api::stemOf(job.meta)}});
    Labels exported;
    for (const auto& [name, value] : labels) exported["label_" + asMetricLabel(name)] = value;
    add(shown, kLabels, 1, exported);
  }
  add(shown, kMoves, status.migrations);
  add(shown, kPreemptions, status.preemptions);
  add(shown, kFailures, status.failures);
  add(shown, kProgress, std::min(1.0, status.progress.done));
  addMoney(shown, job);
  if (!status.finished()) addOutlook(shown, job);
  return shown;
}

Shown seriesOf(const api::AcceleratorPool& pool) {
  const api::PoolStatus& status = pool.status;
  Shown shown{labelText({{"accelerator", status.accelerator},
                         {"capacity", api::nameOf(pool.spec.capacity)},
                         {"pool", pool.meta.name}})};
  add(shown, kPoolNodes, status.nodes);
  // vCPUs would swamp the sums of accelerators that dashboards and alerts make.
  if (status.accelerator != api::kCpu) {
    add(shown, kPoolChips, status.busyChips, {{"state", "busy"}});
    add(shown, kPoolChips, status.idleChips, {{"state", "idle"}});
  }
  add(shown, kPoolIdleSpend, status.idleMeter.settled.usd());
  add(shown, kPoolIdleRate, status.idleMeter.rate.usd());
  add(shown, kPoolReady, api::conditionHolds(status.conditions, "Ready") ? 1 : 0);
  add(shown, kPoolDead, status.deadNodes);
  add(shown, kPoolFailures, status.backoff ? status.backoff->failures : 0);
  return shown;
}

Shown seriesOf(const Unmanaged& unmanaged) {
  Shown shown;
  add(shown, kUnmanaged, unmanaged.jobs, {{"kind", api::TrainingJob::kKind}});
  add(shown, kUnmanaged, unmanaged.pools, {{"kind", api::AcceleratorPool::kKind}});
  return shown;
}

Shown seriesOf(const MemberState& member) {
  Shown shown;
  add(shown, kMemberUp, member.reason.empty() ? 1 : 0,
      {{kClusterLabel, member.name}, {"reason", member.reason}});
  return shown;
}

Shown seriesOf(const Observed& observed) {
  Shown shown;
  for (const auto& [labels, usd] : observed.savings) add(shown, kFinding, usd, labels);
  for (const auto& [labels, usd] : observed.spend) add(shown, kObserved, usd, labels);
  addOwners(shown, observed.spend);
  addNodes(shown, observed.nodes);
  return shown;
}

Shown seriesOf(const LedgerView& books) {
  Shown shown;
  add(shown, kLedgerFailures, books.failedWrites);
  add(shown, kLedgerStart, inSeconds(books.began.time_since_epoch()));
  // A total has at most one label. It keeps its series when ledger.labels changes, or it would pass for new
  // spend, so two totals may share one.
  std::map<Labels, api::Amounts> totals;
  for (const auto& [key, amounts] : books.totals->rows()) {
    totals[{{"namespace", key.ns},
            {"pool", key.pool},
            {"team", key.labels.empty() ? "" : key.labels.begin()->second},
            {"use", api::nameOf(key.use)}}] += amounts;
  }
  for (const auto& [labels, amounts] : totals) {
    add(shown, kLedgerSpend, amounts.cost.usd(), labels);
    add(shown, kLedgerBaseline, amounts.baseline.usd(), labels);
  }
  for (const auto& [budget, team] : books.budgets) {
    const LabelList labels{{"budget", budget.meta.name}, {"namespace", budget.meta.ns}, {"team", team}};
    if (budget.spec.limit) add(shown, kBudgetLimit, budget.spec.limit->usd(), labels);
    add(shown, kBudgetSpent, budget.status.spent.usd(), labels);
    add(shown, kBudgetProjected, budget.status.projected.usd(), labels);
    add(shown, kBudgetReached, api::conditionHolds(budget.status.conditions, "Reached") ? 1 : 0, labels);
  }
  addOwners(shown, totals);
  addNodes(shown, books.nodes);
  return shown;
}

}  // namespace trimtab::metrics
