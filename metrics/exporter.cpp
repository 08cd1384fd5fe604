#include "metrics/exporter.h"

#include <algorithm>
#include <mutex>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace trimtab::metrics {
namespace {

using prometheus::MetricType;

struct Definition {
  const char* name;
  MetricType type;
  const char* help;
};

constexpr auto kCounter = MetricType::Counter;
constexpr auto kGauge = MetricType::Gauge;
constexpr Definition kJobInfo{"trimtab_job_info", kGauge, "1, with the job's phase and placement as labels."};
constexpr Definition kJobSpend{"trimtab_job_spend_usd_total", kCounter,
                               "Dollars for the chips the job has held."};
constexpr Definition kJobRate{"trimtab_job_hourly_usd", kGauge, "Dollars an hour that the job is spending."};
constexpr Definition kJobCompute{"trimtab_job_compute_utilization_ratio", kGauge, "Tensor core activity."};
constexpr Definition kJobMemory{"trimtab_job_memory_utilization_ratio", kGauge, "Accelerator memory in use."};
constexpr Definition kJobSpeed{"trimtab_job_steps_per_second", kGauge,
                               "Measured speed of the running attempt."};
constexpr Definition kJobMoves{"trimtab_job_migrations_total", kCounter, "Attempts stopped for a move."};
constexpr Definition kJobPreemptions{"trimtab_job_preemptions_total", kCounter,
                                     "Attempts lost to preemption."};
constexpr Definition kJobFailures{"trimtab_job_failures_total", kCounter,
                                  "Attempts in which the trainer failed."};
constexpr Definition kPoolNodes{"trimtab_pool_nodes", kGauge, "Nodes that have joined the cluster."};
constexpr Definition kPoolChips{"trimtab_pool_chips", kGauge, "Chips, by whether they are busy or idle."};
constexpr Definition kPoolIdleSpend{"trimtab_pool_idle_spend_usd_total", kCounter,
                                    "Dollars for chips that nothing used."};
constexpr Definition kPoolReady{"trimtab_pool_ready", kGauge, "1 if the pool can supply new nodes."};

struct Sample {
  const Definition* series;
  double value;
  Labels labels;  // beside those of its object
};

struct Shown {
  Labels labels;
  std::vector<Sample> samples;
};

void addTo(prometheus::MetricFamily& family, const Sample& sample, Labels labels) {
  family.name = sample.series->name;
  family.help = sample.series->help;
  family.type = sample.series->type;
  auto& metric = family.metric.emplace_back();
  labels.insert(sample.labels.begin(), sample.labels.end());
  for (const auto& [name, value] : labels) metric.label.push_back({name, value});
  metric.counter.value = metric.gauge.value = sample.value;
}

}  // namespace

// Jobs' and pools' series are copies of their status, so they outlive a change of leader; only the
// controller's own health is counted here.
struct Exporter::State {
  template <class Metric>
  prometheus::Family<Metric>& family(prometheus::detail::Builder<Metric> builder, const char* name,
                                     const char* help) {
    return builder.Name(name).Help(help).Register(registry);
  }

  void show(const std::string& uid, Shown next) {
    const std::scoped_lock lock(mutex);
    // A status write that fails takes the figures back a little, which would read as a counter reset.
    for (const Sample& old : shown[uid].samples) {
      const auto same = std::ranges::find(next.samples, old.series, &Sample::series);
      if (old.series->type == kCounter && same != next.samples.end())
        same->value = std::max(same->value, old.value);
    }
    shown[uid] = std::move(next);
  }

  prometheus::Registry registry;
  prometheus::Gauge& leader =
      family(prometheus::BuildGauge(), "trimtab_leader", "1 if this replica leads.").Add({});
  prometheus::Gauge& queue =
      family(prometheus::BuildGauge(), "trimtab_queued_batches", "Batches of calls waiting for a worker.")
          .Add({});
  prometheus::Gauge& profiledAt = family(prometheus::BuildGauge(), "trimtab_last_profile_timestamp_seconds",
                                         "When Prometheus was last read.")
                                      .Add({});
  prometheus::Family<prometheus::Counter>& replies =
      family(prometheus::BuildCounter(), "trimtab_api_requests_total",
             "Kubernetes API requests, by status; 0 is no reply.");
  prometheus::Family<prometheus::Counter>& errors =
      family(prometheus::BuildCounter(), "trimtab_errors_total", "Failed calls, by the system called.");
  prometheus::Histogram& passes =
      family(prometheus::BuildHistogram(), "trimtab_pass_duration_seconds",
             "Time to decide on all that changed.")
          .Add({}, prometheus::Histogram::BucketBoundaries{0.001, 0.01, 0.1, 1, 10});
  std::mutex mutex;
  std::map<std::string, Shown> shown;
};

