// The objects that jobs refer to or live under. Trimtab's decisions consult them, and never wait on them.
#pragma once

#include <tuple>

#include "core/reconciler/events.h"

namespace trimtab::core {

class Listers {
 public:
  template <class Object>
  void apply(Changed<Object> change) {
    const std::string key = change.object.key;
    auto& store = std::get<Store<Object>>(stores_);
    store.erase(key);
    if (!change.deleted) store.emplace(key, std::move(change.object));
  }

  template <class Object>
  void apply(Listed<Object> list) {
    std::get<Store<Object>>(stores_).clear();
    for (Object& object : list.objects) apply(Changed<Object>{std::move(object)});
  }

  const PriorityClass& priorityClassOf(const api::TrainingJob& job) const;
  int priorityOf(const api::TrainingJob& job) const { return priorityClassOf(job).value; }
  Labels labelsOf(const std::string& ns) const;
  // Returns null if no earlier run has left any.
  const api::ProfileHistory* profileHistoryFor(const api::TrainingJob& job) const;
  Volumes volumesOf(const api::TrainingJob& job) const;
  std::vector<QuotaLimit> quotaOf(const std::string& ns) const;

  // What the pod's kubelet has said of a volume that it cannot mount, if anything.
  std::string mountFailureOf(const Pod& pod) const;
  // Why the autoscaler brings no node for one of these pods, if that is its last word on it.
  std::string autoscalerRefusal(const std::vector<Placeholder>& placeholders) const;

 private:
  template <class Object>
  using Store = std::map<std::string, Object>;

  template <class Object>
  const Object* find(const std::string& key) const {
    const auto& store = std::get<Store<Object>>(stores_);
    const auto found = store.find(key);
    return found == store.end() ? nullptr : &found->second;
  }

  std::tuple<Store<Namespace>, Store<PriorityClass>, Store<VolumeClaim>, Store<Volume>, Store<ResourceQuota>,
             Store<StorageClass>, Store<AutoscalerEvent>, Store<MountFailure>, Store<StoredProfileHistory>>
      stores_;
};

}  // namespace trimtab::core
