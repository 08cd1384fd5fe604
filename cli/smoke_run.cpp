#include "cli/smoke_run.h"

#include <algorithm>
#include <iostream>
#include <random>

#include <fmt/core.h>

#include "api/training_job.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/threads.h"
#include "cli/smoke_probes.h"
#include "cli/terminal.h"

namespace trimtab::cli {
namespace {

using End = Stage::End;

constexpr Duration kPollInterval = 1s;
// An operator that leads writes a new job's status well within this time.
constexpr Duration kOperatorTimeout = 2min;
// Whoever sends SIGTERM usually follows it with SIGKILL after 30 seconds.
constexpr Duration kCleanUpTimeout = 20s;

class SmokeRun {
 public:
  SmokeRun(Session& session, const SmokePlan& plan, const std::function<bool()>& interrupted)
      : session_(session),
        client_(session.client()),
        plan_(plan),
        interrupted_(interrupted),
        deadline_(currentTime() + plan.timeout) {
    seen_.ns = plan.ns;
    seen_.jobName = "trimtab-doctor-" + stableHash(std::to_string(std::random_device()()));
  }

  Result<SmokeEvidence> run(const std::string& image) && {
    const auto nodes = nodesOf(client_, plan_.pool);
    if (!nodes) return fail("cannot list nodes; run doctor as a cluster admin", nodes.error());
    for (const NodeSeen& node : *nodes) oldNodes_.insert(node.uid);
    if (const auto created = create(image); !created) return fail(created.error());
    exercise();
    deleteJob();
    if (seen_.resume.done() && !seen_.jobRemains) awaitScaleDown();
    seen_.scaleUpSources = scaleUpSources(client_, plan_.setup.ns, poolMeta_, jobMeta_.created);
    noteWhatIsLeft();
    return std::move(seen_);
  }

 private:
  std::string jobPath() const {
    return kube::pathOf(api::kApiVersion, "trainingjobs", plan_.ns, seen_.jobName);
  }
  std::string deleteCommand() const {
    return fmt::format("kubectl delete tj {} -n {}", seen_.jobName, plan_.ns);
  }

  Result<> create(const std::string& image) {
    if (interrupted_()) return fail("interrupted, so nothing was created");
    say("creating the job. If this command is killed, remove it with: " + deleteCommand());
    auto created = client_.create(kube::pathOf(api::kApiVersion, "trainingjobs", plan_.ns),
                                  smokeJob(plan_, seen_.jobName, image));
    if (!created) {
      // The job may exist although the reply was lost.
      auto found = client_.get(jobPath());
      if (!found) return fail("cannot create the job", created.error());
      created = std::move(found);
    }
    jobMeta_ = api::parseTrainingJob(*created).meta;
    return {};
  }

  void exercise() {
    seen_.scaleUp = awaitRunning("scale-up", 0);
    if (!seen_.scaleUp.done()) return;
    if (plan_.watchesChips() || plan_.setup.readsLogs) seen_.metrics = awaitMetrics();
    if (seen_.metrics.end == End::CutShort) return;
    if (!interrupted_()) probeRunningJob(seen_, session_, plan_, jobMeta_);

    const int stopping = seen_.job.nextAttempt() - 1;
    seen_.stop = suspend(true, [&] {
      return await("stop", plan_.stopWait, [&] { return seen_.job.phase == api::Phase::Suspended; });
    });
    if (!seen_.stop.done()) return;
    const auto stopped = std::ranges::find(seen_.job.attempts, stopping, &api::Attempt::number);
    if (stopped != seen_.job.attempts.end()) seen_.stopped = *stopped;
    seen_.resume = suspend(false, [&] { return awaitRunning("resume", stopping); });
  }

  Stage suspend(bool suspended, const std::function<Stage()>& thenAwait) {
    const auto patched = client_.patch(jobPath(), kube::Patch::Merge, {{"spec", {{"suspend", suspended}}}});
    return patched ? thenAwait()
                   : Stage{End::Failed, {}, "cannot set spec.suspend: " + patched.error().message};
  }

