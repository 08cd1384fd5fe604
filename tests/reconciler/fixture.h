// A Reconciler with a pool of two one-GPU nodes, on a fake clock.
#pragma once

#include <gmock/gmock.h>

#include "core/reconciler/reconciler.h"
#include "tests/support/decisions.h"
#include "tests/support/resources.h"

namespace trimtab::core {

class ReconcilerTest : public testing::Test {
 protected:
  explicit ReconcilerTest(ReconcilerOptions options = {}) : reconciler(std::move(options)) {}

  void SetUp() override {
    const api::AcceleratorPool pool =
        test::pool("p", "machineType: g2-standard-8, scaling: Fixed, nodeSelector: {pool: p}");
    reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
    for (const char* name : {"n1", "n2"})
      reconciler.apply(Changed<Node>{
          {{.name = name, .ready = true}, std::make_shared<Labels>(Labels{{"pool", "p"}}), 1, true}});
  }

  void submit(const std::string& name, const std::string& spec = "gpu: {chips: 2}", bool deleted = false) {
    api::TrainingJob job = test::job(spec);
    job.meta = {.name = name, .ns = ns, .uid = name, .created = now};
    reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(job), deleted});
  }

  // Shows the pod of a rank of the job's live attempt as running, or as ended with an exit code.
  void showPod(const std::string& job, int rank = 0, std::optional<int> exitCode = std::nullopt) {
    const api::Attempt& attempt = status(job).attempts.back();
    Pod pod{.ns = reconciler.cluster().jobs().find(job)->job().meta.ns,
            .view = {.name = job + "-" + std::to_string(rank),
                     .attempt = attempt.number,
                     .node = attempt.nodeNames.at(rank)},
            .jobUid = job,
            .jobLabel = job,
            .chips = 1};
    pod.view.rank = rank;
    pod.view.started = true;
    pod.view.ended = exitCode.has_value();
    pod.view.failed = exitCode > 0;
    pod.view.exitCode = exitCode;
    if (exitCode) pod.view.exitTime = now;
    reconciler.apply(Changed<WatchedPod>{summarize(pod)}, attempt.placement.cluster);
  }

  // Every call succeeds.
  void tick() {
    for (const Batch& batch : reconciler.tick(now))
      reconciler.complete(std::visit([&](const auto& each) { return carryOut(each); }, batch), now);
  }

  void settle() {
    now += 1s;
    while (reconciler.nextTick() <= now) tick();
  }

  BatchResult carryOut(const JobBatch& batch) {
    writes += batch.store ? 1 : 0;
    std::ranges::copy(batch.actions, std::back_inserter(actions));
    for (const Notice& notice : batch.notices) events[batch.object.meta.name].push_back(notice.message);
    BatchResult result{batch.object.meta.uid, batch.store ? std::optional("") : std::nullopt, true};
    for (const JobAction& action : batch.actions) {
      if (const auto* check = std::get_if<CheckPod>(&action))
        result.answers.answerTo(*check) = PodCheck{check->reservedAt, refusal};
    }
    if (const auto* launch = actionIn<Launch>(batch))
      result.answers.launch = LaunchAnswer{launch->attempt, now};
    return result;
  }
  static BatchResult carryOut(const PoolBatch& batch) {
    return {batch.object.meta.uid, batch.store ? std::optional("") : std::nullopt, true};
  }
  BatchResult carryOut(const CleanupBatch& batch) {
    for (const Pod& pod : batch.pods) cleaned.push_back(pod.view.name);
    for (const Pod& pod : batch.running) stopped.push_back(pod.view.name);
    for (const Dependent& each : batch.dependents) collected.push_back(each.name.name);
    return {batch.cluster};
  }

  const api::JobStatus& status(const std::string& job) const {
    return reconciler.cluster().jobs().find(job)->job().status;
  }

  // Returns "Reason: message", or an empty string.
  std::string condition(const std::string& job, const char* type) const {
    const api::Condition* found = api::findCondition(status(job).conditions, type);
    return found == nullptr ? "" : found->reason + ": " + found->message;
  }

  Reconciler reconciler;
  std::string ns = "team";  // The next job goes here.
  std::string refusal;      // Every dry run is refused with this, if it is set.
  int writes = 0;
  std::vector<JobAction> actions;
  std::map<std::string, std::vector<std::string>> events;
  Time now{1'800'000'000s};
  std::vector<std::string> cleaned;
  std::vector<std::string> stopped;
  std::vector<std::string> collected;
};

}  // namespace trimtab::core
