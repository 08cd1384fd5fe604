#include "lifecycle/job_step.h"

#include <fmt/core.h>

#include "lifecycle/job_turn.h"
#include "lifecycle/outcome.h"

namespace trimtab::lifecycle {
namespace {

using api::AttemptEnd;
using api::Phase;

constexpr Duration kLeastGrace = 30s;
// The Job controller needs less than this to create a gang that nothing refuses.
constexpr Duration kLaunchPatience = 3s;

Phase phaseOf(const JobTurn& turn) {
  const api::JobStatus& status = turn.status;
  const api::Attempt* live = status.live();
  if (status.finished()) return status.phase;
  const api::Condition* placed = api::findCondition(status.conditions, api::condition::kPlaced);
  if (live == nullptr &&
      (turn.suspension() != nullptr || (placed != nullptr && placed->reason == kBudgetReached)))
    return Phase::Suspended;
  if (live == nullptr && !status.target) return Phase::Pending;
  if (live != nullptr && live->runningTime)
    return live->end == AttemptEnd::Moved ? Phase::Migrating : Phase::Running;

  const std::size_t ended = status.attempts.size() - (live != nullptr ? 1 : 0);
  return ended > 0 && status.attempts[ended - 1].end == AttemptEnd::Moved ? Phase::Migrating
                                                                          : Phase::Provisioning;
}

void showPlacement(api::JobStatus& status) {
  if (const api::Attempt* live = status.live()) {
    status.placement = live->placement;
  } else if (status.target) {
    status.placement = status.target->placement;
  } else if (!status.finished()) {
    status.placement.reset();
  }
}

void actOnPods(JobTurn& turn) {
  const api::JobStatus& status = turn.status;
  ReleasePods release;
  StopPods stop;
  ForgetPods forget;
  std::map<int, std::vector<std::string>> toStop;
  for (const PodView& pod : turn.seen.pods) {
    const auto attempt = std::ranges::find(status.attempts, pod.attempt, &api::Attempt::number);
    const bool known = attempt != status.attempts.end();
    if (known && !attempt->end) {
      if (pod.gated && attempt->gangComplete) release.names.push_back(pod.name);
      continue;
    }
    if (pod.remembered && (!known || attempt->endTime)) forget.names.push_back(pod.name);
    if (pod.ended || pod.exited || pod.deleteTime) continue;
    if (known && endedByItself(*attempt)) {
      stop.names.push_back(pod.name);
    } else {
      toStop[pod.attempt].push_back(pod.name);
    }
  }

  for (const auto& [attempt, names] : toStop) turn.act(StopAttempt{attempt, names});
  if (!stop.names.empty()) turn.act(stop);
  if (!forget.names.empty()) turn.act(forget);
  if (!release.names.empty()) turn.act(release);
}

// Less and less often, as a Job controller that is far behind gains nothing from more requests. The pod
// passed its dry run, so little but a quota that fills up meanwhile can refuse it.
bool launchIsDue(JobTurn& turn, const api::Attempt& attempt) {
  const auto& last = turn.seen.launch;
  if (!last || last->attempt != attempt.number) return true;
  const bool mayMeetQuota = attempt.placement.nodes > 1 || !turn.seen.quota.empty();
  return turn.reached(last->at + std::max(mayMeetQuota ? kLaunchPatience : turn.tuning.mostBackoff,
                                          last->at - attempt.startTime));
}

// Actions follow from the record and the pods alone, so they are repeated until their effect is seen.
void deriveActions(JobTurn& turn) {
  const api::JobStatus& status = turn.status;
  if (const api::Attempt* live = status.live(); live != nullptr && !live->end) {
    const LimitAttempt limit{live->number, attemptLimit(turn.job)};
    if (!live->gangComplete && launchIsDue(turn, *live))
      turn.act(Launch{live->number, turn.now >= live->startTime + kLaunchPatience});
    if (live->gangComplete && live->limited && turn.seen.limit != limit) turn.act(limit);
  }
  actOnPods(turn);
  if (status.target && !status.target->checked) turn.act(CheckPod{status.target->since, !turn.startsAtOnce});
  if (const auto ttl = turn.spec.ttlSeconds;
      ttl && status.finished() && !status.attempts.empty() &&
      turn.reached(status.attempts.back().endTime.value_or(turn.now) + std::chrono::seconds(*ttl))) {
    turn.act(Expire{});
  }
}

// The record without the figures that drift as the job runs.
api::JobStatus essentials(api::JobStatus status) {
  status.progress = {};
  status.utilization = {};
  status.cost = {.meter = {.rate = status.cost.meter.rate}};
  status.conditions = withoutMessages(status.conditions);
  for (api::Attempt& attempt : status.attempts) {
    attempt.cost = {};
    attempt.endStep = attempt.firstStep = std::nullopt;
    attempt.readingTime = attempt.advanceTime = std::nullopt;
  }
  for (api::Measurement& measurement : status.measurements)
    measurement = {measurement.accelerator, measurement.chips};
  return status;
}

void flagSharedCheckpoint(JobTurn& turn) {
  using api::condition::kCheckpointShared;
  const std::string& other = turn.seen.sharesCheckpointWith;
  if (other.empty() || turn.status.finished())
    return api::removeCondition(turn.status.conditions, kCheckpointShared);
  const std::string message = other +
                              " has the same spec.checkpoint.path, so each may overwrite or resume from the "
                              "other's work; delete one, and give it a path of its own";
  if (turn.setCondition(kCheckpointShared, true, "SamePath", message)) turn.warn(kCheckpointShared, message);
}

void live(JobTurn& turn) {
  inheritLessons(turn);
  absorbReading(turn);
  advanceProgress(turn);
  superviseAttempt(turn);
  if (!turn.status.finished()) {
    placeJob(turn);
    if (!leaveBeforeMaintenance(turn)) {
      moveWhenHeld(turn);
      considerMove(turn);
    }
  }
  settleAccounts(turn);
  watchDeadline(turn);
  flagSharedCheckpoint(turn);
}

}  // namespace

bool seeksNodes(const api::JobStatus& status) {
  return !status.finished() && (status.target || status.live() == nullptr);
}

bool isStarting(const api::JobStatus& status) {
  return status.live() != nullptr && !status.live()->runningTime;
}

std::string lessonsKey(const api::TrainingJob& job) {
  const api::Model& model = job.spec.model;
  const api::Work& work = job.spec.work;
  if (model.name.empty()) return "";
  return fmt::format("{}/{} {} {} {} {} {} {}", job.meta.space, model.name, api::nameOf(job.spec.framework),
                     model.parameters.value_or(0), model.precision ? api::nameOf(*model.precision) : "",
                     api::nameOf(model.method), work.tokensPerStep.value_or(0),
                     work.globalBatchSize.value_or(0));
}

Duration gracePeriod(const api::JobSpec& spec) {
  return std::max(kLeastGrace, spec.checkpoint ? spec.checkpoint->saveTime : 0s);
}

JobDecision step(const api::TrainingJob& job, const JobObservation& observation, const Tuning& tuning,
                 Time now) {
  JobTurn turn(job, observation, tuning, now);
  if (!job.errors.empty()) {
    const std::string message = job.errors.front().path + ": " + job.errors.front().message;
    if (turn.setCondition(api::condition::kAdmitted, false, "InvalidSpec", message))
      turn.warn("InvalidSpec", message);
  } else {
    if (!job.status.finished()) live(turn);
    splitSpend(turn, job.status);
    turn.status.phase = phaseOf(turn);
    showPlacement(turn.status);
    deriveActions(turn);
  }
  turn.decision.urgent = !turn.decision.tentative && essentials(turn.status) != essentials(job.status);
  turn.decision.record = std::move(turn.status);
  return std::move(turn.decision);
}

}  // namespace trimtab::lifecycle
