#include "metrics/exporter.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <unordered_map>

#include <fmt/format.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "metrics/series.h"

namespace trimtab::metrics {
namespace {

void appendSamples(std::string& text, std::string_view name, const Definition* definition,
                   const Shown& shown) {
  for (const Sample& sample : shown.samples) {
    if (sample.definition != definition) continue;
    const std::size_t firstComma = text.append(name).size();
    text.append(shown.labels);
    if (definition->ownLabel != nullptr) text.append(shown.*definition->ownLabel);
    text.append(sample.labels.str());
    if (text.size() > firstComma) text.append("}")[firstComma] = '{';
    text.append(" ").append(fmt::to_string(sample.value)) += '\n';
  }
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

  void show(const std::string& uid, const Shown& shownNow) {
    // A copy has no spare capacity.
    auto next = std::make_shared<Shown>(shownNow);
    const std::scoped_lock lock(mutex);
    // A status write that fails takes the figures back a little, which would read as a counter reset.
    auto& kept = shown[uid];
    for (const Sample& old : kept ? std::span(kept->samples) : std::span<const Sample>()) {
      if (!old.definition->isCounter()) continue;
      for (Sample& sample : next->samples) {
        if (sample.definition == old.definition && sample.labels == old.labels)
          sample.value = std::max(sample.value, old.value);
      }
    }
    kept = std::move(next);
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
  std::unordered_map<std::string, std::shared_ptr<const Shown>> shown;
};

Exporter::Exporter(std::string teamLabel)
    : teamLabel_(std::move(teamLabel)), state_(std::make_unique<State>()) {
  for (const char* source : {"kubernetes", "prometheus", "cloud"}) state_->errors.Add({{"source", source}});
}

Exporter::~Exporter() = default;

void Exporter::show(const api::TrainingJob& job, const Labels& labels) {
  state_->show(job.meta.uid, seriesOf(job, labels, valueOf(labels, teamLabel_)));
}
void Exporter::show(const api::AcceleratorPool& pool) { state_->show(pool.meta.uid, seriesOf(pool)); }

void Exporter::show(const Unmanaged& unmanaged) { state_->show("unmanaged", seriesOf(unmanaged)); }
void Exporter::show(const MemberState& member) { state_->show("member " + member.name, seriesOf(member)); }
void Exporter::show(const Observed& observed) { state_->show("findings", seriesOf(observed)); }
void Exporter::show(const LedgerView& ledger) { state_->show("ledger", seriesOf(ledger)); }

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

void Exporter::render(const std::function<void(std::string_view)>& write) const {
  constexpr std::size_t kPiece = 32UL << 10U;
  // Copied, so that no decision waits for a scrape.
  std::vector<std::shared_ptr<const Shown>> all;
  {
    const std::scoped_lock lock(state_->mutex);
    for (const auto& [uid, shown] : state_->shown) all.push_back(shown);
  }
  // Neighbours with similar labels compress better, and the server keeps each connection's last reply.
  std::ranges::sort(all, {}, &Shown::labels);
  std::set<const Definition*> definitions;
  for (const auto& shown : all) {
    for (const Sample& sample : shown->samples) definitions.insert(sample.definition);
  }
  std::string text = prometheus::TextSerializer().Serialize(state_->registry.Collect());
  const auto writeFamily = [&](const Definition* definition, std::string_view name, const char* type) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, definition->help, type);
    for (const auto& shown : all) {
      appendSamples(text, name, definition, *shown);
      if (text.size() < kPiece) continue;
      write(text);
      text.clear();
    }
  };
  for (const Definition* each : definitions) {
    writeFamily(each, each->name, each->isCounter() ? "counter" : "gauge");
    if (each->asGauge != nullptr) writeFamily(each, each->asGauge, "gauge");
  }
  write(text);
}

std::string Exporter::render() const {
  std::string text;
  render([&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace trimtab::metrics
