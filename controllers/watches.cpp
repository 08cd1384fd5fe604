#include "controllers/watches.h"

#include <algorithm>

#include "api/names.h"
#include "clients/kube/reflector.h"
#include "controllers/profile_store.h"

namespace trimtab::controllers {

// Returns a function that says whether the collection has been listed. With `onPresence`, it may be absent.
template <class Parser>
std::function<bool()> Watches::watch(const std::string& path, Parser parse,
                                     std::function<void(kube::Presence)> onPresence) {
  const bool optional = onPresence != nullptr;
  using Object = std::invoke_result_t<Parser, const Json&>;
  const auto reflector = std::make_shared<kube::Reflector<Object>>(
      client_, path, mailbox_, parse,
      typename kube::Reflector<Object>::Listener{
          [this](std::deque<Object> all) { sink_(core::Listed<Object>{std::move(all)}); },
          [this](Object object, bool deleted) { sink_(core::Changed<Object>{std::move(object), deleted}); },
          std::move(onPresence)},
      kube::WatchOptions{.optional = optional});
  reflectors_.push_back(reflector);
  return [watched = reflector.get()] { return watched->synced(); };
}

std::function<bool()> Watches::watchDependents(const char* apiVersion, const char* plural, const char* label,
                                               bool optional) {
  using core::Dependent;
  const auto reflector = std::make_shared<kube::Reflector<Dependent>>(
      client_, kube::withParameter(kube::pathOf(apiVersion, plural), "labelSelector", label), mailbox_,
      [=](const Json& object) { return core::parseDependent(object, apiVersion, plural); },
      kube::Reflector<Dependent>::Listener{[this, plural](std::deque<Dependent> all) {
                                             sink_(core::DependentsListed{plural, std::move(all)});
                                           },
                                           [this](Dependent object, bool deleted) {
                                             sink_(core::Changed<Dependent>{std::move(object), deleted});
                                           }},
      kube::WatchOptions{.optional = optional});
  reflectors_.push_back(reflector);
  return [watched = reflector.get()] { return watched->synced(); };
}

void Watches::watchDependents() {
  required_.insert(required_.end(), {watchDependents("batch/v1", "jobs", api::kJobUidLabel),
                                     watchDependents("v1", "services", api::kJobUidLabel),
                                     watchDependents(api::kKueueApi, "workloads", api::kJobUidLabel, true),
                                     watchDependents("v1", "pods", api::kPlaceholderLabel),
                                     watchDependents("v1", "podtemplates", api::kPlaceholderLabel),
                                     watchDependents(api::kProvisioningRequestApi, "provisioningrequests",
                                                     api::kPlaceholderLabel, true)});
}

void Watches::watchOwnResources(const std::string& ownNamespace) {
  using kube::pathOf;
  required_.insert(
      required_.end(),
      {watch(pathOf(api::kApiVersion, "trainingjobs"),
             [](const Json& job) {
               return std::make_shared<const api::TrainingJob>(api::parseTrainingJob(job));
             }),
       watch(pathOf(api::kApiVersion, "acceleratorpools"),
             [](const Json& pool) {
               return std::make_shared<const api::AcceleratorPool>(api::parseAcceleratorPool(pool));
             }),
       // Helm does not add a CRD in an upgrade.
       watch(pathOf(api::kApiVersion, "trainingbudgets"), api::parseTrainingBudget,
             [this](kube::Presence presence) { budgetsUnreadable_ = presence == kube::Presence::Failing; }),
       watch(pathOf("scheduling.k8s.io/v1", "priorityclasses"), core::parsePriorityClass),
       watch(profileHistoryPath(ownNamespace), parseStoredProfileHistory)});
}

Watches::Watches(kube::Client& client, Mailbox& mailbox, const std::string& ownNamespace, Sink sink,
                 bool isMember)
    : client_(client), mailbox_(mailbox), sink_(std::move(sink)) {
  using kube::pathOf;
  const auto kueue = [this](const std::string& resource) {
    return [this, resource](kube::Presence presence) {
      if (resource == "localqueues") kueue_.installed = presence != kube::Presence::Absent;
      kueue_.unreadable.erase(resource);
      if (presence == kube::Presence::Failing) kueue_.unreadable.insert(resource);
      sink_(kueue_);
    };
  };
  using Api = core::CapacityApiDetected::Api;
  const auto capacity = [this](Api served) {
    return [this, served](kube::Presence presence) {
      sink_(core::CapacityApiDetected{served, presence == kube::Presence::Served});
    };
  };
  required_ = {
      watch(pathOf("v1", "pods"), [](const Json& pod) { return summarize(core::parsePod(pod)); }),
      watch(pathOf("v1", "nodes"), core::parseNode),
      watch(pathOf("v1", "namespaces"), core::parseNamespace),
      watch(pathOf("v1", "persistentvolumeclaims"), core::parseVolumeClaim),
      watch(pathOf("v1", "persistentvolumes"), core::parseVolume),
      watch(pathOf("storage.k8s.io/v1", "storageclasses"), core::parseStorageClass),
      watch(pathOf("v1", "resourcequotas"), core::parseResourceQuota),
      watch(pathOf(api::kKueueApi, "localqueues"), core::parseLocalQueue, kueue("localqueues")),
      watch(pathOf(api::kKueueApi, "clusterqueues"), core::parseClusterQueue, kueue("clusterqueues")),
      watch(pathOf(api::kKueueApi, "resourceflavors"), core::parseResourceFlavor, kueue("resourceflavors")),
      watch(kube::withParameter(pathOf(api::kKueueApi, "workloads"), "labelSelector", api::kJobUidLabel),
            core::parseWorkload, kueue("workloads")),
      watch(pathOf("cloud.google.com/v1", "computeclasses"), core::parseComputeClass,
            capacity(Api::ComputeClass)),
      watch(pathOf("karpenter.sh/v1", "nodepools"), core::parseKarpenterNodePool, capacity(Api::Karpenter)),
      watch(pathOf(api::kProvisioningRequestApi, "provisioningrequests"), core::parseProvisioningRequest,
            capacity(Api::ProvisioningRequest))};
  if (isMember) {
    watchDependents();
  } else {
    watchOwnResources(ownNamespace);
  }
  // These only bring bad news sooner, so nothing waits for them.
  watch(kube::withParameter(pathOf("v1", "events", ownNamespace), "fieldSelector",
                            "involvedObject.kind=Pod,source=cluster-autoscaler"),
        core::parseAutoscalerEvent);
  watch(kube::withParameter(pathOf("v1", "events"), "fieldSelector",
                            "involvedObject.kind=Pod,reason=FailedMount"),
        core::parseMountFailure);
}

bool Watches::synced() const {
  // Taking unreadable budgets for none would let every job that they had stopped go on.
  return !budgetsUnreadable_ && std::ranges::all_of(required_, [](const auto& synced) { return synced(); });
}

}  // namespace trimtab::controllers
