#include "core/reconciler/listers.h"

#include <algorithm>

#include "core/lifecycle/profile.h"

namespace trimtab::core {

const PriorityClass& Listers::priorityClassOf(const api::TrainingJob& job) const {
  static const PriorityClass kNone;
  const std::string& wanted = job.spec.priorityClassName;
  for (const auto& [name, priority] : all<PriorityClass>()) {
    if (wanted.empty() ? priority.isDefault : name == wanted) return priority;
  }
  return kNone;
}

Labels Listers::labelsOf(const std::string& ns) const {
  const auto* found = find<Namespace>(ns);
  return found != nullptr ? found->labels : Labels{};
}

const api::ProfileHistory* Listers::profileHistoryFor(const api::TrainingJob& job) const {
  const auto* found = job.spec.model.name.empty() ? nullptr : find<StoredProfileHistory>(profileKey(job));
  return found != nullptr ? &found->profileHistory : nullptr;
}

Volumes Listers::volumesOf(const api::TrainingJob& job) const {
  Volumes views;
  for (const auto& needs : job.spec.variants()) {
    for (const std::string& name : needs->claims) {
      const auto* claim = find<VolumeClaim>(job.meta.ns + "/" + name);
      const auto* volume = claim != nullptr ? find<Volume>(claim->volume) : nullptr;
      const auto* storageClass = claim != nullptr ? find<StorageClass>(claim->storageClass) : nullptr;
      views[name] = {.missing = claim == nullptr,
                     .oneNode = claim != nullptr && claim->oneNode,
                     .nodes = volume != nullptr ? volume->nodes : std::nullopt,
                     .unbound = claim != nullptr && claim->unbound,
                     .bindsWithPod = storageClass != nullptr && storageClass->bindsWithPod,
                     .persistentDisk = storageClass != nullptr && storageClass->persistentDisk,
                     .neverBinds = storageClass != nullptr && storageClass->makesDisks && claim->unbound &&
                                   claim->sharedFiles && claim->volume.empty()};
    }
  }
  return views;
}

std::vector<QuotaLimit> Listers::quotaOf(const std::string& ns) const {
  const auto& quotas = all<ResourceQuota>();
  const std::string prefix = ns + "/";
  std::vector<QuotaLimit> limits;
  for (auto each = quotas.lower_bound(prefix); each != quotas.end() && each->first.starts_with(prefix);
       ++each)
    limits.insert(limits.end(), each->second.limits.begin(), each->second.limits.end());
  return limits;
}

// Each failure is followed by a summary that names no cause, so the one that does is preferred.
std::string Listers::mountFailureOf(const Pod& pod) const {
  const auto& events = all<MountFailure>();
  const std::string prefix = pod.ns + "/" + pod.view.name + ".";
  std::string message;
  for (auto each = events.lower_bound(prefix); each != events.end() && each->first.starts_with(prefix);
       ++each) {
    if (each->second.podUid == pod.uid && !message.starts_with("MountVolume")) message = each->second.message;
  }
  return message;
}

std::vector<Time> Listers::scaleUpsFor(const std::string& prefix) const {
  const auto& events = all<AutoscalerEvent>();
  std::vector<Time> times;
  Time failed;
  for (auto each = events.lower_bound(prefix); each != events.end() && each->first.starts_with(prefix);
       ++each) {
    if (each->second.reason == "TriggeredScaleUp") times.push_back(each->second.at);
    if (each->second.reason == "FailedScaleUp") failed = std::max(failed, each->second.at);
  }
  std::erase_if(times, [&](Time time) { return time <= failed; });
  std::ranges::sort(times);
  return times;
}

void Listers::describeAutoscaler(PoolObservation& seen) const {
  std::map<std::string, const AutoscalerEvent*> latest;
  for (const Placeholder& pod : seen.placeholders) {
    if (!pod.bound && !pod.spent) latest[pod.uid] = nullptr;
  }
  if (latest.empty()) return;
  // Events are timed only to the second, and a failure comes after the scale-up that it is about.
  const auto order = [](const AutoscalerEvent& event) {
    return std::tuple(event.at, event.reason == "FailedScaleUp", event.reason == "TriggeredScaleUp");
  };
  for (const auto& [key, event] : all<AutoscalerEvent>()) {
    const auto last = latest.find(event.podUid);
    if (last != latest.end() && (last->second == nullptr || order(*last->second) < order(event)))
      last->second = &event;
  }
  for (const auto& [uid, event] : latest) {
    if (event == nullptr) continue;
    seen.scaleUpTriggered = seen.scaleUpTriggered || event->reason == "TriggeredScaleUp";
    if (seen.autoscalerRefusal.empty() &&
        (event->reason == "FailedScaleUp" || event->reason == "NotTriggerScaleUp"))
      seen.autoscalerRefusal = event->message;
  }
}

}  // namespace trimtab::core
