#include "controllers/executor.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "clients/kube/events.h"
#include "controllers/job_calls.h"
#include "controllers/receipts.h"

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
  const char* kind = batch.object.kKind;
  const std::string subject = fmt::format("{} {}{}{}", kind, meta.ns, meta.ns.empty() ? "" : "/", meta.name);
  core::BatchResult result{.uid = meta.uid};

  if (batch.store) {
    const auto stored = to_.client.store(
        kube::pathOf(api::kApiVersion, plural, meta.ns, meta.name) + "/status",
        {{"apiVersion", api::kApiVersion},
         {"kind", kind},
         {"metadata", {{"name", meta.name}, {"uid", meta.uid}, {"resourceVersion", meta.resourceVersion}}},
         {"status", api::toJson(batch.object.status)}});
    if (!stored) {
      // If an edit or a deletion came first, the watch will bring it.
      const bool overtaken = stored.failedWith(409) || stored.failedWith(404);
      log::write(overtaken ? log::Level::Debug : log::Level::Warning,
                 fmt::format("{}: cannot store its status: {}", subject, stored.error().message));
      if (!stored.failedWith(409)) to_.exporter.countError("kubernetes");
      return result;
    }
    result.storedVersion = *stored;
    onStored();
  }

  const Result<> done = performAll(calls, batch.actions);
  result.succeeded = done.has_value();
  if (!done) log::warning("{}: {}", subject, done.error().message);
  if (!done && !done.failedWith(409)) to_.exporter.countError("kubernetes");

  for (const core::Notice& notice : batch.notices) {
    log::info("{}: {}: {}", subject, notice.reason, notice.message);
    const auto recorded =
        kube::recordEvent(to_.client, {api::kApiVersion, kind, meta.ns, meta.name, meta.uid}, "trimtab",
                          notice.warning, notice.reason, notice.message);
    if (!recorded) log::warning("{}: cannot record the event: {}", subject, recorded.error().message);
  }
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
