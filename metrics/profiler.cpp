#include "metrics/profiler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::metrics {
namespace {

constexpr double kMaxStep = 1e15;

// "and SERIES" drops one that is no longer scraped, whose samples linger in the window.
std::string overWindow(const char* function, const std::string& series, Duration window) {
  return fmt::format("({0}({1}[{2}ms]) and {1})", function, series, window.count());
}

// Each chip counts once, however many exporters report it. The range check drops markers for "no value".
std::string meanShare(const std::string& expression) {
  return fmt::format("avg by ({0}) (max by ({0}, {1}) ({2} >= 0 <= 1))", kWorkloadLabels, kChipLabels,
                     expression);
}

// By the server's own clock.
std::string ageOf(const std::string& series, const char* labels) {
  return fmt::format("time() - max by ({}) (timestamp({}))", labels, series);
}

std::optional<double> largest(const std::vector<double>& values) {
  return values.empty() ? std::nullopt : std::optional(std::ranges::max(values));
}

std::optional<double> mean(const std::vector<double>& values) {
  if (values.empty()) return std::nullopt;
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

}  // namespace

void Profile::add(const Series& series) {
  const double value = series.points.back().second;
  const auto [subject, reporter] = attributionOf(series.labels);
  if (!(std::abs(value) < kMaxStep) || subject.name.empty()) return;
  const auto reading = readingNumbers_.try_emplace(valueOf(series.labels, "reading"), readingNumbers_.size());
  const auto [known, isNew] = reporterNumbers_.try_emplace(reporter, reporters_.size());
  if (isNew) reporters_.push_back(reporter);
  entries_[subject].push_back({reading.first->second, known->second, value});
}

Figures Profile::of(const std::string& ns, const std::vector<std::string>& pods,
                    const std::string& stepMetric, const Trust& trusted) const {
  // One value for each pod that has any.
  const auto values = [&](const std::string& reading) {
    std::vector<double> found;
    const auto wanted = readingNumbers_.find(reading);
    if (wanted == readingNumbers_.end()) return found;
    for (const std::string& pod : pods) {
      const auto entries = entries_.find({ns, pod});
      if (entries == entries_.end()) continue;
      std::vector<double> own;
      for (const Entry& entry : entries->second) {
        const api::NamespacedName& reporter = reporters_[entry.reporter];
        if (entry.reading == wanted->second && (reporter.name.empty() || trusted(reporter)))
          own.push_back(entry.value);
      }
      if (!own.empty()) found.push_back(*mean(own));
    }
    return found;
  };
  const auto age = [&](const std::string& reading) {
    const auto ages = values(reading);
    return ages.empty() ? 0ms : delay_ + fromSeconds(std::max(0.0, std::ranges::min(ages)));
  };
  return {largest(values("step " + stepMetric)),
          largest(values("speed " + stepMetric)),
          mean(values("compute")),
          mean(values("memory")),
          age("age " + stepMetric),
          age("usageAge"),
          largest(values("busy"))};
}

std::string Profiler::usageQuery() const {
  std::vector<std::string> parts;
  for (const Source& source : allSources()) {
    const std::string compute = prometheus_.select(source.compute.metric, source.matchers);
    const std::string averaged = overWindow("avg_over_time", compute, window_);
    parts.push_back(tagged("compute", meanShare(fmt::format("{} / {}", averaged, source.compute.full))));
    const std::string busy =
        overWindow("avg_over_time", prometheus_.select(source.busy.metric, source.matchers), window_);
    parts.push_back(tagged("busy", meanShare(fmt::format("{} / {}", busy, source.busy.full))));
    parts.push_back(tagged("memory", meanShare(memoryShareOf(prometheus_, source))));
    parts.push_back(tagged("usageAge", ageOf(compute, kWorkloadLabels)));
  }
  return join(parts, " or ");
}

// A trainer's own labels are never believed: it is known by the pod that was scraped.
std::string Profiler::stepQuery(std::span<const std::string> metrics) const {
  std::vector<std::string> parts;
  for (const std::string& metric : metrics) {
    const std::string series = prometheus_.select(metric);
    parts.push_back(tagged("step " + metric, fmt::format("max by (namespace, pod) ({})", series)));
    // A gauge that has fallen within the window had a spike or a dip, and its slope means nothing.
    parts.push_back(tagged("speed " + metric,
                           fmt::format("max by (namespace, pod) ({} unless resets({}[{}ms]) > 0)",
                                       overWindow("deriv", series, window_), series, window_.count())));
    parts.push_back(tagged("age " + metric, ageOf(series, "namespace, pod")));
  }
  return join(parts, " or ");
}

// A gauge that the server refuses to query goes unknown, and takes no other job's with it.
Result<> Profiler::readSteps(std::span<const std::string> metrics, Profile& profile) const {
  if (metrics.empty()) return {};
  auto done = query(stepQuery(metrics), profile);
  if (!done.failedWith(400) && !done.failedWith(422)) return done;
  if (metrics.size() == 1) return {};
  done = readSteps(metrics.first(metrics.size() / 2), profile);
  return done ? readSteps(metrics.subspan(metrics.size() / 2), profile) : done;
}

Result<Profile> Profiler::read(const std::set<std::string>& stepMetrics, Time now) const {
  Profile profile(now, delay_);
  auto done = query(usageQuery(), profile);
  if (done) done = readSteps(std::vector(stepMetrics.begin(), stepMetrics.end()), profile);
  if (!done) return fail(done.error());
  return profile;
}

Result<> Profiler::query(const std::string& expression, Profile& profile) const {
  return prometheus_.scan(expression, delay_ > 0s ? std::optional(profile.at() - delay_) : std::nullopt,
                          [&](const Series& series) { profile.add(series); });
}

}  // namespace trimtab::metrics
