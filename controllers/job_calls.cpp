#include "controllers/job_calls.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/names.h"
#include "base/clock.h"
#include "base/text.h"
#include "controllers/lessons.h"
#include "controllers/workload.h"

namespace trimtab::controllers {
namespace {

// The UID keeps the change off another pod of the same name.
Result<> patchPod(kube::Client& client, const std::string& space, const std::string& name,
                  const std::string& uid, Json change) {
  change["metadata"]["uid"] = uid;
  return kube::unlessGone(
      client.patch(kube::pathOf("v1", "pods", space, name), kube::Patch::Strategic, change));
}

Result<> createOnce(kube::Client& client, const std::string& path, const Json& object) {
  const auto created = client.add(path, object);
  return created.failedWith(409) ? Result<>() : created;
}

// Says something about the object, and not about the connection or the server's health.
bool isRefusal(const Error& error) {
  return error.httpStatus == 400 || error.httpStatus == 403 || error.httpStatus == 422;
}

// From "exceeded quota: NAME, requested: ...".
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
  const std::string path = kube::pathOf("v1", "pods", job.space);
  const auto tried = dryRun(client, path, samplePodOf(batchJob));
  if (tried) return {};
  int count = 0;
  const auto listed = client.list(kube::withParameter(path, "labelSelector",
                                                      fmt::format("{}={},{}={}", api::kJobUidLabel, job.uid,
                                                                  api::kAttemptLabel, attempt.number)),
                                  [&](const Json& /*pod*/) { ++count; });
  return listed && count < attempt.placement.nodes ? outcomeOf(tried) : outcomeOf(listed);
}

int slicesOf(const api::JobStatus& status, int attempt) {
  const auto found = std::ranges::find(status.attempts, attempt, &api::Attempt::number);
  return found == status.attempts.end() ? 1 : found->placement.slices();
}

}  // namespace

Result<> JobCalls::operator()(const lifecycle::CheckPod& action) {
  const api::Placement& placement = job.status.target->placement;
  const std::string key = PassedPods::keyOf(job, placement);
  if (const auto injected = passedPods.find(key, currentTime()); injected && !action.thorough) {
    answers.podCheck = {.targetSince = action.targetSince, .injected = *injected};
    return {};
  }
  const auto batchJob = batchJobFor(job, pools.at(placement.pool),
                                    {.number = job.status.nextAttempt(), .placement = placement});
  if (!batchJob) {
    answers.podCheck = {action.targetSince, batchJob.error().message};
    return {};
  }
  // Pod Security accepts a Job whose pods it will refuse, so both are tried.
  const auto pod = dryRun(client, kube::pathOf("v1", "pods", job.meta.space), samplePodOf(*batchJob));
  const auto tried = pod && action.thorough
                         ? dryRun(client, kube::pathOf("batch/v1", "jobs", job.meta.space), *batchJob)
                         : pod;
  if (!tried && !isRefusal(tried.error())) return fail(tried.error());
  answers.podCheck = {action.targetSince};
  if (tried) {
    const auto asked = api::requestsOf(jsonAt(*batchJob, {"spec", "template", "spec"}));
    answers.podCheck->injected = api::requestsOf(jsonAt(*pod, {"spec"})).atLeast(asked) - asked;
    passedPods.add(key, answers.podCheck->injected, currentTime());
  } else {
    answers.podCheck->refusal = tried.error().message;
    answers.podCheck->quota = quotaNamedIn(answers.podCheck->refusal);
  }
  return {};
}

Result<> JobCalls::operator()(const lifecycle::Launch& action) {
  const api::Attempt& attempt = *job.status.live();
  Result<> done;
  if (attempt.placement.nodes > 1)
    done = createOnce(client, kube::pathOf("v1", "services", job.meta.space), serviceFor(job));
  const auto names = attempt.placement.pools();
  for (int slice = 0; done && slice < std::ssize(names); ++slice) {
    const auto batchJob = batchJobFor(job, pools.at(names[static_cast<std::size_t>(slice)]), attempt, slice);
    if (!batchJob) return fail(batchJob.error());
    done = createOnce(client, kube::pathOf("batch/v1", "jobs", job.meta.space) + "?fieldValidation=Strict",
                      *batchJob);
    if (done && action.overdue) done = tryMissingPod(client, job.meta, attempt, *batchJob);
  }
  if (!done && (!action.overdue || !isRefusal(done.error()))) return done;
  answers.launch = {attempt.number, currentTime(), done ? "" : done.error().message};
  return {};
}

