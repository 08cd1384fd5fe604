#include "metrics/sources.h"

#include <array>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::metrics {
namespace {

// GKE's GPU device plugin serves some of the same names as the TPU one, hence the make.
constexpr auto kSources = std::to_array<Source>({
    {"DCGM exporter",
     api::Family::Gpu,
     "",
     {"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE"},
     {"DCGM_FI_DEV_GPU_UTIL", 100},
     "DCGM_FI_DEV_FB_USED",
     "DCGM_FI_DEV_FB_FREE"},
    {"TPU device plugin",
     api::Family::Tpu,
     R"(make="cloud-tpu")",
     {"tensorcore_utilization", 100},
     {"duty_cycle", 100},
     "memory_used",
     "memory_total",
     true,
     "tensorcore_utilization_node"},
    {"GKE system metrics",
     api::Family::Tpu,
     R"(make="cloud-tpu")",
     {"kubernetes_io:container_accelerator_tensorcore_utilization", 100},
     {"kubernetes_io:container_accelerator_duty_cycle", 100},
     "kubernetes_io:container_accelerator_memory_used",
     "kubernetes_io:container_accelerator_memory_total",
     true,
     "kubernetes_io:node_accelerator_tensorcore_utilization"},
});

}  // namespace

std::span<const Source> allSources() { return kSources; }

// Prometheus moves a workload's labels to exported_* unless the scrape honours them. Old DCGM exporters and
// GKE's system metrics have names of their own, which stand beside the scraped pod's.
Attribution attributionOf(const Labels& labels) {
  const auto firstOf = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (std::string value = valueOf(labels, name); !value.empty()) return value;
    }
    return std::string();
  };
  const api::NamespacedName scraped{valueOf(labels, "namespace"), valueOf(labels, "pod")};
  const api::NamespacedName subject{
      firstOf({"exported_namespace", "pod_namespace", "namespace_name", "namespace"}),
      firstOf({"exported_pod", "pod_name", "pod"})};
  return {subject, subject == scraped || scraped.name.empty() ? api::NamespacedName{} : scraped};
}

std::string memoryShareOf(const Prometheus& prometheus, const Source& source) {
  const std::string used = prometheus.select(source.memoryUsed, source.matchers);
  const std::string rest = prometheus.select(source.memoryRest, source.matchers);
  return source.restIsTotal ? fmt::format("{} / {}", used, rest)
                            : fmt::format("({0} < {2}) / ({0} + ({1} < {2}))", used, rest, kDcgmNoValue);
}

}  // namespace trimtab::metrics
