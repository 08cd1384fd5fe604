#include "core/reconciler/kueue_objects.h"

#include <algorithm>
#include <limits>

#include <nlohmann/json.hpp>

#include "api/names.h"
#include "base/quantity.h"
#include "core/reconciler/objects.h"

namespace trimtab::core {
namespace {

double quantityAt(const Json& object, const char* key, double fallback) {
  const Json& value = jsonAt(object, {key});
  return value.is_number() ? value.get<double>() : parseQuantity(textAt(object, {key})).value_or(fallback);
}

const Json& conditionOf(const Json& object, const char* type) {
  return findItem(itemsAt(object, {"status", "conditions"}), "type", type);
}

bool holds(const Json& condition) { return textAt(condition, {"status"}) == "True"; }

}  // namespace

LocalQueue parseLocalQueue(const Json& object) {
  return {keyOf(object), textAt(object, {"spec", "clusterQueue"})};
}

ClusterQueue parseClusterQueue(const Json& object) {
  constexpr double kNoLimit = std::numeric_limits<double>::infinity();
  ClusterQueue queue{keyOf(object), textAt(object, {"spec", "cohortName"})};
  for (const Json& group : itemsAt(object, {"spec", "resourceGroups"})) {
    for (const Json& flavor : itemsAt(group, {"flavors"})) {
      const std::string name = textAt(flavor, {"name"});
      const auto usage =
          itemsAt(findItem(itemsAt(object, {"status", "flavorsReservation"}), "name", name), {"resources"});
      for (const Json& quota : itemsAt(flavor, {"resources"})) {
        const std::string resource = textAt(quota, {"name"});
        queue.quotas.push_back({name, resource, quantityAt(quota, "nominalQuota", 0),
                                queue.cohort.empty() ? 0 : quantityAt(quota, "borrowingLimit", kNoLimit),
                                quantityAt(quota, "lendingLimit", kNoLimit),
                                quantityAt(findItem(usage, "name", resource), "total", 0)});
      }
    }
  }
  return queue;
}

ResourceFlavor parseResourceFlavor(const Json& object) {
  const Json& spec = jsonAt(object, {"spec"});
  FlavorView view{.name = keyOf(object),
                  .nodeLabels = labelsAt(spec, {"nodeLabels"}),
                  .topologyAware = !textAt(spec, {"topologyName"}).empty()};
  for (const Json& each : itemsAt(spec, {"nodeTaints"})) {
    const api::Taint taint{textAt(each, {"key"}), textAt(each, {"value"}), textAt(each, {"effect"})};
    const bool tolerated = std::ranges::any_of(itemsAt(spec, {"tolerations"}), [&](const Json& added) {
      return api::Toleration{textAt(added, {"key"}), textAt(added, {"operator"}), textAt(added, {"value"}),
                             textAt(added, {"effect"})}
          .tolerates(taint);
    });
    if (!tolerated && taint.effect != "PreferNoSchedule") view.taints.push_back(taint);
  }
  return {keyOf(object), std::move(view)};
}

Workload parseWorkload(const Json& object) {
  const Json& reserved = conditionOf(object, "QuotaReserved");
  const Json& evicted = conditionOf(object, "Evicted");
  const Json& finished = conditionOf(object, "Finished");
  WorkloadView view{.name = textAt(object, {"metadata", "name"}),
                    .uid = textAt(object, {"metadata", "uid"}),
                    .active = jsonAt(object, {"spec", "active"}) != Json(false),
                    .considered = !reserved.is_null(),
                    .quotaReserved = holds(reserved),
                    .admitted = holds(conditionOf(object, "Admitted")),
                    .outOfSync = holds(finished) && textAt(finished, {"reason"}) == "OutOfSync",
                    .message = textAt(reserved, {"message"})};
  // Admitted stays true after an eviction, and Evicted turns false again on readmission.
  if (!evicted.is_null()) {
    const auto past = itemsAt(object, {"status", "schedulingStats", "evictions"});
    view.eviction =
        holds(evicted) || past.empty() ? textAt(evicted, {"reason"}) : textAt(past.back(), {"reason"});
    view.message = textAt(evicted, {"message"});
  } else if (view.quotaReserved && !view.admitted) {
    view.message = "it has quota, and waits for its admission checks";
  }
  for (const Json& assignment : itemsAt(object, {"status", "admission", "podSetAssignments"}))
    view.flavors = labelsAt(assignment, {"flavors"});
  for (const Json& check : itemsAt(object, {"status", "admissionChecks"})) {
    for (const Json& update : itemsAt(check, {"podSetUpdates"}))
      view.provisioned =
          view.provisioned || jsonAt(update, {"annotations"}).contains(api::kConsumeRequestAnnotation);
  }
  return {keyOf(object), textAt(object, {"metadata", "labels", api::kJobUidLabel}), std::move(view)};
}

}  // namespace trimtab::core
