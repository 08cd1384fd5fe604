// Every pod of the cluster, indexed by its node and by the job or pool that it belongs to.
#pragma once

#include <span>
#include <unordered_map>

#include "core/reconciler/objects.h"

namespace trimtab::core {

class PodIndex {
 public:
  const std::map<api::NamespacedName, PodInfo>& all() const { return byName_; }
  // Returns null if there is no such pod.
  const PodInfo* find(const api::NamespacedName& key) const;

  void store(WatchedPod pod);
  void erase(const api::NamespacedName& key);

  std::span<const PodInfo* const> on(const std::string& node) const;
  // The result includes the pods of deleted jobs that had the same name.
  std::span<const PodInfo* const> ofJob(const api::Meta& job) const;
  std::span<const PodInfo* const> placeholdersOf(const std::string& poolUid) const;

  // How many pods in each namespace still have Trimtab's finalizer.
  const std::map<std::string, int>& withFinalizer() const { return withFinalizer_; }

  // Whether a series that this pod reports about other pods' chips can be believed.
  bool mayBeExporter(const api::NamespacedName& reporter) const;

 private:
  using Index = std::unordered_map<std::string, std::vector<const PodInfo*>>;

  void index(const PodInfo& pod, bool present);

  std::map<api::NamespacedName, PodInfo> byName_;
  Index byNode_;
  Index byJob_;  // The key is the namespace and the job label.
  Index byPool_;
  std::map<std::string, int> withFinalizer_;
};

}  // namespace trimtab::core
