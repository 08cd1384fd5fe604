// Reads every pod's speed and utilisation from Prometheus in two queries, however many jobs there are.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "net/http.h"

namespace trimtab::metrics {

// What is absent is unknown.
struct Figures {
  std::optional<double> step;
  std::optional<double> stepsPerSecond;
  std::optional<double> compute;  // tensor core activity, 0 to 1
  std::optional<double> memory;   // 0 to 1
};

class Profile {
 public:
  Profile() = default;
  explicit Profile(Time at) : at_(at) {}

  Time at() const { return at_; }
  void add(const std::string& space, const std::string& pod, const std::string& reading, double value);
  // Over one gang: the furthest step, and the mean utilisation.
  Figures of(const std::string& space, const std::vector<std::string>& pods,
             const std::string& stepMetric) const;

 private:
  std::vector<double> values(const std::string& space, const std::vector<std::string>& pods,
                             const std::string& reading) const;

  Time at_;
  std::map<std::tuple<std::string, std::string, std::string>, double> values_;
};

class Profiler {
 public:
  Profiler(std::shared_ptr<net::HttpClient> prometheus, Duration window, std::stop_token stop)
      : prometheus_(std::move(prometheus)), window_(window), stop_(std::move(stop)) {}

  // `stepMetrics` must be bare metric names, as the API guarantees.
  Result<Profile> read(const std::set<std::string>& stepMetrics, Time now) const;

 private:
  Result<> query(const std::string& expression, Profile& profile) const;

  std::shared_ptr<net::HttpClient> prometheus_;
  Duration window_;
  std::stop_token stop_;
};

}  // namespace trimtab::metrics
