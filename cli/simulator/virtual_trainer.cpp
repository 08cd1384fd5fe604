#include "cli/simulator/virtual_trainer.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "api/names.h"
#include "base/text.h"
#include "core/lifecycle/profile.h"

namespace trimtab::simulator {

VirtualTrainer::VirtualTrainer(const JobTruth& truth, const Scenario& scenario, JobRecord& record,
                               core::Reconciler& reconciler)
    : truth_(truth),
      scenario_(scenario),
      record_(record),
      reconciler_(reconciler),
      random_(std::stoull(stableHash(record.name), nullptr, 16)) {}

bool VirtualTrainer::runsOn(const std::string& node) const {
  return running() && std::ranges::count(pods_, node, &core::PodView::node) > 0;
}

void VirtualTrainer::submit() {
  using namespace core;
  for (const auto& [name, cluster] : reconciler_.cluster().clusters()) {
    if (name != api::kLocalCluster && !cluster.listers.hasNamespace(job().meta.ns))
      reconciler_.apply(Changed<Namespace>{{job().meta.ns}}, name);
    for (const auto& needs : job().spec.variants()) {
      for (const std::string& claim : needs->claims)
        reconciler_.apply(Changed<VolumeClaim>{{job().meta.ns + "/" + claim}}, name);
    }
  }
  if (const std::string& name = job().spec.priorityClassName;
      !name.empty() && reconciler_.cluster().listers().priorityClassOf(job()).key != name)
    reconciler_.apply(Changed<PriorityClass>{{name, truth_.priority}});
  reconciler_.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(job())});
}

void VirtualTrainer::publishPods(bool deleted) {
  for (const core::PodView& view : pods_) {
    reconciler_.apply(
        core::Changed<core::WatchedPod>{core::summarize({.ns = job().meta.ns,
                                                         .view = view,
                                                         .jobUid = job().meta.uid,
                                                         .jobLabel = api::jobLabelValue(job().meta.name),
                                                         .chips = chipsPerPod_}),
                                        deleted},
        cluster_);
  }
}

void VirtualTrainer::perform(const core::JobAction& action, const api::TrainingJob& job,
                             const VirtualPool* pool, core::Answers& answers, Time now) {
  using namespace core;
  const api::Attempt* live = job.status.live();
  if (const auto* check = std::get_if<CheckPod>(&action))
    answers.answerTo(*check) = PodCheck{check->reservedAt};
  if (const auto* limit = std::get_if<LimitAttempt>(&action)) answers.limit = *limit;
  if (const auto* remember = std::get_if<SaveProfileHistory>(&action))
    reconciler_.apply(Changed<StoredProfileHistory>{{profileKey(job), remember->profileHistory}});
  // The same batch may have launched the next attempt, whose pods must stay.
  if (std::holds_alternative<RemoveFinalizers>(action) && std::ranges::all_of(pods_, &PodView::ended))
    forgetPods();
  if (std::holds_alternative<Launch>(action)) createPods(*live);
  if (std::holds_alternative<UngatePods>(action)) start(*live, *pool, now);
  if (std::holds_alternative<StopAttempt>(action)) stop(job.status.attempts.back().message, now);
  publishPods();
}

void VirtualTrainer::forgetPods() {
  publishPods(true);
  pods_.clear();
}

// Twelve uniform draws sum to a near-normal one. The generator is spelt out, so that every platform gets the
// same.
double VirtualTrainer::noisy(double value) {
  double sum = -6;
  for (int draw = 0; draw < 12; ++draw) {
    random_ = random_ * 6364136223846793005ULL + 1442695040888963407ULL;
    sum += std::ldexp(static_cast<double>(random_ >> 11U), -53);
  }
  return value * std::max(0.0, 1 + scenario_.noise * sum);
}

double VirtualTrainer::trainedSeconds(Time time) const {
  return std::max(0.0, inSeconds(std::min(time, stoppedAt_.value_or(time)) - trainsFrom_));
}

core::MetricsSample VirtualTrainer::read(Time now, Duration window) {
  core::MetricsSample sample{.attempt = attempt_, .at = now};
  const Time seen = now - scenario_.metricLag;
  if (speed_ == nullptr || seen < trainsFrom_) return sample;
  const double busy = (trainedSeconds(seen) - trainedSeconds(seen - window)) / inSeconds(window);
  sample.step = static_cast<std::int64_t>(savedSteps_ + speed_->stepsPerSecond * trainedSeconds(seen));
  sample.stepsPerSecond = noisy(speed_->stepsPerSecond * busy);
  if (speed_->utilization) sample.compute = std::min(1.0, noisy(*speed_->utilization * busy));
  if (speed_->utilization == 0) sample.busy = 0;
  return sample;
}

