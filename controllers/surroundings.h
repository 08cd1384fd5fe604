// The objects that jobs refer to or live under, which Trimtab only consults.
#pragma once

#include "controllers/lessons.h"
#include "controllers/objects.h"
#include "kube/cache.h"
#include "lifecycle/job_step.h"

namespace trimtab::controllers {

class Surroundings {
 public:
  Surroundings(kube::Client& client, Mailbox& mailbox, const std::string& ownNamespace, const Task& onChange);

  bool synced() const;
  int priorityOf(const api::TrainingJob& job) const;
  Labels labelsOf(const std::string& space) const;
  // Null if no run has left any.
  const api::Lessons* lessonsFor(const api::TrainingJob& job) const;
  lifecycle::Volumes volumesOf(const api::TrainingJob& job) const;
  std::vector<lifecycle::QuotaLimit> quotaOf(const std::string& space) const;
  // Why the autoscaler brings no node for one of these pods, if that is its last word on it.
  std::string autoscalerRefusal(const std::vector<Pod>& placeholders) const;

 private:
  struct Namespace {
    std::string key;
    Labels labels;
  };
  struct PriorityClass {
    std::string name;
    int value = 0;
    bool isDefault = false;
  };
  struct VolumeClaim {
    std::string key;  // namespace/name
    std::string volume;
    bool oneNode = false;
  };
  struct Volume {
    std::string key;
    std::optional<api::NodeRule> nodes;
  };
  struct Quota {
    std::string space;
    std::vector<lifecycle::QuotaLimit> limits;
  };

  struct PodEvent {
    std::string podUid;
    std::string reason;
    std::string message;
    Time at;
  };

  // A cache that is also searched by its objects' `key`.
  template <class T>
  class Directory {
   public:
    Directory(kube::Client& client, std::string path, Mailbox& mailbox, typename kube::Cache<T>::Parser parse,
              const Task& onChange)
        : cache_(client, std::move(path), mailbox, std::move(parse),
                 [this, onChange](const auto& before, const auto& after) {
                   onChange();
                   if (before && find(before->key) == before.get()) byKey_.erase(before->key);
                   if (after) byKey_[after->key] = after.get();
                 }) {}

    bool synced() const { return cache_.synced(); }
    const T* find(const std::string& key) const { return byKey_.contains(key) ? byKey_.at(key) : nullptr; }

   private:
    std::map<std::string, const T*> byKey_;
    kube::Cache<T> cache_;
  };

  static VolumeClaim parseVolumeClaim(const Json& object);
  static Volume parseVolume(const Json& object);
  static Quota parseQuota(const Json& object);
  static PodEvent parsePodEvent(const Json& object);

  Directory<Namespace> namespaces_;
  Directory<StoredLessons> lessons_;
  Directory<VolumeClaim> volumeClaims_;
  Directory<Volume> volumes_;
  kube::Cache<PriorityClass> priorities_;
  kube::Cache<Quota> quotas_;
  kube::Cache<PodEvent> autoscalerEvents_;
};

}  // namespace trimtab::controllers
