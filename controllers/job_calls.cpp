#include "controllers/job_calls.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/names.h"
#include "api/pod_template.h"
#include "base/clock.h"
#include "base/text.h"
#include "controllers/edits.h"
#include "controllers/kueue_workload.h"
#include "controllers/profile_store.h"
#include "controllers/workload.h"
#include "core/lifecycle/profile.h"

namespace trimtab::controllers {
namespace {

using kube::isRefusal;

// The UID keeps the change off another pod of the same name.
Result<> patchPod(kube::Client& client, const std::string& ns, const std::string& name,
                  const std::string& uid, Json change) {
  change["metadata"]["uid"] = uid;
  return kube::unlessGone(client.patch(kube::pathOf("v1", "pods", ns, name), kube::Patch::Strategic, change));
}

Result<> createOnce(kube::Client& client, const std::string& path, const Json& object) {
  const auto created = client.add(path, object);
  return created.failedWith(409) ? Result<>() : created;
}

// Takes the name from a refusal of the form "exceeded quota: NAME, requested: ...".
std::string quotaNamedIn(const std::string& refusal) {
  constexpr std::string_view kLead = "exceeded quota: ";
  const auto at = refusal.find(kLead);
  return at == std::string::npos ? "" : split(refusal.substr(at + kLead.size()), ',').front();
}

Result<Json> dryRun(kube::Client& client, const std::string& path, const Json& object) {
  auto tried = client.create(path + "?dryRun=All&fieldValidation=Strict", object);
  return tried.failedWith(409) ? object : tried;
}

// The Job controller's own refusals show only as Events. The API server is asked for the count, as the watch
// may be behind.
Result<> tryMissingPod(kube::Client& client, const api::Meta& job, const api::Attempt& attempt,
                       const Json& batchJob) {
  const std::string path = kube::pathOf("v1", "pods", job.ns);
  const auto tried = dryRun(client, path, samplePodOf(batchJob));
  if (tried) return {};
  int count = 0;
  const auto listed = client.list(kube::withParameter(path, "labelSelector",
                                                      fmt::format("{}={},{}={}", api::kJobUidLabel, job.uid,
                                                                  api::kAttemptLabel, attempt.number)),
                                  [&](const Json& /*pod*/) { ++count; });
  return listed && count < attempt.placement.nodes ? outcomeOf(tried) : outcomeOf(listed);
}

// Describes the first ConfigMap or key that the pod needs and that does not exist. If the operator may not
// read them, the kubelet will tell instead.
Result<std::string> missingConfigMap(kube::Client& client, const std::string& ns,
                                     const api::PodNeeds& needs) {
  for (const auto& [name, keys] : needs.configMaps) {
    const auto found = client.get(kube::pathOf("v1", "configmaps", ns, name));
    if (found.failedWith(404))
      return fmt::format("ConfigMap {} does not exist in namespace {}; create it, and the job starts", name,
                         ns);
    if (!found && isRefusal(found.error())) continue;
    if (!found) return fail(found.error());
    for (const std::string& key : keys) {
      if (!jsonAt(*found, {"data"}).contains(key) && !jsonAt(*found, {"binaryData"}).contains(key))
        return fmt::format("ConfigMap {} has no key {}; add it, and the job starts", name, key);
    }
  }
  return "";
}

api::Attempt nextAttemptOf(const api::JobStatus& status, const api::Reservation& reservation) {
  return {
      .number = status.nextAttempt(), .placement = reservation.placement, .workload = reservation.workload};
}

// Returns the Job's Workload, or the API server's refusal.
Result<Json> workloadFor(kube::Client& client, const api::TrainingJob& job, const Json& batchJob,
                         const core::CreateWorkload& action) {
  // Kueue compares the containers with the stored Job's, which has its defaults filled in.
  auto stored = client.create(kube::pathOf("batch/v1", "jobs", job.meta.ns) + "?dryRun=All", batchJob);
  if (!stored) return stored;
  const PriorityRef priority = priorityRefOf(job);
  if (priority.name.empty()) return kueueWorkloadFor(job, *stored, action, priority, action.priority);
  auto found = client.get(kube::pathOf(priority.apiVersion, priority.plural, "", priority.name));
  if (found.failedWith(404))
    return fail(
        Error{fmt::format("{} {} does not exist; create it, or correct {}", priority.kind, priority.name,
                          job.meta.labels.contains(api::kKueuePriorityLabel) ? api::kKueuePriorityLabel
                                                                             : "priorityClassName"),
              422});
  if (!found) return found;
  return kueueWorkloadFor(job, *stored, action, priority, integerAt(*found, {"value"}));
}

int slicesOf(const api::JobStatus& status, int attempt) {
  const auto found = std::ranges::find(status.attempts, attempt, &api::Attempt::number);
  return found == status.attempts.end() ? 1 : found->placement.slices();
}

}  // namespace

Result<> JobCalls::operator()(const core::CheckPod& action) {
  const api::Reservation& reservation =
      action.forRequest ? *job.status.capacityRequest : *job.status.reservation;
  const api::Placement& placement = reservation.placement;
  auto& answer = answers.answerTo(action);
  const auto missing = missingConfigMap(client, job.meta.ns, job.spec.needsOn(placement.accelerator));
  if (!missing) return fail(missing.error());
  if (!missing->empty()) {
    answer = core::PodCheck{.reservedAt = action.reservedAt, .missing = *missing};
    return {};
  }
  const std::string key = DryRunCache::keyOf(job, placement);
  if (const auto injected = dryRuns.find(key, currentTime()); injected && !action.thorough) {
    answer = core::PodCheck{.reservedAt = action.reservedAt, .injected = *injected};
    return {};
  }
  const auto batchJob = batchJobFor(job, pools.at(placement.pool), nextAttemptOf(job.status, reservation));
  if (!batchJob) {
    answer = core::PodCheck{action.reservedAt, batchJob.error().message};
    return {};
  }
  // Pod Security accepts a Job whose pods it will refuse, so both are tried.
  const auto pod = dryRun(client, kube::pathOf("v1", "pods", job.meta.ns), samplePodOf(*batchJob));
  const auto tried =
      pod && action.thorough ? dryRun(client, kube::pathOf("batch/v1", "jobs", job.meta.ns), *batchJob) : pod;
  if (!tried && !isRefusal(tried.error())) return fail(tried.error());
  answer = core::PodCheck{action.reservedAt};
  if (tried && !reservation.workload && flagAt(*tried, {"spec", "suspend"})) {
    answer->refusal = fmt::format(
        "a webhook suspends its batch Job, as Kueue does to every Job under manageJobsWithoutQueueName; give "
        "the job the label {}",
        api::kQueueLabel);
  } else if (tried) {
    const auto asked = api::requestsOf(jsonAt(*batchJob, {"spec", "template", "spec"}));
    const auto added = api::requestsOf(jsonAt(*pod, {"spec"})).atLeast(asked) - asked;
    answer->injected = {added.cpus, added.memoryBytes};
    dryRuns.add(key, answer->injected, currentTime());
  } else {
    answer->refusal = tried.error().message;
    answer->quota = quotaNamedIn(answer->refusal);
  }
  return {};
}

Result<> JobCalls::operator()(const core::CreateWorkload& action) {
  const api::Reservation& reservation = *job.status.reservation;
  const planner::Pool& pool =
      pools.at(reservation.placement.pools().at(static_cast<std::size_t>(action.slice)));
  const auto batchJob = batchJobFor(job, pool, nextAttemptOf(job.status, reservation), action.slice);
  const auto workload = batchJob ? workloadFor(client, job, *batchJob, action) : batchJob;
  auto done = workload ? createOnce(client, kube::pathOf(api::kKueueApi, "workloads", job.meta.ns), *workload)
                       : outcomeOf(workload);
  if (done || !isRefusal(done.error())) return done;
  answers.podCheck = core::PodCheck{reservation.since, done.error().message};
  return {};
}

Result<> JobCalls::operator()(const core::DeleteWorkload& action) {
  return kube::unlessGone(
      client.remove(kube::pathOf(api::kKueueApi, "workloads", job.meta.ns, action.name), action.uid));
}

Result<> JobCalls::operator()(const core::ReleaseQuota& action) {
  const std::string path = kube::pathOf(api::kKueueApi, "workloads", job.meta.ns, action.workload);
  const auto stored = client.get(path);
  return kube::unlessGone(stored ? client.replace(path + "/status", withoutQuota(*stored, currentTime()))
                                 : stored);
}

Result<> JobCalls::operator()(const core::Launch& action) {
  const api::Attempt& attempt = *job.status.live();
  Result<> done;
  if (attempt.placement.nodes > 1)
    done =
        createOnce(client, kube::pathOf("v1", "services", job.meta.ns), serviceFor(job, attempt.placement));
  const auto names = attempt.placement.pools();
  for (int slice = 0; done && slice < std::ssize(names); ++slice) {
    const auto batchJob =
        batchJobFor(job, pools.at(names[static_cast<std::size_t>(slice)]), attempt, slice, action);
    if (!batchJob) return fail(batchJob.error());
    done = createOnce(client, kube::pathOf("batch/v1", "jobs", job.meta.ns) + "?fieldValidation=Strict",
                      *batchJob);
    if (done && action.overdue) done = tryMissingPod(client, job.meta, attempt, *batchJob);
  }
  if (!done && (!action.overdue || !isRefusal(done.error()))) return done;
  answers.launch = core::LaunchAnswer{attempt.number, currentTime(), done ? "" : done.error().message};
  answers.launch->quota = quotaNamedIn(answers.launch->refusal);
  return {};
}

Result<> JobCalls::operator()(const core::LimitAttempt& action) {
  const Json seconds =
      action.limit ? Json(std::chrono::ceil<std::chrono::seconds>(*action.limit).count()) : Json();
  for (int slice = 0; slice < slicesOf(job.status, action.attempt); ++slice) {
    const auto patched = client.patch(
        kube::pathOf("batch/v1", "jobs", job.meta.ns, api::batchJobName(job.meta, action.attempt, slice)),
        kube::Patch::Merge, {{"spec", {{"activeDeadlineSeconds", seconds}}}});
    if (auto done = kube::unlessGone(patched); !done) return done;
  }
  answers.limit = action;
  return {};
}

Result<> JobCalls::operator()(const core::SaveProfileHistory& action) {
  return storeProfileHistory(client, ownNamespace, core::profileKey(job), action.profileHistory);
}

Result<> JobCalls::operator()(const core::UngatePods& action) {
  for (const std::string& name : action.names) {
    const core::Pod& pod = pods.at(name);
    const Json release = {
        {"metadata", {{"annotations", {{api::kRankAnnotation, std::to_string(pod.view.rank)}}}}},
        {"spec", {{"schedulingGates", Json::array({{{"name", api::kGangGate}, {"$patch", "delete"}}})}}}};
    if (auto done = patchPod(client, job.meta.ns, name, pod.uid, release); !done) return done;
  }
  // Autopilot refuses a new spot pod that has this annotation, and sends any other to a node of its own, and
  // not to the one that was held. It cannot do that to an ungated pod. If it refuses the edit, the pod goes
  // without.
  const api::Placement& placement = job.status.live()->placement;
  if (!pools.contains(placement.pool) || pools.at(placement.pool).spec.computeClass.empty() ||
      jsonAt(api::templateFor(job.spec, placement.accelerator), {"metadata", "annotations"})
          .contains(api::kSafeToEvictAnnotation))
    return {};
  for (const std::string& name : action.names) {
    const Json protection = {{"metadata", {{"annotations", {{api::kSafeToEvictAnnotation, "false"}}}}}};
    if (auto done = patchPod(client, job.meta.ns, name, pods.at(name).uid, protection);
        !done && !isRefusal(done.error()))
      return done;
  }
  return {};
}

// A plain DELETE of a Job would orphan its pods.
Result<> JobCalls::operator()(const core::StopAttempt& action) {
  bool orphans = false;
  for (int slice = 0; slice < slicesOf(job.status, action.attempt); ++slice) {
    const std::string path =
        kube::pathOf("batch/v1", "jobs", job.meta.ns, api::batchJobName(job.meta, action.attempt, slice));
    const auto found = client.get(path);
    orphans = orphans || found.failedWith(404);
    const auto removed =
        found ? client.remove(path, textAt(*found, {"metadata", "uid"}), kube::Removal::DependentsFirst)
              : found;
    if (auto done = kube::unlessGone(removed); !done) return done;
  }
  // Someone else's plain DELETE leaves pods that no Job will stop.
  return orphans ? (*this)(core::StopPods{action.names}) : Result<>();
}

Result<> JobCalls::operator()(const core::Expire& /*action*/) {
  return kube::unlessGone(client.remove(
      kube::pathOf(api::kApiVersion, "trainingjobs", job.meta.ns, job.meta.name), job.meta.uid));
}

Result<> JobCalls::operator()(const core::SetFinalizer& action) {
  return setFinalizer(client, "trainingjobs", job.meta, api::kMembersFinalizer, action.present);
}

Result<> JobCalls::operator()(const core::StopPods& action) {
  for (const std::string& name : action.names) {
    const auto removed = client.remove(kube::pathOf("v1", "pods", job.meta.ns, name), pods.at(name).uid);
    if (auto done = kube::unlessGone(removed); !done) return done;
  }
  return {};
}

Result<> JobCalls::operator()(const core::RemoveFinalizers& action) {
  for (const std::string& name : action.names) {
    if (auto done = dropOutcomeFinalizer(client, job.meta.ns, name, pods.at(name).uid); !done) return done;
  }
  return {};
}

Result<> dropOutcomeFinalizer(kube::Client& client, const std::string& ns, const std::string& name,
                              const std::string& uid) {
  return patchPod(
      client, ns, name, uid,
      {{"metadata", {{"$deleteFromPrimitiveList/finalizers", Json::array({api::kOutcomeFinalizer})}}}});
}

}  // namespace trimtab::controllers
