#include "core/reconciler/log_schedule.h"

#include <algorithm>

#include "api/kept_logs.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

// A gauge gets this many rounds of queries to show itself before the log is read.
constexpr int kRoundsForGauge = 2;
// A reading survives two missed reads.
constexpr int kPeriodsUntilStale = 3;
// A new leader keeps the logs of attempts that ended this recently, in case the last one had not yet.
constexpr Duration kKeepingWindow = 10min;

// Returns nothing unless the rank has a pod whose kubelet may answer.
std::optional<PodLog> readableLog(const ClusterCache& cache, const api::Meta& job,
                                  const api::Attempt& attempt, int rank) {
  const ClusterState& cluster = cache.in(attempt.placement.cluster);
  if (!cluster.link.usable()) return std::nullopt;
  for (const PodInfo* pod : cluster.pods.ofJob(job)) {
    const PodView& view = pod->own->view;
    if (pod->own->jobUid != job.uid || view.attempt != attempt.number || view.rank != rank) continue;
    const Node* node = cluster.node(view.node);
    if ((view.started || view.exitCode) && node != nullptr && node->up)
      return PodLog{{job.ns, view.name}, view.container, rank, view.terminationMessage, cluster.name};
  }
  return std::nullopt;
}

}  // namespace

void LogSchedule::jobDecided(JobEntry& entry, Time now) {
  if (!options_.readsLogs) return;
  const std::string& uid = entry.job().meta.uid;
  JobLogs& logs = leaveLines(uid);
  planWatch(logs, entry.job(), now);
  planKeeping(logs, entry, now);
  joinLines(uid);
}

void LogSchedule::planWatch(JobLogs& logs, const api::TrainingJob& job, Time now) {
  const api::Attempt* attempt = healthyAttempt(job.status);
  const auto signal = job.status.progress.signal;
  if (attempt == nullptr || signal == api::StepSignal::Gauge || !job.errors.empty())
    return logs.watch.reset();
  const std::string& pattern = job.spec.progress.logPattern;
  const auto steps = job.spec.work.steps;
  if (logs.watch && logs.watch->attempt == attempt->number && logs.watch->pattern == pattern &&
      logs.watch->steps == steps)
    return;
  // A total that the log gave may be that of other work, so neither it nor its step may rule out another bar.
  const bool learned = !steps && job.status.progress.totalSteps;
  const auto seenAt = attempt->endStep ? attempt->endStep : attempt->startStep;
  logs.watch = Watch{.attempt = attempt->number,
                     .pattern = pattern,
                     .steps = steps,
                     .seenAt = learned ? std::nullopt : seenAt,
                     .ticket = ++tickets_,
                     .dueAt = signal ? now
                                     : std::max(now, *attempt->runningTime +
                                                         kRoundsForGauge * options_.tuning.profileInterval)};
}

// A kubelet soon removes the log of a pod that is deleted. So it is read when the attempt is told to stop,
// and again when it has. A member's log is also read while it runs, since its owner may have no way into that
// cluster.
void LogSchedule::planKeeping(JobLogs& logs, JobEntry& entry, Time now) const {
  const api::TrainingJob& job = entry.job();
  for (const api::Attempt& attempt : job.status.attempts) {
    const std::pair stage(attempt.number, attempt.endTime.has_value());
    const bool ends =
        attempt.end && stage > entry.logsKept && now <= attempt.endTime.value_or(now) + kKeepingWindow;
    const bool relays = attempt.placement.inMember() && attempt.runningTime && !attempt.end &&
                        (entry.logRelayedAt < attempt.runningTime || now >= entry.logRelayedAt + period());
    if (!ends && !relays) continue;
    // An attempt in a member that is out of reach is read when that is back.
    if (!cluster_.in(attempt.placement.cluster).link.usable()) continue;
    if (ends) entry.logsKept = stage;
    entry.logRelayedAt = now;
    KeepLogs request{job.meta, attempt.number};
    for (const int rank : std::set{0, attempt.failure ? attempt.failure->rank : 0}) {
      if (auto log = readableLog(cluster_, job.meta, attempt, rank)) request.logs.push_back(std::move(*log));
    }
    if (request.logs.empty()) continue;
    if (logs.toKeep.empty()) logs.keepSince = now;
    logs.toKeep[attempt.number] = std::move(request);
    if (std::ssize(logs.toKeep) > api::kAttemptsWithLogs) logs.toKeep.erase(logs.toKeep.begin());
  }
}

LogSchedule::JobLogs& LogSchedule::leaveLines(const std::string& uid) {
  JobLogs& logs = jobs_[uid];
  if (logs.watch) watching_.erase({logs.watch->dueAt, uid});
  keeping_.erase({logs.keepSince, uid});
  return logs;
}

void LogSchedule::joinLines(const std::string& uid) {
  const JobLogs& logs = jobs_.at(uid);
  if (logs.inFlight) return;
  if (logs.watch) watching_.emplace(logs.watch->dueAt, uid);
  if (!logs.toKeep.empty()) keeping_.emplace(logs.keepSince, uid);
  if (!logs.watch && logs.toKeep.empty()) jobs_.erase(uid);
}

