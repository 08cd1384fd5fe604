#include "metrics/series.h"

namespace trimtab::metrics {
namespace {

constexpr Definition kInfo{"trimtab_job_info", "1, with the job's phase and placement as labels."};
constexpr Definition kSpend{"trimtab_job_spend_usd_total", "Dollars for the chips the job has held."};
constexpr Definition kSplit{"trimtab_job_spend_by_use_usd_total", "The same by use, less what is unsaved."};
constexpr Definition kUnsaved{"trimtab_job_unsaved_usd", "Dollars of training since the last checkpoint."};
constexpr Definition kRate{"trimtab_job_hourly_usd", "Dollars an hour that the job is spending."};
constexpr Definition kSavings{"trimtab_job_savings_usd",
                              "What the work done would have cost on the baseline, less the spend."};
constexpr Definition kProjected{"trimtab_job_projected_usd", "Dollars that the whole job should cost."};
constexpr Definition kBudget{"trimtab_job_budget_usd", "The spend at which the job is suspended."};
constexpr Definition kPerEpoch{"trimtab_job_epoch_cost_usd", "Projected dollars an epoch."};
constexpr Definition kPerToken{"trimtab_job_token_cost_usd", "Projected dollars a token."};
constexpr Definition kChips{"trimtab_job_chips", "Chips of the attempt under way."};
constexpr Definition kProgress{"trimtab_job_progress_ratio", "The share of the work that is done."};
constexpr Definition kEta{"trimtab_job_eta_timestamp_seconds", "When the job should finish."};
constexpr Definition kDeadline{"trimtab_job_deadline_timestamp_seconds",
                               "When an unfinished job must finish."};
constexpr Definition kTrouble{"trimtab_job_trouble", "1 for each condition that calls for attention."};
constexpr Definition kCompute{"trimtab_job_compute_utilization_ratio", "Tensor core activity."};
constexpr Definition kMemory{"trimtab_job_memory_utilization_ratio", "Accelerator memory in use."};
constexpr Definition kSpeed{"trimtab_job_steps_per_second", "Measured speed of the running attempt."};
constexpr Definition kMoves{"trimtab_job_migrations_total", "Attempts stopped for a move."};
constexpr Definition kPreemptions{"trimtab_job_preemptions_total", "Attempts lost to preemption."};
constexpr Definition kFailures{"trimtab_job_failures_total", "Attempts in which the trainer failed."};

constexpr Definition kPoolNodes{"trimtab_pool_nodes", "Nodes that have joined the cluster."};
constexpr Definition kPoolChips{"trimtab_pool_chips", "Chips, by whether they are busy or idle."};
constexpr Definition kPoolIdleSpend{"trimtab_pool_idle_spend_usd_total",
                                    "Dollars for chips that nothing used."};
constexpr Definition kPoolIdleRate{"trimtab_pool_idle_hourly_usd",
                                   "Dollars an hour for chips that nothing uses."};
constexpr Definition kPoolReady{"trimtab_pool_ready", "1 if the pool can supply new nodes."};
constexpr Definition kPoolFailures{"trimtab_pool_supply_failures", "Failures in a row to supply nodes."};

constexpr Definition kPoolDead{"trimtab_pool_dead_nodes",
                               "Nodes that have not been Ready for longer than provisionTimeout."};
constexpr Definition kUnmanaged{
    "trimtab_unmanaged_objects",
    "Jobs that hold chips, and pools whose nodes only Trimtab removes, in Observe mode."};

constexpr Definition kFinding{"trimtab_finding_saving_usd",
                              "What acting on a finding would have saved in the window."};

constexpr std::size_t kMaxSamplesOfAJob = 32;

using LabelList = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// Each after a comma, as the text format has them.
template <class Pairs = LabelList>
std::string labelText(const Pairs& labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    text.append(",").append(name).append("=\"");
    for (const char character : value) {
      if (character == '"' || character == '\\' || character == '\n') text += '\\';
      text += character == '\n' ? 'n' : character;
    }
    text += '"';
  }
  text.shrink_to_fit();
  return text;
}

void add(Shown& shown, const Definition& definition, double value, LabelList labels = {}) {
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
    add(shown, kSplit, money.usd(), {{"uid", job.meta.uid}, {"use", use}});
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
  }
}

}  // namespace

Shown seriesOf(const api::TrainingJob& job) {
  const api::JobStatus& status = job.status;
  Shown shown{labelText(
      {{"model", job.spec.model.name}, {"namespace", job.meta.ns}, {"training_job", job.meta.name}})};
  shown.samples.reserve(kMaxSamplesOfAJob);
  const char* phase = api::nameOf(status.phase);
  if (const auto& placement = status.placement) {
    add(shown, kInfo, 1,
        {{"accelerator", placement->accelerator},
         {"capacity", api::nameOf(placement->capacity)},
         {"family", api::nameOf(placement->family())},
         {"phase", phase},
         {"pool", placement->pool}});
  } else {
    add(shown, kInfo, 1, {{"phase", phase}});
  }
  add(shown, kMoves, status.migrations);
  add(shown, kPreemptions, status.preemptions);
  add(shown, kFailures, status.failures);
  add(shown, kProgress, std::min(1.0, status.progress.done));
  addMoney(shown, job);
  if (!status.finished()) addOutlook(shown, job);
  shown.samples.shrink_to_fit();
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

Shown seriesOf(const std::vector<Saving>& savings) {
  Shown shown;
  for (const auto& [labels, usd] : savings) shown.samples.push_back({&kFinding, usd, labelText(labels)});
  return shown;
}

}  // namespace trimtab::metrics
