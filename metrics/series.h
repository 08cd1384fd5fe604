// The series that show a job or a pool. docs/monitoring.md lists them. Private to metrics/.
#pragma once

#include "api/accelerator_pool.h"
#include "api/training_job.h"
#include "metrics/exporter.h"

namespace trimtab::metrics {

struct Definition {
  const char* name;
  const char* help;
  // Managed Prometheus starts each counter from zero, so a total is also exported as a gauge of this name.
  const char* asGauge = nullptr;

  bool isCounter() const { return std::string_view(name).ends_with("_total"); }
};

struct Sample {
  const Definition* definition;
  double value;
  std::string labels;  // beside those of its object, each after a comma
};

// Kept as text, which is a fraction of the size of a client library's objects.
struct Shown {
  std::string labels;  // each after a comma
  std::vector<Sample> samples;
};

Shown seriesOf(const api::TrainingJob& job, const Labels& labels, const std::string& team);
Shown seriesOf(const api::AcceleratorPool& pool);

Shown seriesOf(const Unmanaged& unmanaged);
Shown seriesOf(const MemberState& member);
Shown seriesOf(const Observed& observed);
Shown seriesOf(const Books& books);

}  // namespace trimtab::metrics
