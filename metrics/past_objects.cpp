#include "metrics/past_objects.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace trimtab::metrics {
namespace {

Labels kubernetesLabels(const Labels& series) {
  constexpr std::string_view kPrefix = "label_";
  Labels labels;
  for (const auto& [name, value] : series) {
    if (name.starts_with(kPrefix)) labels[name.substr(kPrefix.size())] = value;
  }
  return labels;
}

int countIn(const Labels& labels, const char* name) {
  return static_cast<int>(
      std::clamp<long>(std::strtol(valueOf(labels, name).c_str(), nullptr, 10), 1, 1'000'000));
}

NodePrice priceIn(const Labels& labels, double usd) {
  constexpr auto kCapacities = spellings(api::Capacity{});
  const auto* capacity = std::ranges::find(kCapacities, valueOf(labels, "capacity"));
  return {valueOf(labels, "node_name"),
          valueOf(labels, "instance_id"),
          valueOf(labels, "pool"),
          valueOf(labels, "accelerator"),
          capacity == kCapacities.end() ? api::Capacity::OnDemand
                                        : static_cast<api::Capacity>(capacity - kCapacities.begin()),
          valueOf(labels, "region"),
          countIn(labels, "parts"),
          countIn(labels, "chips"),
          HourlyRate::fromUsd(usd)};
}

// A scrape that does not honour labels moves a series' own to exported_*.
std::string ownLabel(const Labels& labels, const std::string& name) {
  return valueOf(labels, labels.contains("exported_" + name) ? "exported_" + name : name);
}

// Returns a query for how much each pool's totals have grown. A total that is new in the span began at zero,
// whatever its first sample says. That it is new is known if the ledger was scraped at the start of the span,
// or began no earlier than `newSince`. Otherwise its least value must do.
std::string poolBillsQuery(const Prometheus& prometheus, long seconds, Time newSince) {
  return fmt::format(
      "sum by (pool) ((max by ({row}) ({usd}) or max by ({row}) (last_over_time({usd}[{span}s]))) - "
      "(max by ({row}) ({usd} offset {span}s) or min by ({row}) (min_over_time({usd}[{span}s])) * "
      "scalar(0 * max({began} offset {span}s or last_over_time({began}[{span}s]) >= {since}) or vector(1))))",
      fmt::arg("row", "pool, use, team, namespace, exported_namespace"),
      fmt::arg("usd", prometheus.select("trimtab_ledger_spend_usd", "")),
      fmt::arg("began", prometheus.select("trimtab_ledger_start_time_seconds", "")),
      fmt::arg("span", seconds), fmt::arg("since", inSeconds(newSince.time_since_epoch())));
}

}  // namespace

Result<PastObjects> readPastObjects(const Prometheus& prometheus, Time start, Time firstChipSeen, Time end) {
  // What a ledger spent long before Prometheus's first sample of a chip could not be given to any workload.
  const Time newSince = std::max(start, firstChipSeen - 1h);
  const auto seconds = std::max<long>(1, std::lround(inSeconds(end - start)));
  const auto over = [&](const char* function, const char* metric, const char* matchers = "") {
    return fmt::format("{}_over_time({}[{}s])", function, prometheus.select(metric, matchers), seconds);
  };
  const char* chips = R"(resource=~"nvidia_com_gpu|nvidia_com_mig_.*|google_com_tpu")";
  const auto withChips = [&](const char* metric) {
    return fmt::format("{} and on (namespace, pod, exported_namespace, exported_pod) {}",
                       over("last", metric), over("last", "kube_pod_container_resource_limits", chips));
  };

  PastObjects past;
  const auto podOf = [&](const Labels& labels) -> PastPod& {
    return past.pods[{ownLabel(labels, "namespace"), ownLabel(labels, "pod")}];
  };
  using Take = std::function<void(const Labels&, double)>;
  const std::vector<std::pair<std::string, Take>> questions{
      {over("avg", "trimtab_node_hourly_usd"),
       [&](const Labels& labels, double usd) {
         past.prices[valueOf(labels, "node_name")] = priceIn(labels, usd);
       }},
      {over("last", "trimtab_job_labels"),
       [&](const Labels& labels, double /*one*/) {
         past.jobs[{ownLabel(labels, "namespace"), valueOf(labels, "pod_prefix")}] = {
             valueOf(labels, "training_job"), valueOf(labels, "model"), kubernetesLabels(labels)};
       }},
      {poolBillsQuery(prometheus, seconds, newSince),
       [&](const Labels& labels, double usd) {
         past.poolBills[valueOf(labels, "pool")] = Money::fromUsd(usd);
       }},
      {fmt::format("sum by (node) (max by (node, resource) ({})) > 0",
                   over("max", "kube_node_status_capacity", chips)),
       [&](const Labels& labels, double parts) {
         past.nodes[valueOf(labels, "node")].parts = static_cast<int>(std::min(parts, 1e6));
       }},
      {over("last", "kube_node_labels"),
       [&](const Labels& labels, double /*one*/) {
         if (const auto node = past.nodes.find(valueOf(labels, "node")); node != past.nodes.end())
           node->second.labels.merge(kubernetesLabels(labels));
       }},
      {withChips("kube_pod_owner"),
       [&](const Labels& labels, double /*one*/) {
         PastPod& pod = podOf(labels);
         if (valueOf(labels, "owner_is_controller") != "true") return;
         pod.ownerKind = valueOf(labels, "owner_kind");
         pod.ownerName = valueOf(labels, "owner_name");
       }},
      {withChips("kube_pod_labels"),
       [&](const Labels& labels, double /*one*/) { podOf(labels).labels.merge(kubernetesLabels(labels)); }},
      {withChips("kube_pod_info") + " or " + over("last", "kube_pod_info", R"(created_by_name=~".*dcgm.*")"),
       [&](const Labels& labels, double /*one*/) {
         if (const std::string node = ownLabel(labels, "node"); !node.empty()) podOf(labels).node = node;
       }}};
  for (const auto& question : questions) {
    const auto read = prometheus.scan(question.first, end, [&](const Series& series) {
      if (!series.points.empty() && std::isfinite(series.points.back().second))
        question.second(series.labels, series.points.back().second);
    });
    if (!read) return fail(read.error());
  }
  return past;
}

}  // namespace trimtab::metrics