Exporter::Exporter() : state_(std::make_unique<State>()) {
  for (const char* source : {"kubernetes", "prometheus", "cloud"}) state_->errors.Add({{"source", source}});
}

Exporter::~Exporter() = default;

void Exporter::show(const api::TrainingJob& job) {
  const api::JobStatus& status = job.status;
  Labels info{{"phase", api::nameOf(status.phase)}};
  if (const auto& placement = status.placement) {
    info.insert({{"pool", placement->pool},
                 {"accelerator", placement->accelerator},
                 {"capacity", api::nameOf(placement->capacity)}});
  }
  Shown shown{
      {{"namespace", job.meta.space}, {"training_job", job.meta.name}, {"model", job.spec.model.name}},
      {{&kJobInfo, 1, info},
       {&kJobSpend, status.cost.meter.settled.usd()},
       {&kJobRate, status.cost.meter.rate.usd()},
       {&kJobMoves, static_cast<double>(status.migrations)},
       {&kJobPreemptions, static_cast<double>(status.preemptions)},
       {&kJobFailures, static_cast<double>(status.failures)}}};
  if (status.utilization.compute) shown.samples.push_back({&kJobCompute, *status.utilization.compute});
  if (status.utilization.memory) shown.samples.push_back({&kJobMemory, *status.utilization.memory});
  if (status.phase == api::Phase::Running && status.progress.source == api::SpeedSource::Measured) {
    shown.samples.push_back({&kJobSpeed, status.progress.stepsPerSecond.value_or(0)});
  }
  state_->show(job.meta.uid, std::move(shown));
}

void Exporter::show(const api::AcceleratorPool& pool) {
  const api::PoolStatus& status = pool.status;
  const api::Condition* ready = api::findCondition(status.conditions, "Ready");
  state_->show(pool.meta.uid, {{{"pool", pool.meta.name},
                                {"accelerator", status.accelerator},
                                {"capacity", api::nameOf(pool.spec.capacity)}},
                               {{&kPoolNodes, static_cast<double>(status.nodes)},
                                {&kPoolChips, static_cast<double>(status.busyChips), {{"state", "busy"}}},
                                {&kPoolChips, static_cast<double>(status.idleChips), {{"state", "idle"}}},
                                {&kPoolIdleSpend, status.idleMeter.settled.usd()},
                                {&kPoolReady, ready != nullptr && ready->holds ? 1.0 : 0.0}}});
}

void Exporter::hide(const std::string& uid) {
  const std::scoped_lock lock(state_->mutex);
  state_->shown.erase(uid);
}

void Exporter::setLeader(bool leading) { state_->leader.Set(leading ? 1 : 0); }
void Exporter::setQueueDepth(std::size_t batches) { state_->queue.Set(static_cast<double>(batches)); }
void Exporter::countApiReply(int status) {
  state_->replies.Add({{"code", std::to_string(status)}}).Increment();
}
void Exporter::countError(const std::string& source) { state_->errors.Add({{"source", source}}).Increment(); }
void Exporter::countProfile(Time at) { state_->profiledAt.Set(inSeconds(at.time_since_epoch())); }
void Exporter::observePass(double seconds) { state_->passes.Observe(seconds); }

std::string Exporter::render() const {
  std::map<std::string_view, prometheus::MetricFamily> byName;
  {
    const std::scoped_lock lock(state_->mutex);
    for (const auto& [uid, shown] : state_->shown) {
      for (const Sample& sample : shown.samples) addTo(byName[sample.series->name], sample, shown.labels);
    }
  }
  auto families = state_->registry.Collect();
  for (auto& [name, family] : byName) families.push_back(std::move(family));
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace trimtab::metrics
