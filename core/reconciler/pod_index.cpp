#include "core/reconciler/pod_index.h"

#include <span>

#include "api/names.h"

namespace trimtab::core {
namespace {

std::span<const PodInfo* const> lookUp(const auto& index, const std::string& key) {
  const auto found = index.find(key);
  return found == index.end() ? std::span<const PodInfo* const>() : found->second;
}

}  // namespace

const PodInfo* PodIndex::find(const api::NamespacedName& key) const {
  const auto found = byName_.find(key);
  return found == byName_.end() ? nullptr : &found->second;
}

void PodIndex::store(WatchedPod pod) {
  const auto [place, added] = byName_.try_emplace(std::move(pod.key));
  if (!added) index(place->second, false);
  place->second = std::move(pod.info);
  index(place->second, true);
}

void PodIndex::erase(const api::NamespacedName& key) {
  if (const auto gone = byName_.extract(key)) index(gone.mapped(), false);
}

std::span<const PodInfo* const> PodIndex::on(const std::string& node) const { return lookUp(byNode_, node); }

std::span<const PodInfo* const> PodIndex::ofJob(const api::Meta& job) const {
  return lookUp(byJob_, job.ns + "/" + api::jobLabelValue(job.name));
}

std::span<const PodInfo* const> PodIndex::placeholdersOf(const std::string& poolUid) const {
  return lookUp(byPool_, poolUid);
}

// An exporter is a DaemonSet's pod, or no pod of this cluster. A trainer's series may outlive its pod, so its
// name is checked too.
bool PodIndex::mayBeExporter(const api::NamespacedName& reporter) const {
  const PodInfo* pod = find(reporter);
  return (pod == nullptr || pod->daemon) && !api::isAttemptPodName(reporter.name);
}

void PodIndex::index(const PodInfo& pod, bool present) {
  const auto update = [&](Index& index, const std::string& key) {
    if (present) return index[key].push_back(&pod);
    std::erase(index.at(key), &pod);
    if (index.at(key).empty()) index.erase(key);
  };
  if (!pod.node.empty()) update(byNode_, pod.node);
  if (!pod.own) return;
  if (pod.own->view.hasFinalizer) {
    auto& count = withFinalizer_[pod.own->ns];
    count += present ? 1 : -1;
    if (count == 0) withFinalizer_.erase(pod.own->ns);
  }
  if (!pod.own->jobUid.empty()) update(byJob_, pod.own->ns + "/" + pod.own->jobLabel);
  if (!pod.own->placeholderFor.empty()) update(byPool_, pod.own->placeholderFor);
}

}  // namespace trimtab::core
