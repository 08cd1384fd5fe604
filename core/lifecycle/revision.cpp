#include "core/lifecycle/revision.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/pod_template.h"
#include "base/text.h"
#include "core/state/grace_period.h"

namespace trimtab::core {
namespace {

class Fingerprint {
 public:
  Fingerprint& add(const auto&... values) {
    (append(values), ...);
    return *this;
  }
  std::string hash() const { return stableHash(text_); }

 private:
  template <class T>
  void append(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      append(api::nameOf(value));
    } else {
      text_ += fmt::format("{}\n", value);
    }
  }
  template <class T>
  void append(const std::optional<T>& value) {
    append(value.has_value());
    if (value) append(*value);
  }
  template <class T>
  void append(const std::vector<T>& values) {
    append(values.size());
    for (const T& each : values) append(each);
  }
  void append(Duration value) { append(value.count()); }

  std::string text_;
};

// These reach the trainer as variables and ports.
Fingerprint launchOf(const api::JobSpec& spec) {
  return Fingerprint().add(spec.trainerContainer, spec.framework, spec.progress.port,
                           spec.work.globalBatchSize);
}

}  // namespace

api::Revision revisionOf(const api::JobSpec& spec) {
  Fingerprint trainer = launchOf(spec).add(spec.podTemplate, spec.progress.metric, spec.progress.logPattern);
  for (const api::Override& each : spec.overrides) trainer.add(each.accelerators, each.podTemplate);

  Fingerprint placement = Fingerprint().add(spec.pools);
  Fingerprint limits = Fingerprint().add(spec.stallTimeout, spec.model.memoryBytes, spec.capacity);
  for (const auto* request : {&spec.gpu, &spec.tpu, &spec.cpu}) {
    const api::ChipRequest each = *request ? **request : api::ChipRequest{};
    placement.add(request->has_value(), each.types, each.chips, each.topology, each.slices,
                  each.chipsPerNode);
    limits.add(each.minChips, each.maxChips);
  }
  for (const auto& [key, value] : spec.poolSelector.matchLabels) placement.add(key, value);
  for (const auto& each : spec.poolSelector.matchExpressions)
    placement.add(each.key, each.relation, each.values);
  // A stored hash lacks the clusters, and must still match.
  if (!spec.clusters.empty()) placement.add(spec.clusters);

  const api::Model& model = spec.model;
  Fingerprint step =
      Fingerprint().add(spec.framework, model.name, model.parameters, model.architecture, model.precision,
                        model.method, spec.work.tokensPerStep, spec.work.globalBatchSize);
  // Stored hashes lack these two, and must still match.
  if (model.activeParameters || spec.work.flopsPerStep)
    step.add(model.activeParameters, spec.work.flopsPerStep);
  return {.trainer = trainer.hash(),
          .placement = placement.hash(),
          .step = step.hash(),
          .limits = limits.hash(),
          .steps = spec.work.steps,
          .retries = spec.retries};
}

std::string podHashOf(const api::JobSpec& spec, const api::Placement& placement) {
  return launchOf(spec)
      .add(dumpJson(api::templateFor(spec, placement.accelerator)), gracePeriod(spec, placement))
      .hash();
}

}  // namespace trimtab::core
