#include "metrics/profiler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/text.h"
#include "net/encoding.h"

namespace trimtab::metrics {
namespace {

// Prometheus moves a workload's labels to exported_* unless the scrape honours them.
constexpr const char* kByWorkload = "by (namespace, pod, exported_namespace, exported_pod)";
constexpr double kLargestStep = 1e15;

// Tags a result, so that many can be joined with "or" into one query.
std::string tagged(const std::string& reading, const std::string& expression) {
  return fmt::format(R"(label_replace({}, "reading", "{}", "", ""))", expression, reading);
}

// "and SERIES" drops one that is no longer scraped, whose samples linger in the window.
std::string overWindow(const char* function, const std::string& series, Duration window) {
  return fmt::format("({0}({1}[{2}ms]) and {1})", function, series, window.count());
}

std::string utilisationQuery(Duration window) {
  // The range check drops DCGM's markers for "no value".
  const auto share = [](const std::string& expression) {
    return fmt::format("avg {} ({} >= 0 <= 1)", kByWorkload, expression);
  };
  // GKE's GPU device plugin serves some of the same names as the TPU one, hence the make.
  return join(
      {tagged("compute", share(overWindow("avg_over_time", "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", window))),
       tagged("compute",
              share(overWindow("avg_over_time", R"(tensorcore_utilization{make="cloud-tpu"})", window) +
                    " / 100")),
       tagged("memory",
              share("(DCGM_FI_DEV_FB_USED < 2147483632) / (DCGM_FI_DEV_FB_USED + DCGM_FI_DEV_FB_FREE)")),
       tagged("memory", share(R"(memory_used{make="cloud-tpu"} / memory_total{make="cloud-tpu"})"))},
      " or ");
}

// A trainer's own labels are never believed: it is known by the pod that was scraped.
std::string stepQuery(const std::set<std::string>& metrics, Duration window) {
  std::vector<std::string> parts;
  for (const std::string& metric : metrics) {
    // Quoted, since a name may also be a keyword of PromQL.
    const std::string series = fmt::format(R"({{__name__="{}"}})", metric);
    parts.push_back(tagged("step " + metric, fmt::format("max by (namespace, pod) ({})", series)));
    parts.push_back(tagged("speed " + metric,
                           fmt::format("max by (namespace, pod) {}", overWindow("deriv", series, window))));
  }
  return join(parts, " or ");
}

std::optional<double> largest(const std::vector<double>& values) {
  return values.empty() ? std::nullopt : std::optional(std::ranges::max(values));
}

std::optional<double> mean(const std::vector<double>& values) {
  if (values.empty()) return std::nullopt;
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

}  // namespace

void Profile::add(const std::string& space, const std::string& pod, const std::string& reading,
                  double value) {
  if (std::abs(value) < kLargestStep) values_[{space, pod, reading}] = value;
}

std::vector<double> Profile::values(const std::string& space, const std::vector<std::string>& pods,
                                    const std::string& reading) const {
  std::vector<double> found;
  for (const std::string& pod : pods) {
    if (const auto value = values_.find({space, pod, reading}); value != values_.end())
      found.push_back(value->second);
  }
  return found;
}

Figures Profile::of(const std::string& space, const std::vector<std::string>& pods,
                    const std::string& stepMetric) const {
  return {largest(values(space, pods, "step " + stepMetric)),
          largest(values(space, pods, "speed " + stepMetric)), mean(values(space, pods, "compute")),
          mean(values(space, pods, "memory"))};
}

Result<Profile> Profiler::read(const std::set<std::string>& stepMetrics, Time now) const {
  Profile profile(now);
  auto done = query(utilisationQuery(window_), profile);
  if (done && !stepMetrics.empty()) done = query(stepQuery(stepMetrics, window_), profile);
  if (!done) return fail("cannot query Prometheus", done.error());
  return profile;
}

Result<> Profiler::query(const std::string& expression, Profile& profile) const {
  const auto response = prometheus_->send({"POST",
                                           "/api/v1/query",
                                           {{"content-type", "application/x-www-form-urlencoded"}},
                                           "query=" + net::escape(expression)},
                                          {.stop = stop_});
  if (!response) return fail(response.error());
  const Json reply = parseJson(response->body).value_or(Json());
  if (textAt(reply, {"status"}) != "success") {
    const std::string why = textAt(reply, {"error"});
    return fail(
        fmt::format("HTTP {}: {}", response->status, shorten(why.empty() ? trim(response->body) : why, 200)));
  }

  for (const Json& series : itemsAt(reply, {"data", "result"})) {
    const Labels labels = labelsAt(series, {"metric"});
    const auto sample = itemsAt(series, {"value"});
    if (sample.size() != 2 || !sample[1].is_string()) continue;
    const auto workload = [&](const std::string& name) {
      return valueOf(labels, labels.contains("exported_" + name) ? "exported_" + name : name);
    };
    profile.add(workload("namespace"), workload("pod"), valueOf(labels, "reading"),
                std::strtod(sample[1].get_ref<const std::string&>().c_str(), nullptr));
  }
  return {};
}

}  // namespace trimtab::metrics