Result<> JobCalls::operator()(const lifecycle::LimitAttempt& action) {
  const Json seconds =
      action.limit ? Json(std::chrono::ceil<std::chrono::seconds>(*action.limit).count()) : Json();
  for (int slice = 0; slice < slicesOf(job.status, action.attempt); ++slice) {
    const auto patched = client.patch(
        kube::pathOf("batch/v1", "jobs", job.meta.space, api::batchJobName(job.meta, action.attempt, slice)),
        kube::Patch::Merge, {{"spec", {{"activeDeadlineSeconds", seconds}}}});
    if (auto done = kube::unlessGone(patched); !done) return done;
  }
  answers.limit = action;
  return {};
}

Result<> JobCalls::operator()(const lifecycle::Remember& action) {
  return storeLessons(client, ownNamespace, lifecycle::lessonsKey(job), action.lessons);
}

Result<> JobCalls::operator()(const lifecycle::ReleasePods& action) {
  for (const std::string& name : action.names) {
    const lifecycle::Pod& pod = pods.at(name);
    const Json release = {
        {"metadata", {{"annotations", {{api::kRankAnnotation, std::to_string(pod.view.rank)}}}}},
        {"spec", {{"schedulingGates", Json::array({{{"name", api::kGangGate}, {"$patch", "delete"}}})}}}};
    if (auto done = patchPod(client, job.meta.space, name, pod.uid, release); !done) return done;
  }
  return {};
}

// A plain DELETE of a Job would orphan its pods.
Result<> JobCalls::operator()(const lifecycle::StopAttempt& action) {
  bool orphans = false;
  for (int slice = 0; slice < slicesOf(job.status, action.attempt); ++slice) {
    const std::string path =
        kube::pathOf("batch/v1", "jobs", job.meta.space, api::batchJobName(job.meta, action.attempt, slice));
    const auto found = client.get(path);
    orphans = orphans || found.failedWith(404);
    const auto removed =
        found ? client.remove(path, textAt(*found, {"metadata", "uid"}), kube::Removal::DependentsFirst)
              : found;
    if (auto done = kube::unlessGone(removed); !done) return done;
  }
  // Someone else's plain DELETE leaves pods that no Job will stop.
  return orphans ? (*this)(lifecycle::StopPods{action.names}) : Result<>();
}

Result<> JobCalls::operator()(const lifecycle::Expire& /*action*/) {
  return kube::unlessGone(client.remove(
      kube::pathOf(api::kApiVersion, "trainingjobs", job.meta.space, job.meta.name), job.meta.uid));
}

Result<> JobCalls::operator()(const lifecycle::StopPods& action) {
  for (const std::string& name : action.names) {
    const auto removed = client.remove(kube::pathOf("v1", "pods", job.meta.space, name), pods.at(name).uid);
    if (auto done = kube::unlessGone(removed); !done) return done;
  }
  return {};
}

Result<> JobCalls::operator()(const lifecycle::ForgetPods& action) {
  for (const std::string& name : action.names) {
    if (auto done = dropOutcomeFinalizer(client, job.meta.space, name, pods.at(name).uid); !done) return done;
  }
  return {};
}

Result<> dropOutcomeFinalizer(kube::Client& client, const std::string& space, const std::string& name,
                              const std::string& uid) {
  return patchPod(
      client, space, name, uid,
      {{"metadata", {{"$deleteFromPrimitiveList/finalizers", Json::array({api::kOutcomeFinalizer})}}}});
}

}  // namespace trimtab::controllers
