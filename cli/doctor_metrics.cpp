// The doctor's checks of Prometheus, and of each family of metrics in it.
#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/doctor.h"
#include "metrics/sources.h"

namespace trimtab::cli {
namespace {

using Verdict = Check::Verdict;

bool hasSeries(const metrics::Prometheus& prometheus, const std::string& expression) {
  return !prometheus.query(fmt::format("count({})", expression))
              .value_or(std::vector<metrics::Series>{})
              .empty();
}

// A TPU that no pod holds has no workload series, and an unheld GPU's series names no pod.
Check examineFamily(const metrics::Prometheus& prometheus, api::Family family, bool hasNodes) {
  const bool gpu = family == api::Family::Gpu;
  const std::string subject = gpu ? "GPU metrics" : "TPU metrics";
  if (!hasNodes) return {Verdict::Ok, subject, "not needed while there is no such node"};
  for (const metrics::Source& source : metrics::allSources()) {
    const auto has = [&](const char* metric) {
      return metric != nullptr && hasSeries(prometheus, prometheus.select(metric, source.matchers));
    };
    if (source.family != family) continue;
    std::vector<std::string> missing;
    for (const char* metric :
         {source.compute.metric, source.busy.metric, source.memoryUsed, source.memoryRest}) {
      if (!has(metric)) missing.emplace_back(metric);
    }
    if (missing.size() == 4 && has(source.everyChip))
      return {Verdict::Ok, subject, fmt::format("the {} is scraped, and shows no workload now", source.name)};
    if (missing.size() == 4) continue;
    if (!missing.empty()) {
      return {Verdict::Warn, subject, fmt::format("the {} lacks {}", source.name, join(missing, ", ")),
              gpu ? "add them to its counters; the PROF ones need a Volta or later GPU"
                  : "give the trainer containerPort 8431"};
    }
    const auto working =
        prometheus.query(fmt::format("max by ({}) ({} > 0)", metrics::kWorkloadLabels,
                                     prometheus.select(source.busy.metric, source.matchers)));
    const auto unowned = [](const metrics::Series& each) {
      const std::string pod = metrics::attributionOf(each.labels).subject.name;
      return pod.empty() || pod.find("dcgm") != std::string::npos;
    };
    if (working && !working->empty() && std::ranges::all_of(*working, unowned))
      return {Verdict::Fail, subject, "busy chips' series name no workload's pod",
              "run the exporter with DCGM_EXPORTER_KUBERNETES=true"};
    return {Verdict::Ok, subject, fmt::format("from the {}", source.name)};
  }
  return {
      Verdict::Fail, subject, "there are such nodes, and no series",
      gpu ? "scrape NVIDIA's DCGM exporter; on GKE, gcloud container clusters update --monitoring=SYSTEM,DCGM"
          : "scrape port 2112 of the TPU device plugin, or query Google's managed service"};
}

}  // namespace

void examineMetrics(std::vector<Check>& checks, Session& session, const std::set<api::Family>& families,
                    const std::set<std::string>& stepMetrics, bool installed) {
  const auto prometheus = session.prometheus();
  const auto answer = prometheus ? outcomeOf(prometheus->query("vector(1)")) : outcomeOf(prometheus);
  if (!answer) {
    checks.push_back({Verdict::Fail, "Prometheus", answer.error().message,
                      "give --prometheus-url and credentials that work from this machine; kubectl "
                      "port-forward reaches one in the cluster, and Google's needs gcloud auth login and "
                      "roles/monitoring.viewer"});
    return;
  }
  checks.push_back({Verdict::Ok, "Prometheus", "answers"});
  for (const api::Family family : {api::Family::Gpu, api::Family::Tpu})
    checks.push_back(examineFamily(*prometheus, family, families.contains(family)));

  for (const std::string& metric : stepMetrics) {
    checks.push_back(hasSeries(*prometheus, prometheus->select(metric))
                         ? Check{Verdict::Ok, "Step gauge", metric + " is scraped"}
                         : Check{Verdict::Warn, "Step gauge", "no running trainer shows " + metric,
                                 "serve it on spec.progress.port, and set the chart's monitoring.flavor"});
  }
  if (!installed) return;
  if (!hasSeries(*prometheus, prometheus->select("trimtab_leader"))) {
    checks.push_back({Verdict::Warn, "Operator's metrics", "not scraped, so the dashboards are empty",
                      "set the chart's monitoring.flavor and monitoring.labels"});
    return;
  }
  checks.push_back({Verdict::Ok, "Operator's metrics", "scraped"});
  if (hasSeries(*prometheus, fmt::format("increase({}[5m]) > 0",
                                         prometheus->select("trimtab_errors_total", R"(source="cloud")")))) {
    checks.push_back({Verdict::Warn, "Cloud access",
                      "calls to Google, or requests for nodes, failed in the last 5 minutes",
                      "read the operator's log, and compare its roles with docs/platform/gke.md"});
  }
}

}  // namespace trimtab::cli