void VirtualTrainer::createPods(const api::Attempt& attempt) {
  forgetPods();
  cluster_ = attempt.placement.cluster;
  chipsPerPod_ = attempt.placement.chipsPerPod();
  for (const std::string& node : attempt.nodeNames) {
    pods_.push_back({.name = fmt::format("{}-on-{}", record_.name, node),
                     .attempt = attempt.number,
                     .gated = true,
                     .hasFinalizer = true});
  }
}

void VirtualTrainer::start(const api::Attempt& attempt, const VirtualPool& pool, Time now) {
  for (std::size_t rank = 0; rank < pods_.size(); ++rank) {
    pods_[rank].gated = false;
    pods_[rank].started = true;
    pods_[rank].node = attempt.nodeNames[rank];
  }
  const auto speed = std::ranges::find_if(truth_.speeds, [&](const TrueSpeed& each) {
    return each.accelerator == attempt.placement.accelerator && each.chips == attempt.placement.chips;
  });
  pool_ = &pool;
  speed_ = speed == truth_.speeds.end() ? nullptr : &*speed;
  attempt_ = attempt.number;
  stoppedAt_.reset();
  transfer_ = planner::transferTo(job().spec, pool.facts(), scenario_.localRegion, scenario_.egress);
  const planner::Transfer restore = savedSteps_ > 0 ? transfer_ : planner::Transfer{};
  endAt_ = trainsFrom_ = now + truth_.startup + restore.time;
  if (speed_ != nullptr)
    endAt_ += fromSeconds((static_cast<double>(*truth_.manifest.spec.work.steps) - savedSteps_) /
                          speed_->stepsPerSecond);
  record_.runs.push_back({attempt.placement, attempt.nodeNames, attempt.reason, now - kStart});
  record_.runs.back().egress = restore.cost;
}

void VirtualTrainer::stop(const std::string& reason, Time now) {
  for (core::PodView& pod : pods_) {
    pod.deleteTime = now;
    pod.ended = pod.ended || !running();
  }
  if (!running() || stoppedAt_) return;
  const auto& checkpoint = truth_.manifest.spec.checkpoint;
  stoppedAt_ = now;
  record_.runs.back().stopReason = reason;
  endAt_ = now + (checkpoint ? checkpoint->saveTime : 0s);
  // A save that ends as its nodes are lost does not count, so it is left to be cut off.
  if (pool_->losesGangAround(endAt_, static_cast<int>(pods_.size()))) endAt_ += 1s;
}

void VirtualTrainer::advance(Time now) {
  if (!running()) return;
  const bool lost =
      std::ranges::any_of(pods_, [&](const core::PodView& pod) { return !pool_->holds(pod.node); });
  if (now >= endAt_ && !stoppedAt_) {
    end(speed_ != nullptr ? RunEnd::Finished : RunEnd::Failed, now);
  } else if (lost || now >= endAt_) {
    end(lost ? RunEnd::Preempted : RunEnd::Stopped, now);
  }
}

void VirtualTrainer::end(RunEnd how, Time now) {
  if (const auto& checkpoint = truth_.manifest.spec.checkpoint; checkpoint && speed_ != nullptr) {
    const double interval = inSeconds(checkpoint->interval);
    const double trained = trainedSeconds(now);
    savedSteps_ += speed_->stepsPerSecond *
                   (how == RunEnd::Preempted ? std::floor(trained / interval) * interval : trained);
    const double saves = std::floor(trained / interval) + (how != RunEnd::Preempted && trained > 0 ? 1 : 0);
    record_.runs.back().egress += transfer_.cost * saves;
  }
  for (core::PodView& pod : pods_) {
    pod.ended = true;
    pod.failed = how == RunEnd::Failed || how == RunEnd::Preempted;
    pod.exitCode = pod.failed ? 1 : 0;
    pod.exitTime = now;
    pod.outOfMemory = how == RunEnd::Failed;
    if (how == RunEnd::Preempted) pod.disruption = "TerminationByKubelet";
  }
  record_.runs.back().end = now - kStart;
  record_.runs.back().how = how;
  pool_ = nullptr;
  publishPods();
}

}  // namespace trimtab::simulator
