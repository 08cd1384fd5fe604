// Reads every pod's speed and utilisation from Prometheus in two queries, however many jobs there are.
#pragma once

#include <set>

#include "metrics/prometheus.h"
#include "metrics/sources.h"

namespace trimtab::metrics {

// What is absent is unknown.
struct Figures {
  std::optional<double> step;
  std::optional<double> stepsPerSecond;
  std::optional<double> compute;  // tensor core activity, 0 to 1
  std::optional<double> memory;   // 0 to 1
  Duration stepAge{};             // of the newest sample
  Duration usageAge{};
  std::optional<double> busy;  // the share of time with any work, on the busiest pod
};

// Whether a scraped pod may speak for other pods, as an exporter does.
using Trust = std::function<bool(const api::NamespacedName& reporter)>;

class Profile {
 public:
  Profile() = default;
  Profile(Time at, Duration delay) : at_(at), delay_(delay) {}

  // When it was asked for.
  Time at() const { return at_; }
  void add(const Series& series);
  // Over one gang: the furthest step, and the mean utilisation.
  Figures of(const std::string& ns, const std::vector<std::string>& pods, const std::string& stepMetric,
             const Trust& trusted) const;

 private:
  struct Entry {
    int reading;  // These two are numbers, since there are several entries for every pod.
    int reporter;
    double value;
  };

  Time at_;
  Duration delay_{};
  std::map<api::NamespacedName, std::vector<Entry>> entries_;
  std::map<std::string, int> readingNumbers_;
  std::map<api::NamespacedName, int> reporterNumbers_;
  std::vector<api::NamespacedName> reporters_;  // The index is the number.
};

class Profiler {
 public:
  // It looks at the time `delay` ago, for a server whose samples come later than its queries look back.
  Profiler(Prometheus prometheus, Duration window, Duration delay = {})
      : prometheus_(std::move(prometheus)), window_(window), delay_(delay) {}

  Result<Profile> read(const std::set<std::string>& stepMetrics, Time now) const;
  const Prometheus& prometheus() const { return prometheus_; }

 private:
  std::string usageQuery() const;
  std::string stepQuery(std::span<const std::string> metrics) const;
  Result<> readSteps(std::span<const std::string> metrics, Profile& profile) const;
  Result<> query(const std::string& expression, Profile& profile) const;

  Prometheus prometheus_;
  Duration window_;
  Duration delay_;
};

}  // namespace trimtab::metrics
