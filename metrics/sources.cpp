#include "metrics/sources.h"

#include <array>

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
     true},
    {"GKE system metrics",
     api::Family::Tpu,
     R"(make="cloud-tpu")",
     {"kubernetes_io:container_accelerator_tensorcore_utilization", 100},
     {"kubernetes_io:container_accelerator_duty_cycle", 100},
     "kubernetes_io:container_accelerator_memory_used",
     "kubernetes_io:container_accelerator_memory_total",
     true},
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
  const PodName scraped{valueOf(labels, "namespace"), valueOf(labels, "pod")};
  const PodName subject{firstOf({"exported_namespace", "pod_namespace", "namespace_name", "namespace"}),
                        firstOf({"exported_pod", "pod_name", "pod"})};
  return {subject, subject == scraped || scraped.name.empty() ? PodName{} : scraped};
}

}  // namespace trimtab::metrics
