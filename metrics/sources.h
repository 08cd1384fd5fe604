// The exporters whose metrics Trimtab understands. To add one, add a row in sources.cpp.
#pragma once

#include <span>

#include "api/common.h"
#include "base/json.h"
#include "metrics/prometheus.h"

namespace trimtab::metrics {

// DCGM reports this or more when it has no value.
inline constexpr const char* kDcgmNoValue = "2147483632";

// A gauge with one series for each chip.
struct Gauge {
  const char* metric;
  double full = 1;  // its value at 100%
};

struct Source {
  const char* name;
  api::Family family;
  const char* matchers;
  Gauge compute;  // tensor core activity
  Gauge busy;     // the share of time with any work at all, which shows only idleness
  const char* memoryUsed;
  const char* memoryRest;  // in the same unit
  bool restIsTotal = false;
  const char* everyChip = nullptr;  // This metric also covers unheld chips, if `busy` does not.
};

std::span<const Source> allSources();

// Every label that may say whose a series is, for a "by" clause.
inline constexpr const char* kWorkloadLabels =
    "namespace, pod, exported_namespace, exported_pod, pod_name, pod_namespace, namespace_name";
// The labels that tell chips apart, whichever exporter names them.
inline constexpr const char* kChipLabels = "UUID, GPU_I_ID, gpu, accelerator_id";

struct Attribution {
  api::NamespacedName subject;   // the pod that the series is about; empty if none
  api::NamespacedName reporter;  // the pod that was scraped, if that is another

  auto operator<=>(const Attribution&) const = default;
};

Attribution attributionOf(const Labels& labels);

// A series for each chip, from 0 to 1. Markers for "no value" fall outside that, or are dropped.
std::string memoryShareOf(const Prometheus& prometheus, const Source& source);

}  // namespace trimtab::metrics