  Stage awaitRunning(const char* step, int afterAttempt) {
    return await(
        step, plan_.startWait,
        [&] {
          const api::Attempt* live = seen_.job.live();
          return live != nullptr && live->number > afterAttempt && live->runningTime;
        },
        [&] { return whyJobCannotStart(); });
  }

  std::string whyJobCannotStart() const {
    const api::Condition* admitted = api::findCondition(seen_.job.conditions, api::condition::kAdmitted);
    if (admitted != nullptr && !admitted->holds) return admitted->message;
    const api::Condition* placed = api::findCondition(seen_.job.conditions, api::condition::kPlaced);
    if (placed != nullptr && placed->reason == "BudgetReached") return placed->message;
    // A stockout may pass, but these need an admin.
    const api::Condition* ready = api::findCondition(seen_.pool.conditions, "Ready");
    if (ready != nullptr && (ready->reason == "CloudUnreachable" || ready->reason == "AutoscalingOn") &&
        seen_.job.live() == nullptr)
      return ready->message;
    if (seen_.job.conditions.empty() && currentTime() > createdAt_ + kOperatorTimeout)
      return "the operator has not looked at the job; run trimtab doctor";
    return "";
  }

  Stage awaitMetrics() {
    const auto profiled = [&] { return api::findCondition(seen_.job.conditions, api::condition::kProfiled); };
    Stage stage = await(
        "metrics", plan_.metricsWait,
        [&] {
          return plan_.watchesChips() ? seen_.job.utilization.compute.has_value()
                                      : seen_.job.progress.step.has_value();
        },
        [&] {
          const bool refused =
              plan_.watchesChips() && profiled() != nullptr && profiled()->reason == "MetricsUnavailable";
          return refused ? profiled()->message : "";
        });
    if (stage.end == End::Failed && stage.took >= plan_.metricsWait)
      stage.why = plan_.watchesChips() ? "the operator found no utilisation for the job's pods in Prometheus"
                                       : "the operator read no step from the job's log";
    return stage;
  }

  void awaitScaleDown() {
    std::vector<NodeSeen> remaining;
    std::ranges::copy_if(seen_.nodes, std::back_inserter(remaining), &NodeSeen::isNew);
    if (remaining.empty() || !plan_.pool.traits.elastic) return;
    seen_.scaleDown = await("scale-down", plan_.removalWait, [&] {
      for (; !remaining.empty(); remaining.pop_back()) {
        const auto node = nodeNamed(client_, remaining.back().name);
        state_ = fmt::format("node {} is still there", remaining.back().name);
        if (!node.failedWith(404)) return false;
      }
      return true;
    });
  }

  // `hopeless` returns why there is no use in waiting any longer, or an empty string.
  Stage await(const char* step, Duration limit, const std::function<bool()>& done,
              const std::function<std::string()>& hopeless = {}) {
    const Time began = currentTime();
    for (std::string told;; sleepFor(kPollInterval, {})) {
      refresh();
      const Duration took = currentTime() - began;
      if (done()) return {End::Done, took};
      if (std::exchange(told, state_) != state_) say(fmt::format("{}: {}", step, state_));
      // Someone else's deletion of the job says nothing about the cluster.
      if (interrupted_() || jobVanished_) return {End::CutShort, took, state_};
      if (std::string why = hopeless ? hopeless() : ""; !why.empty())
        return {End::Failed, took, std::move(why)};
      if (took >= limit || (!jobDeleted_ && seen_.job.finished())) return {End::Failed, took, state_};
      if (currentTime() >= deadline_) return {End::CutShort, took, state_};
    }
  }

