#include "controllers/job_calls.h"

#include <nlohmann/json.hpp>

#include "controllers/lessons.h"
#include "controllers/names.h"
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
  const auto created = client.create(path, object);
  return created.failedWith(409) ? Result<>() : outcomeOf(created);
}

// Says something about the object, and not about the connection or the server's health.
bool isRefusal(const Error& error) {
  return error.httpStatus == 400 || error.httpStatus == 403 || error.httpStatus == 422;
}

}  // namespace

Result<> JobCalls::operator()(const lifecycle::CheckPod& action) {
  const api::Placement& placement = job.status.target->placement;
  const int number = job.status.attempts.empty() ? 1 : job.status.attempts.back().number + 1;
  const auto batchJob =
      batchJobFor(job, pools.at(placement.pool), {.number = number, .placement = placement});
  if (!batchJob) {
    podCheck = {action.targetSince, batchJob.error().message};
    return {};
  }
  // Pod Security accepts a Job whose pods it will refuse, so both are tried.
  constexpr const char* kDryRun = "?dryRun=All&fieldValidation=Strict";
  auto tried =
      createOnce(client, kube::pathOf("v1", "pods", job.meta.space) + kDryRun, samplePodOf(*batchJob));
  if (tried)
    tried = createOnce(client, kube::pathOf("batch/v1", "jobs", job.meta.space) + kDryRun, *batchJob);
  if (!tried && !isRefusal(tried.error())) return tried;
  podCheck = {action.targetSince, tried ? "" : tried.error().message};
  return {};
}

Result<> JobCalls::operator()(const lifecycle::Launch& /*action*/) {
  const api::Attempt& attempt = *job.status.live();
  if (attempt.placement.nodes > 1) {
    if (auto created = createOnce(client, kube::pathOf("v1", "services", job.meta.space), serviceFor(job));
        !created)
      return created;
  }
  const auto batchJob = batchJobFor(job, pools.at(attempt.placement.pool), attempt);
  if (!batchJob) return fail(batchJob.error());
  return createOnce(client, kube::pathOf("batch/v1", "jobs", job.meta.space), *batchJob);
}

Result<> JobCalls::operator()(const lifecycle::LimitAttempt& action) {
  const Json seconds =
      action.limit ? Json(std::chrono::ceil<std::chrono::seconds>(*action.limit).count()) : Json();
  auto done = kube::unlessGone(
      client.patch(kube::pathOf("batch/v1", "jobs", job.meta.space, batchJobName(job.meta, action.attempt)),
                   kube::Patch::Merge, {{"spec", {{"activeDeadlineSeconds", seconds}}}}));
  if (done) limit = action;
  return done;
}

Result<> JobCalls::operator()(const lifecycle::Remember& action) {
  return storeLessons(client, ownNamespace, lifecycle::lessonsKey(job), action.lessons);
}

Result<> JobCalls::operator()(const lifecycle::ReleasePods& action) {
  const Json ungate = {
      {"spec", {{"schedulingGates", Json::array({{{"name", kGangGate}, {"$patch", "delete"}}})}}}};
  for (const std::string& name : action.names) {
    if (auto done = patchPod(client, job.meta.space, name, podUids.at(name), ungate); !done) return done;
  }
  return {};
}

// A plain DELETE of a Job would orphan its pods.
Result<> JobCalls::operator()(const lifecycle::StopAttempt& action) {
  const std::string path =
      kube::pathOf("batch/v1", "jobs", job.meta.space, batchJobName(job.meta, action.attempt));
  const auto found = client.get(path);
  // Someone else's plain DELETE leaves pods that no Job will stop.
  if (found.failedWith(404)) return (*this)(lifecycle::StopPods{action.names});
  if (!found) return fail(found.error());
  return kube::unlessGone(
      client.remove(path, textAt(*found, {"metadata", "uid"}), kube::Removal::DependentsFirst));
}

Result<> JobCalls::operator()(const lifecycle::StopPods& action) {
  for (const std::string& name : action.names) {
    const auto removed = client.remove(kube::pathOf("v1", "pods", job.meta.space, name), podUids.at(name));
    if (auto done = kube::unlessGone(removed); !done) return done;
  }
  return {};
}

Result<> JobCalls::operator()(const lifecycle::ForgetPods& action) {
  for (const std::string& name : action.names) {
    if (auto done = dropOutcomeFinalizer(client, job.meta.space, name, podUids.at(name)); !done) return done;
  }
  return {};
}

Result<> dropOutcomeFinalizer(kube::Client& client, const std::string& space, const std::string& name,
                              const std::string& uid) {
  return patchPod(
      client, space, name, uid,
      {{"metadata", {{"$deleteFromPrimitiveList/finalizers", Json::array({kOutcomeFinalizer})}}}});
}

}  // namespace trimtab::controllers
