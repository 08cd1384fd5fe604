// Queries to Prometheus, or to anything that serves its API, such as Google's managed service.
#pragma once

#include "base/json.h"
#include "clients/http/auth.h"

namespace trimtab::metrics {

struct PrometheusOptions {
  std::string url;
  std::string tokenFile;
  std::string user;
  std::string passwordFile;
  std::string caFile;
  std::vector<std::string> headers;  // each NAME=VALUE
  std::string cluster;               // if the server holds several clusters' series
};

struct Series {
  Labels labels;
  std::vector<std::pair<Time, double>> points;
};

class Prometheus {
 public:
  using OnSeries = std::function<void(Series)>;

  Prometheus(std::shared_ptr<http::HttpClient> http, std::string cluster, std::stop_token stop)
      : http_(std::move(http)), cluster_(std::move(cluster)), stop_(std::move(stop)) {}

  // One metric of this cluster. `matchers` are PromQL, such as make="cloud-tpu".
  std::string select(const std::string& metric, const std::string& matchers = "") const;

  // With no time, the server's own clock says when now is.
  Result<std::vector<Series>> query(const std::string& expression,
                                    std::optional<Time> at = std::nullopt) const;
  // The same, series by series.
  Result<> scan(const std::string& expression, std::optional<Time> at, const OnSeries& onSeries) const;
  Result<std::vector<Series>> queryRange(const std::string& expression, Time first, Time last,
                                         Duration step) const;

 private:
  Result<> post(const char* path, const std::string& form, const OnSeries& onSeries) const;

  std::shared_ptr<http::HttpClient> http_;
  std::string cluster_;
  std::stop_token stop_;
};

// `token`, if not null, is used where the options name no credentials. An error names the flag at fault.
Result<Prometheus> connectToPrometheus(const PrometheusOptions& options, std::shared_ptr<http::Secret> token,
                                       std::stop_token stop);

// A PromQL string literal.
std::string quoted(const std::string& text);

// Marks a result with the label "reading", so that many can be joined with "or" into one query.
std::string tagged(const std::string& reading, const std::string& expression);

}  // namespace trimtab::metrics
