#include "controllers/surroundings.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/quantity.h"

namespace trimtab::controllers {
namespace {

std::string nameOf(const Json& object) { return textAt(object, {"metadata", "name"}); }

auto ignoringWhat(const Task& onChange) {
  return [onChange](const auto& /*before*/, const auto& /*after*/) { onChange(); };
}

}  // namespace

Surroundings::VolumeClaim Surroundings::parseVolumeClaim(const Json& object) {
  const auto modes = itemsAt(object, {"spec", "accessModes"});
  return {textAt(object, {"metadata", "namespace"}) + "/" + nameOf(object),
          textAt(object, {"spec", "volumeName"}),
          std::ranges::none_of(modes, [](const Json& mode) { return textAt(mode, {}).ends_with("Many"); })};
}

Surroundings::Volume Surroundings::parseVolume(const Json& object) {
  const auto terms = itemsAt(object, {"spec", "nodeAffinity", "required", "nodeSelectorTerms"});
  if (terms.empty()) return {nameOf(object)};
  return {nameOf(object), api::ruleOf("the node affinity of the volume behind claim " +
                                          textAt(object, {"spec", "claimRef", "name"}),
                                      terms)};
}

// Whether a scope covers a pod is left to the API server, which refuses the pod if so.
Surroundings::Quota Surroundings::parseQuota(const Json& object) {
  Quota quota{textAt(object, {"metadata", "namespace"})};
  if (!itemsAt(object, {"spec", "scopes"}).empty() || !jsonAt(object, {"spec", "scopeSelector"}).is_null())
    return quota;
  const Labels used = labelsAt(object, {"status", "used"});
  for (const auto& [resource, hard] : labelsAt(object, {"spec", "hard"})) {
    quota.limits.push_back({nameOf(object), resource, parseQuantity(hard).value_or(0),
                            parseQuantity(valueOf(used, resource)).value_or(0)});
  }
  return quota;
}

Surroundings::PodEvent Surroundings::parsePodEvent(const Json& object) {
  return {textAt(object, {"involvedObject", "uid"}), textAt(object, {"reason"}), textAt(object, {"message"}),
          std::max(timeAt(object, {"lastTimestamp"}), timeAt(object, {"eventTime"})).value_or(Time{})};
}

Surroundings::Surroundings(kube::Client& client, Mailbox& mailbox, const std::string& ownNamespace,
                           const Task& onChange)
    : namespaces_(
          client, kube::pathOf("v1", "namespaces"), mailbox,
          [](const Json& object) {
            return Namespace{nameOf(object), labelsAt(object, {"metadata", "labels"})};
          },
          onChange),
      lessons_(client, lessonsPath(ownNamespace), mailbox, parseStoredLessons, onChange),
      volumeClaims_(client, kube::pathOf("v1", "persistentvolumeclaims"), mailbox, parseVolumeClaim,
                    onChange),
      volumes_(client, kube::pathOf("v1", "persistentvolumes"), mailbox, parseVolume, onChange),
      priorities_(
          client, kube::pathOf("scheduling.k8s.io/v1", "priorityclasses"), mailbox,
          [](const Json& object) {
            return PriorityClass{nameOf(object), static_cast<int>(integerAt(object, {"value"})),
                                 flagAt(object, {"globalDefault"})};
          },
          ignoringWhat(onChange)),
      quotas_(client, kube::pathOf("v1", "resourcequotas"), mailbox, parseQuota, ignoringWhat(onChange)),
      autoscalerEvents_(client,
                        kube::withParameter(kube::pathOf("v1", "events", ownNamespace), "fieldSelector",
                                            "involvedObject.kind=Pod,source=cluster-autoscaler"),
                        mailbox, parsePodEvent, ignoringWhat(onChange)) {}

bool Surroundings::synced() const {
  return namespaces_.synced() && lessons_.synced() && volumeClaims_.synced() && volumes_.synced() &&
         priorities_.synced() && quotas_.synced();
}

int Surroundings::priorityOf(const api::TrainingJob& job) const {
  const std::string& name = job.spec.priorityClassName;
  for (const auto& [uid, priority] : priorities_.items()) {
    if (name.empty() ? priority->isDefault : priority->name == name) return priority->value;
  }
  return 0;
}

Labels Surroundings::labelsOf(const std::string& space) const {
  const Namespace* found = namespaces_.find(space);
  return found != nullptr ? found->labels : Labels{};
}

const api::Lessons* Surroundings::lessonsFor(const api::TrainingJob& job) const {
  const StoredLessons* found =
      job.spec.model.name.empty() ? nullptr : lessons_.find(lifecycle::lessonsKey(job));
  return found != nullptr ? &found->lessons : nullptr;
}

lifecycle::Volumes Surroundings::volumesOf(const api::TrainingJob& job) const {
  lifecycle::Volumes views;
  for (const auto& [accelerator, needs] : *job.spec.needs) {
    for (const std::string& name : needs.claims) {
      const VolumeClaim* claim = volumeClaims_.find(job.meta.space + "/" + name);
      const Volume* volume = claim != nullptr ? volumes_.find(claim->volume) : nullptr;
      views[name] = {claim == nullptr, claim != nullptr && claim->oneNode,
                     volume != nullptr ? volume->nodes : std::nullopt};
    }
  }
  return views;
}

std::vector<lifecycle::QuotaLimit> Surroundings::quotaOf(const std::string& space) const {
  std::vector<lifecycle::QuotaLimit> limits;
  for (const auto& [uid, quota] : quotas_.items()) {
    if (quota->space == space) limits.insert(limits.end(), quota->limits.begin(), quota->limits.end());
  }
  return limits;
}

std::string Surroundings::autoscalerRefusal(const std::vector<Pod>& placeholders) const {
  std::map<std::string, const PodEvent*> latest;
  for (const Pod& pod : placeholders) {
    if (pod.view.node.empty()) latest[pod.uid] = nullptr;
  }
  if (latest.empty()) return "";
  // Times are to the second, and a failure follows the scale-up that it is about.
  const auto order = [](const PodEvent& event) {
    return std::tuple(event.at, event.reason == "FailedScaleUp", event.reason == "TriggeredScaleUp");
  };
  for (const auto& [uid, event] : autoscalerEvents_.items()) {
    const auto last = latest.find(event->podUid);
    if (last != latest.end() && (last->second == nullptr || order(*last->second) < order(*event)))
      last->second = event.get();
  }
  for (const auto& [uid, event] : latest) {
    if (event != nullptr && (event->reason == "FailedScaleUp" || event->reason == "NotTriggerScaleUp"))
      return event->message;
  }
  return "";
}

}  // namespace trimtab::controllers
