// The series that show a job or a pool. docs/reference/operator.md lists them. Private to metrics/.
#pragma once

#include "api/accelerator_pool.h"
#include "api/training_job.h"
#include "metrics/exporter.h"

namespace trimtab::metrics {

struct Definition;

struct Sample {
  const Definition* definition;
  double value;
  SharedText labels;  // These come beside those of its object, and are mostly the same for many objects.
};

// Labels are kept as text, with a comma before each, which is a fraction of the size of a client library's
// objects.
struct Shown {
  std::string labels;  // Every sample has these.
  std::string uidLabel;
  std::string podsLabel;
  std::vector<Sample> samples;
};

struct Definition {
  std::string_view name;
  const char* help;
  // Managed Prometheus starts each counter from zero, so a total is also exported as a gauge of this name.
  const char* asGauge = nullptr;
  const std::string Shown::* ownLabel = nullptr;  // Its samples have this label of their object too.

  bool isCounter() const { return name.ends_with("_total"); }
};

Shown seriesOf(const api::TrainingJob& job, const Labels& labels, const std::string& team);
Shown seriesOf(const api::AcceleratorPool& pool);

Shown seriesOf(const Unmanaged& unmanaged);
Shown seriesOf(const MemberState& member);
Shown seriesOf(const Observed& observed);
Shown seriesOf(const LedgerView& books);

}  // namespace trimtab::metrics
