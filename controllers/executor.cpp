#include "controllers/executor.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "controllers/job_calls.h"
#include "controllers/receipts.h"
#include "controllers/status_calls.h"

namespace trimtab::controllers {
namespace {

// Tries every action, so that one which keeps failing holds up no other, and returns the first failure.
template <class Action>
Result<> performAll(const auto& perform, const std::vector<Action>& actions) {
  Result<> first;
  for (const Action& action : actions) {
    if (auto done = perform(action); !done && first) first = std::move(done);
  }
  return first;
}

}  // namespace

template <class Batch, class Perform>
core::BatchResult Executor::run(const Batch& batch, const char* plural, const Perform& perform,
                                const std::function<void()>& onStored) {
  const api::Meta& meta = batch.object.meta;
  const StatusCalls writer(to_, batch.object.kKind, plural, meta);
  core::BatchResult result{.uid = meta.uid};

  if (batch.store) {
    result.storedVersion = writer.store(api::toJson(batch.object.status));
    if (!result.storedVersion) return result;
    onStored();
  }

  const Result<> done = performAll(perform, batch.actions);
  result.succeeded = done.has_value();
  if (!done) log::warning("{}: {}", writer.subject(), done.error().message);
  if (!done && !done.failedWith(409)) to_.exporter.countError("kubernetes");

  for (const core::Notice& notice : batch.notices) writer.record(notice);
  return result;
}

Executed Executor::operator()(const core::JobBatch& batch) {
  core::Answers answers;
  const auto perform = [&](const core::JobAction& action) {
    const auto client = clusters_.find(clusterOf(action, batch.object.status))->second.client();
    return std::visit(
        JobCalls{*client, placeholders_.ns, dryRuns_, batch.object, batch.pools, batch.pods, answers},
        action);
  };
  Executed executed{run(batch, "trainingjobs", perform,
                        [&] { logReceipts(newReceipts(batch.object, batch.firstOpenAttempt)); })};
  executed.result.answers = std::move(answers);
  return executed;
}

Executed Executor::operator()(const core::PoolBatch& batch) {
  // A pool that names no member has only its status stored.
  const auto found = clusters_.find(batch.pool.spec.cluster);
  const ClusterAccess& cluster =
      (found != clusters_.end() ? found : clusters_.find(api::kLocalCluster))->second;
  const auto client = cluster.client();
  PoolCalls calls{*client,    cluster.cloud, placeholders_, batch.object.meta,
                  batch.pool, cordonSettle_, &to_.client};
  Executed executed{run(
      batch, "acceleratorpools", [&](const core::PoolAction& action) { return std::visit(calls, action); },
      [] {})};
  executed.result.answers.poolCheck = calls.check;
  executed.result.answers.refusedRequests = std::move(calls.refusedRequests);
  if (!calls.cloudView) return executed;
  if (!calls.cloudView->error.empty() || !calls.cloudView->refusal.empty()) to_.exporter.countError("cloud");
  executed.cloud = {batch.object.meta.uid, std::move(*calls.cloudView)};
  return executed;
}

Executed Executor::operator()(const core::CleanupBatch& batch) {
  const auto held = clusters_.at(batch.cluster).client();
  kube::Client& client = *held;
  const auto report = [](const Result<>& done) {
    if (!done) log::warning("cannot clean up after a deleted job or pool: {}", done.error().message);
  };
  for (const core::Pod& pod : batch.pods)
    report(dropOutcomeFinalizer(client, pod.ns, pod.view.name, pod.uid));
  for (const core::Pod& pod : batch.running) {
    log::info("stopping pod {}/{}, because its TrainingJob is gone", pod.ns, pod.view.name);
    report(kube::unlessGone(client.remove(kube::pathOf("v1", "pods", pod.ns, pod.view.name), pod.uid)));
  }
  for (const std::string& node : batch.nodes) {
    report(setHold(client, node, {.held = false}));
    report(setRetiring(client, node, false));
  }
  for (const core::Dependent& each : batch.dependents)
    report(kube::unlessGone(
        client.remove(kube::pathOf(each.apiVersion, each.plural, each.name.ns, each.name.name), each.uid)));
  return {{batch.cluster}};
}

}  // namespace trimtab::controllers
