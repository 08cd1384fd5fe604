#include "controllers/executor.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "controllers/job_calls.h"
#include "controllers/receipts.h"
#include "controllers/status_calls.h"

namespace trimtab::controllers {
namespace {

// Tries every action, so that one which keeps failing holds up no other, and returns the first failure.
template <class Calls, class Action>
Result<> performAll(Calls& calls, const std::vector<Action>& actions) {
  Result<> first;
  for (const Action& action : actions) {
    if (auto done = std::visit(calls, action); !done && first) first = std::move(done);
  }
  return first;
}

}  // namespace

template <class Batch, class Calls>
core::BatchResult Executor::run(const Batch& batch, const char* plural, Calls& calls,
                                const std::function<void()>& onStored) {
  const api::Meta& meta = batch.object.meta;
  const StatusCalls writer(to_, batch.object.kKind, plural, meta);
  core::BatchResult result{.uid = meta.uid};

  if (batch.store) {
    result.storedVersion = writer.store(api::toJson(batch.object.status));
    if (!result.storedVersion) return result;
    onStored();
  }

  const Result<> done = performAll(calls, batch.actions);
  result.succeeded = done.has_value();
  if (!done) log::warning("{}: {}", writer.subject(), done.error().message);
  if (!done && !done.failedWith(409)) to_.exporter.countError("kubernetes");

  for (const core::Notice& notice : batch.notices) writer.record(notice);
  return result;
}

Executed Executor::operator()(const core::JobBatch& batch) {
  JobCalls calls{to_.client, placeholders_.ns, dryRuns_, batch.object, batch.pools, batch.pods};
  Executed executed{run(batch, "trainingjobs", calls,
                        [&] { logReceipts(newReceipts(batch.object, batch.firstOpenAttempt)); })};
  executed.result.answers = std::move(calls.answers);
  return executed;
}

Executed Executor::operator()(const core::PoolBatch& batch) {
  PoolCalls calls{to_.client, to_.cloud, placeholders_, batch.object.meta, batch.pool, cordonSettle_};
  Executed executed{run(batch, "acceleratorpools", calls, [] {})};
  executed.result.answers.poolCheck = calls.check;
  executed.result.answers.refusedRequests = std::move(calls.refusedRequests);
  if (!calls.cloudView) return executed;
  if (!calls.cloudView->error.empty() || !calls.cloudView->refusal.empty()) to_.exporter.countError("cloud");
  executed.cloud = {batch.object.meta.uid, std::move(*calls.cloudView)};
  return executed;
}

Executed Executor::operator()(const core::CleanupBatch& batch) {
  const auto report = [](const Result<>& done) {
    if (!done) log::warning("cannot clean up after a deleted job or pool: {}", done.error().message);
  };
  for (const core::Pod& pod : batch.pods)
    report(dropOutcomeFinalizer(to_.client, pod.ns, pod.view.name, pod.uid));
  for (const core::Pod& pod : batch.running) {
    log::info("stopping pod {}/{}, because its TrainingJob is gone", pod.ns, pod.view.name);
    report(kube::unlessGone(to_.client.remove(kube::pathOf("v1", "pods", pod.ns, pod.view.name), pod.uid)));
  }
  for (const std::string& node : batch.nodes) {
    report(setHold(to_.client, node, {.held = false}));
    report(setRetiring(to_.client, node, false));
  }
  return {};
}

}  // namespace trimtab::controllers