  // A failed read leaves the last view in place, so that a short outage of the API server ends nothing.
  void refresh() {
    if (const auto object =
            client_.get(kube::pathOf(api::kApiVersion, "acceleratorpools", "", plan_.pool.name))) {
      const api::AcceleratorPool pool = api::parseAcceleratorPool(*object);
      poolMeta_ = pool.meta;
      seen_.pool = pool.status;
      const api::Condition* ready = api::findCondition(pool.status.conditions, "Ready");
      if (ready != nullptr && !ready->holds) seen_.poolTroubles.insert(ready->message);
    }
    if (jobDeleted_) return;
    const auto object = client_.get(jobPath());
    if (!object) {
      jobVanished_ = object.failedWith(404);
      state_ = jobVanished_ ? "someone deleted the job" : object.error().message;
      return;
    }
    seen_.job = api::parseTrainingJob(*object).status;
    const std::string message = textAt(*object, {"status", "display", "message"});
    state_ =
        fmt::format("the job is {}{}{}", api::nameOf(seen_.job.phase), message.empty() ? "" : ": ", message);
    noteNodes();
  }

  void noteNodes() {
    const api::Attempt* live = seen_.job.live();
    if (live == nullptr || !live->runningTime) return;
    for (const std::string& name : live->nodeNames) {
      if (std::ranges::count(seen_.nodes, name, &NodeSeen::name) > 0) continue;
      auto node = nodeNamed(client_, name);
      if (!node) continue;
      node->isNew = !oldNodes_.contains(node->uid);
      seen_.nodes.push_back(std::move(*node));
    }
  }

  void deleteJob() {
    say("deleting the job");
    seen_.spent = seen_.job.cost.meter.at(currentTime());
    const Time giveUp = currentTime() + kCleanUpTimeout;
    const auto retry = [&] { return currentTime() < giveUp && sleepFor(kPollInterval, {}); };
    Result<> removed;
    do {
      removed = kube::unlessGone(client_.remove(jobPath(), jobMeta_.uid));
    } while (!removed && retry());
    jobDeleted_ = true;
    jobVanished_ = false;
    seen_.jobRemains = !removed;
    if (!removed) {
      seen_.left.push_back(fmt::format("The job could not be deleted ({}). Run: {}", removed.error().message,
                                       deleteCommand()));
      return;
    }
    while (!podsAreGone() && retry()) continue;
  }

  bool podsAreGone() {
    const auto pods = podsOf(client_, jobMeta_);
    return pods && pods->empty();
  }

  void noteWhatIsLeft() {
    if (!seen_.jobRemains && !podsAreGone())
      seen_.left.push_back("The job's pods may still be ending. Check with: kubectl get pods -n " + plan_.ns);
    if (!plan_.pool.traits.elastic) return;
    const std::string check = "Check with: kubectl get acceleratorpool " + plan_.pool.name;
    const auto nodes = nodesOf(client_, plan_.pool);
    std::vector<std::string> added;
    for (const NodeSeen& node : nodes.value_or(std::vector<NodeSeen>{})) {
      if (!oldNodes_.contains(node.uid)) added.push_back(node.name);
    }
    if (!added.empty()) {
      seen_.left.push_back(fmt::format(
          "The pool still has {} that it did not have before ({}). Idle nodes are billed until they are "
          "removed, which should take about {}. {}",
          counted(std::ssize(added), "node"), shorten(join(added, ", "), 200), formatDuration(plan_.idleTime),
          check));
    } else if (!nodes || !seen_.resume.done()) {
      seen_.left.push_back(
          "A node that was asked for may still arrive, and is billed until it is removed as idle. " + check);
    }
  }

  Session& session_;
  kube::Client& client_;
  const SmokePlan& plan_;
  const std::function<bool()>& interrupted_;
  Time deadline_;
  Time createdAt_ = currentTime();  // This is by our own clock, which may differ from the API server's.
  std::set<std::string> oldNodes_;  // These are UIDs, because a recreated node keeps its name.
  api::Meta jobMeta_;
  api::Meta poolMeta_;
  bool jobDeleted_ = false;
  bool jobVanished_ = false;
  std::string state_;  // What the test is waiting on, for the user.
  SmokeEvidence seen_;
};

}  // namespace

Result<SmokeEvidence> runSmokeTest(Session& session, const SmokePlan& plan, const std::string& image,
                                   const std::function<bool()>& interrupted) {
  return SmokeRun(session, plan, interrupted).run(image);
}

}  // namespace trimtab::cli