Time LogSchedule::nextDue() const {
  const auto first = [](const Line& line) { return line.empty() ? kNever : line.begin()->first; };
  return std::ssize(inFlight_) >= kMaxInFlight
             ? kNever
             : std::max(nextSlot_, std::min(first(watching_), first(keeping_)));
}

std::optional<LogRequest> LogSchedule::takeDue(Time now) {
  while (nextDue() <= now) {
    const bool watchIsDue = !watching_.empty() && watching_.begin()->first <= now;
    keptLast_ = !watchIsDue || (!keeping_.empty() && !keptLast_);
    const std::string uid = (keptLast_ ? keeping_ : watching_).begin()->second;
    JobLogs& logs = leaveLines(uid);
    auto request = requestFor(uid, keptLast_, now);
    logs.inFlight = request.has_value();
    joinLines(uid);
    if (!request) continue;
    if (clusterOf(*request) == api::kLocalCluster) inFlight_.insert(uid);
    // A log that is kept may have to be read a second time.
    const auto* keep = std::get_if<KeepLogs>(&*request);
    nextSlot_ = now + kSlot * (keep != nullptr ? 2 * std::ssize(keep->logs) : 1);
    return request;
  }
  return std::nullopt;
}

std::optional<LogRequest> LogSchedule::requestFor(const std::string& uid, bool keeping, Time now) {
  JobLogs& logs = jobs_.at(uid);
  const JobEntry* entry = cluster_.jobs().find(uid);
  if (entry == nullptr) {
    logs = {};
    return std::nullopt;
  }
  if (keeping) return std::move(logs.toKeep.extract(logs.toKeep.begin()).mapped());

  Watch& watch = *logs.watch;
  watch.dueAt = now + options_.tuning.profileInterval;
  const api::Attempt* live = entry->job().status.live();
  if (watch.tails.empty()) {
    const LogTail unread{progress::StepTracker(
        {watch.pattern, watch.steps, watch.seenAt, options_.tuning.assumptions.profile})};
    watch.tails.assign(live != nullptr && live->placement.nodes > 1 ? 2 : 1, unread);
  }
  const int rank = watch.current > 0 && live != nullptr ? live->placement.nodes - 1 : 0;
  if (auto log = live != nullptr ? readableLog(cluster_, entry->job().meta, *live, rank) : std::nullopt)
    return ReadProgress{uid, std::move(*log), watch.tails[watch.current], watch.ticket};
  watch.error = "its node is not Ready";
  return std::nullopt;
}

void LogSchedule::complete(LogAnswer answer, Time now) {
  inFlight_.erase(answer.jobUid);
  JobLogs& logs = leaveLines(answer.jobUid);
  logs.inFlight = false;
  if (logs.watch && logs.watch->ticket == answer.ticket) {
    Watch& watch = *logs.watch;
    watch.error = std::move(answer.error);
    if (answer.tail) watch.tails[watch.current] = std::move(*answer.tail);
    if (!watch.tails[watch.current].reading.step) watch.current = (watch.current + 1) % watch.tails.size();
    if (JobEntry* entry = cluster_.jobs().find(answer.jobUid)) cluster_.jobs().queue().add(*entry, now);
  }
  joinLines(answer.jobUid);
}

Duration LogSchedule::period() const {
  return std::max(options_.tuning.profileInterval, kSlot * std::ssize(jobs_));
}

void LogSchedule::describe(const api::TrainingJob& job, JobObservation& seen, Time now) const {
  const api::Attempt* attempt = job.status.live();
  const auto signal = job.status.progress.signal;
  if (!options_.readsLogs) seen.logError = "the operator does not read logs";
  if (!options_.readsLogs || attempt == nullptr || signal == api::StepSignal::Gauge) return;
  const MetricsSample* usage =
      seen.sample && seen.sample->attempt == attempt->number ? &*seen.sample : nullptr;
  if (usage != nullptr && usage->step) return;

  const auto known = jobs_.find(job.meta.uid);
  const Watch* watch = known != jobs_.end() && known->second.watch ? &*known->second.watch : nullptr;
  if (watch == nullptr || watch->attempt != attempt->number || !watch->error) {
    // A new leader keeps what the last one had measured until it has read the log itself.
    seen.sampleAwaited =
        seen.sampleAwaited || (signal && attempt->firstStep && !attempt->end && job.errors.empty());
    return;
  }
  seen.logError = *watch->error;
  const LogTail& tail = watch->tails[watch->current];
  if (!tail.reading.step || now >= *tail.readAt + kPeriodsUntilStale * period()) return;

  MetricsSample sample = usage != nullptr ? *usage : MetricsSample{attempt->number, *tail.readAt};
  sample.usageLag = std::max<Duration>(0s, *tail.readAt - (sample.at - sample.usageLag));
  sample.at = *tail.readAt;
  sample.lag = {};
  sample.step = tail.reading.step;
  sample.stepsPerSecond = tail.reading.stepsPerSecond;
  sample.totalSteps = tail.reading.total;
  sample.log = LogTiming{period(), tail.reading.cadence, tail.grewAt};
  seen.sample = sample;
  seen.metricsError.clear();
}

}  // namespace trimtab::core
