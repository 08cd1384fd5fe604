// The series that show a job or a pool. docs/reference/operator.md lists them. Private to metrics/.
#pragma once

#include "api/accelerator_pool.h"
#include "api/training_job.h"
#include "metrics/exporter.h"

namespace trimtab::metrics {

struct Definition {
  std::string_view name;
  const char* help;
  // Managed Prometheus starts each counter from zero, so a total is also exported as a gauge of this name.
  const char* asGauge = nullptr;

  bool isCounter() const { return name.ends_with("_total"); }
};

struct Sample {
  const Definition* definition;
  double value;
  std::uint32_t begin;  // These two say where its own labels are in its object's text.
  std::uint32_t size;
};

// Kept as text, which is a fraction of the size of a client library's objects.
struct Shown {
  std::string text;        // Every label comes after a comma.
  std::size_t shared = 0;  // The text begins with this many bytes of labels that every sample has.
  std::vector<Sample> samples;

  std::string_view sharedLabels() const { return std::string_view(text).substr(0, shared); }
  std::string_view labelsOf(const Sample& sample) const {
    return std::string_view(text).substr(sample.begin, sample.size);
  }
};

Shown seriesOf(const api::TrainingJob& job, const Labels& labels, const std::string& team);
Shown seriesOf(const api::AcceleratorPool& pool);

Shown seriesOf(const Unmanaged& unmanaged);
Shown seriesOf(const MemberState& member);
Shown seriesOf(const Observed& observed);
Shown seriesOf(const LedgerView& books);

}  // namespace trimtab::metrics
