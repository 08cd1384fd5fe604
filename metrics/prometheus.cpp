#include "metrics/prometheus.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/json_sieve.h"
#include "base/text.h"
#include "clients/http/encoding.h"

namespace trimtab::metrics {
namespace {

constexpr std::size_t kMaxReply = 64UL << 20U;

std::string secondsOf(Time time) { return fmt::format("{:.3f}", inSeconds(time.time_since_epoch())); }

void addPoint(Series& series, const Json& point) {
  if (!point.is_array() || point.size() != 2 || !point[0].is_number() || !point[1].is_string()) return;
  series.points.emplace_back(Time(fromSeconds(point[0].get<double>())),
                             std::strtod(point[1].get_ref<const std::string&>().c_str(), nullptr));
}

Result<http::Headers> parseHeaders(const std::vector<std::string>& pairs) {
  http::Headers headers;
  for (const std::string& pair : pairs) {
    const auto equals = pair.find('=');
    std::string name = pair.substr(0, equals);
    const auto inName = [](unsigned char each) {
      return std::isalnum(each) != 0 || each == '-' || each == '_';
    };
    if (equals == std::string::npos || name.empty() || !std::ranges::all_of(name, inName) ||
        pair.find_first_of("\r\n") != std::string::npos)
      return fail("--prometheus-header: write it like X-Scope-OrgID=tenant");
    std::ranges::transform(name, name.begin(), [](unsigned char each) { return std::tolower(each); });
    headers[name] = pair.substr(equals + 1);
  }
  return headers;
}

}  // namespace

std::string quoted(const std::string& text) { return dumpJson(text); }

std::string tagged(const std::string& reading, const std::string& expression) {
  return fmt::format(R"(label_replace({}, "reading", {}, "", ""))", expression, quoted(reading));
}

// By __name__, since a name may also be a keyword of PromQL.
std::string Prometheus::select(const std::string& metric, const std::string& matchers) const {
  std::vector<std::string> all{"__name__=" + quoted(metric)};
  if (!matchers.empty()) all.push_back(matchers);
  // GKE's system metrics spell the label their own way.
  if (!cluster_.empty())
    all.push_back((metric.starts_with("kubernetes_io:") ? "cluster_name=" : "cluster=") + quoted(cluster_));
  return "{" + join(all, ",") + "}";
}

Result<> Prometheus::scan(const std::string& expression, std::optional<Time> at,
                          const OnSeries& onSeries) const {
  return post("/api/v1/query", "query=" + http::escape(expression) + (at ? "&time=" + secondsOf(*at) : ""),
              onSeries);
}

Result<std::vector<Series>> Prometheus::query(const std::string& expression, std::optional<Time> at) const {
  std::vector<Series> all;
  const auto done = scan(expression, at, [&](Series series) { all.push_back(std::move(series)); });
  if (!done) return fail(done.error());
  return all;
}

Result<std::vector<Series>> Prometheus::queryRange(const std::string& expression, Time first, Time last,
                                                   Duration step) const {
  std::vector<Series> all;
  const auto done = post("/api/v1/query_range",
                         fmt::format("query={}&start={}&end={}&step={}", http::escape(expression),
                                     secondsOf(first), secondsOf(last), inSeconds(step)),
                         [&](Series series) { all.push_back(std::move(series)); });
  if (!done) return fail(done.error());
  return all;
}

Result<> Prometheus::post(const char* path, const std::string& form, const OnSeries& onSeries) const {
  const auto response =
      http_->send({"POST", path, {{"content-type", "application/x-www-form-urlencoded"}}, form},
                  {.silence = 2min, .stop = stop_, .maxBytes = kMaxReply});
  if (!response) return fail("cannot query Prometheus", response.error());

  const auto take = [&](const Json& value) {
    Series series{labelsAt(value, {"metric"})};
    addPoint(series, jsonAt(value, {"value"}));
    for (const Json& point : itemsAt(value, {"values"})) addPoint(series, point);
    if (!series.points.empty()) onSeries(std::move(series));
  };
  const Json reply =
      siftJson(response->body, {.onItem = take, .listKey = "result", .listDepth = 2}).value_or(Json());
  if (textAt(reply, {"status"}) == "success") return {};
  // Google's refusals have the shape of its other APIs.
  std::string why = textAt(reply, {"error"}) + textAt(reply, {"error", "message"});
  if (why.empty()) why = trim(response->body);
  return fail(Error{fmt::format("cannot query Prometheus: HTTP {}: {}", response->status, shorten(why, 200)),
                    response->status});
}

Result<Prometheus> connectToPrometheus(const PrometheusOptions& options, std::shared_ptr<http::Secret> token,
                                       std::stop_token stop) {
  if (const auto host = split(options.url, '/'); host.size() > 2 && host[2].find('@') != std::string::npos)
    return fail(
        "--prometheus-url: leave the user and password out; give --prometheus-user and "
        "--prometheus-password-file");
  const auto authority = options.caFile.empty() ? std::string() : readFile(options.caFile);
  if (!authority) return fail("--prometheus-ca-file", authority.error());
  const auto http = http::connect(options.url, {*authority});
  if (!http)
    return fail(options.caFile.empty() ? "--prometheus-url" : "--prometheus-url or --prometheus-ca-file",
                http.error());
  const auto headers = parseHeaders(options.headers);
  if (!headers) return fail(headers.error());
  const std::string& file = options.user.empty() ? options.tokenFile : options.passwordFile;
  return Prometheus(http::authorized(*http, {file.empty() ? std::move(token) : http::secretInFile(file),
                                             options.user, *headers}),
                    options.cluster, std::move(stop));
}

}  // namespace trimtab::metrics
