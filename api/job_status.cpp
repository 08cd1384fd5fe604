#include "api/job_status.h"

#include "api/codec.h"
#include "base/text.h"

namespace trimtab::api {
namespace {

std::string progressText(const JobStatus& status) {
  const Progress& progress = status.progress;
  if (status.phase == Phase::Succeeded) return "100%";
  if (progress.step && progress.totalSteps)
    return fmt::format("{}%", static_cast<int>(std::min(progress.done, 0.99) * 100));
  if (progress.step) return fmt::format("step {}", *progress.step);
  // Without a step, `done` is only the time that has passed, against the owner's guess.
  if (std::ranges::any_of(status.attempts, [](const Attempt& each) { return each.runningTime.has_value(); }))
    return "unknown";
  return progress.source == SpeedSource::Unknown ? "" : "0%";
}

std::string messageText(const JobStatus& status) {
  using namespace condition;
  for (const auto& [type, notable] : {std::pair{kFailed, true},
                                      {kBlocked, true},
                                      {kAdmitted, false},
                                      {kPlaced, false},
                                      {kStalled, true},
                                      {kUpToDate, false},
                                      {kCheckpointShared, true},
                                      {kResumeFailed, true},
                                      {kDeadlineAtRisk, true},
                                      {kClusterUnavailable, true}}) {
    const Condition* found = findCondition(status.conditions, type);
    if (found != nullptr && found->holds == notable) return found->message;
  }
  return "";
}

// The first release kept these three facts only as conditions.
void migrateConditions(JobStatus& status) {
  status.resumeFailed = conditionHolds(status.conditions, condition::kResumeFailed);
  status.deadlineAtRisk = conditionHolds(status.conditions, condition::kDeadlineAtRisk);
  if (Attempt* live = status.live()) live->profiled = conditionHolds(status.conditions, condition::kProfiled);
}

}  // namespace

static void fields(auto& io, Placement& placement) {
  std::vector<std::string> pools = placement.pools();
  io("pools", pools);
  if (!pools.empty()) {
    placement.pool = pools.front();
    placement.otherSlices.assign(pools.begin() + 1, pools.end());
  }
  io("accelerator", placement.accelerator);
  io("chips", placement.chips);
  io("nodes", placement.nodes);
  io("capacity", placement.capacity);
  io("hourlyUSD", placement.hourly);
  unlessZero(io, "sidecarChips", placement.sidecarChips);
  io("cluster", placement.cluster);
}

static void fields(auto& io, WorkloadRef& workload) {
  io("name", workload.name);
  io("queue", workload.queue);
  io("clusterQueue", workload.clusterQueue);
  io("flavor", workload.flavor);
  unlessZero(io, "pending", workload.pending);
  unlessZero(io, "admitted", workload.admitted);
  unlessZero(io, "topologyAware", workload.topologyAware);
  io("partTime", workload.partTime);
}

static void fields(auto& io, Reservation& reservation) {
  io("placement", reservation.placement);
  io("reason", reservation.reason);
  io("since", reservation.since);
  io("checked", reservation.checked);
  io("nodeNames", reservation.nodeNames);
  io("purpose", reservation.purpose);
  unlessZero(io, "awaitsRoom", reservation.awaitsRoom);
  io("victims", reservation.victims);
  io("nominatedNodes", reservation.nominatedNodes);
  unlessZero(io, "hasDisplaced", reservation.hasDisplaced);
  io("queuedSince", reservation.queuedSince);
  io("workload", reservation.workload);
  io("provisioningRequest", reservation.provisioningRequest);
  io("lengthSeconds", reservation.lengthSeconds);
  io("deliveryTime", reservation.deliveryTime);
}

static void fields(auto& io, Failure& failure) {
  io("rank", failure.rank);
  io("pod", failure.pod);
  io("exitCode", failure.exitCode);
  io("reason", failure.reason);
  io("lastWords", failure.terminationMessage);
}

static void fields(auto& io, Requests& requests) {
  io("cpus", requests.cpus);
  io("memoryBytes", requests.memoryBytes);
}

static void fields(auto& io, Attempt& attempt) {
  io("number", attempt.number);
  io("placement", attempt.placement);
  io("nodeNames", attempt.nodeNames);
  io("reason", attempt.reason);
  io("gangComplete", attempt.gangComplete);
  io("startTime", attempt.startTime);
  io("runningTime", attempt.runningTime);
  io("trainingTime", attempt.trainingTime);
  io("stopTime", attempt.stopTime);
  io("endTime", attempt.endTime);
  io("readingTime", attempt.readingTime);
  io("limited", attempt.limited);
  io("firstStep", attempt.firstStep);
  io("startStep", attempt.startStep);
  io("endStep", attempt.endStep);
  io("costUSD", attempt.cost);
  io("end", attempt.end);
  io("message", attempt.message);
  io("advanceTime", attempt.advanceTime);
  io("releaseTime", attempt.releaseTime);
  io("failure", attempt.failure);
  io("profiled", attempt.profiled);
  io("cause", attempt.cause);
  io("fault", attempt.fault);
  io("quietTime", attempt.quietTime);
  unlessZero(io, "saveCutShort", attempt.saveCutShort);
  io("podHash", attempt.podHash);
  io("requests", attempt.requests);
  io("workload", attempt.workload);
  io("queuedSince", attempt.queuedSince);
  io("protectedUntil", attempt.protectedUntil);
  io("displacedBy", attempt.displacedBy);
  io("provisioningRequest", attempt.provisioningRequest);
  io("clusterUID", attempt.clusterUid);
  io("graceSeconds", attempt.graceSeconds);
  unlessZero(io, "outdated", attempt.outdated);
  unlessZero(io, "extended", attempt.extended);
}

static void fields(auto& io, Progress& progress) {
  io("step", progress.step);
  io("totalSteps", progress.totalSteps);
  io("signal", progress.signal);
  io("done", progress.done);
  io("stepsPerSecond", progress.stepsPerSecond);
  io("tokensPerSecond", progress.tokensPerSecond);
  io("mfu", progress.mfu);
  io("source", progress.source);
  io("eta", progress.eta);
  io("updateTime", progress.updateTime);
}

static void fields(auto& io, Utilization& utilization) {
  io("compute", utilization.compute);
  io("memory", utilization.memory);
}

static void fields(auto& io, SpendSplit& split) {
  io("usefulUSD", split.useful);
  io("startupUSD", split.startup);
  io("lostUSD", split.lost);
  io("overlapUSD", split.overlap);
}

static void fields(auto& io, Cost& cost) {
  derived(io, "spentUSD", cost.meter.settled);
  io("projectedUSD", cost.projected);
  io("baselineUSD", cost.baseline);
  io("perEpochUSD", cost.perEpoch);
  io("perMillionTokensUSD", cost.perMillionTokens);
  io("meter", cost.meter);
  io("split", cost.split);
}

static void fields(auto& io, Measurement& measurement) {
  io("accelerator", measurement.accelerator);
  io("chips", measurement.chips);
  unlessZero(io, "nodes", measurement.nodes);
  io("stepsPerSecond", measurement.stepsPerSecond);
  io("compute", measurement.compute);
  io("memory", measurement.memory);
  io("samples", measurement.samples);
  unlessZero(io, "chipsIdle", measurement.chipsIdle);
  unlessZero(io, "outdated", measurement.outdated);
}

static void fields(auto& io, ProfileHistory& profileHistory) {
  io("measurements", profileHistory.measurements);
  io("startupSeconds", profileHistory.startupSeconds);
}

static void fields(auto& io, Queued& queued) {
  io("pool", queued.pool);
  io("since", queued.since);
  io("chips", queued.chips);
  io("overdue", queued.overdue);
  io("placement", queued.placement);
  io("turn", queued.turn);
  io("lengthSeconds", queued.lengthSeconds);
  unlessZero(io, "patient", queued.patient);
  unlessZero(io, "late", queued.late);
  io("nominatedNodes", queued.nominatedNodes);
  io("backfillUntil", queued.backfillUntil);
}

static void fields(auto& io, QueuePosition& queue) {
  io("position", queue.position);
  io("blockedBy", queue.blockedBy);
  io("expectedStart", queue.expectedStart);
}

static void fields(auto& io, Origin& origin) {
  io("accelerator", origin.accelerator);
  io("gpuChips", origin.gpuChips);
  io("tpuChips", origin.tpuChips);
}

static void fields(auto& io, AvoidedPool& avoided) {
  io("pool", avoided.pool);
  io("until", avoided.until);
  io("strikes", avoided.strikes);
  io("refused", avoided.refused);
  io("reason", avoided.reason);
  io("message", avoided.message);
}

static void fields(auto& io, RefusedNode& node) {
  io("name", node.name);
  io("until", node.until);
}

static void fields(auto& io, Setbacks& setbacks) {
  unlessZero(io, "fruitless", setbacks.fruitless);
  unlessZero(io, "strikes", setbacks.strikes);
  unlessZero(io, "memoryGrowths", setbacks.memoryGrowths);
  unlessZero(io, "unsuitedNodes", setbacks.unsuitedNodes);
  io("furthestStep", setbacks.furthestStep);
}

static void fields(auto& io, Revision& revision) {
  io("trainer", revision.trainer);
  io("placement", revision.placement);
  io("step", revision.step);
  io("limits", revision.limits);
  io("retries", revision.retries);
  io("steps", revision.steps);
  unlessZero(io, "failures", revision.failures);
}

static void fields(auto& io, Alternative& alternative) {
  io("placement", alternative.placement);
  io("hours", alternative.hours);
  io("costUSD", alternative.cost);
  io("stepsPerSecond", alternative.stepsPerSecond);
  io("source", alternative.source);
  io("rejected", alternative.rejected);
}

static void fields(auto& io, JobStatus& status) {
  io("phase", status.phase);
  io("placement", status.placement);
  io("target", status.reservation);
  io("capacityRequest", status.capacityRequest);
  io("progress", status.progress);
  io("utilization", status.utilization);
  io("cost", status.cost);
  io("preemptions", status.preemptions);
  io("migrations", status.migrations);
  io("failures", status.failures);
  io("attempts", status.attempts);
  io("measurements", status.measurements);
  io("startupSeconds", status.startupSeconds);
  io("outOfMemoryGiB", status.outOfMemoryGiB);
  io("queued", status.queued);
  io("queue", status.queue);
  io("injected", status.injected);
  io("origin", status.origin);
  io("avoid", status.avoid);
  io("refusedNodes", status.refusedNodes);
  io("setbacks", status.setbacks);
  io("giveUpTime", status.giveUpTime);
  unlessZero(io, "observedGeneration", status.observedGeneration);
  io("revision", status.revision);
  io("succeededBefore", status.succeededBefore);
  io("alternatives", status.alternatives);
  io("resumeFailed", status.resumeFailed);
  io("deadlineAtRisk", status.deadlineAtRisk);
  io("deadlineProbability", status.deadlineProbability);
  unlessZero(io, "intervalAdvised", status.intervalAdvised);
  io("conditions", status.conditions);
}

bool Attempt::isOn(const std::string& cluster, const std::string& node) const {
  return placement.cluster == cluster && std::ranges::count(nodeNames, node) > 0;
}

JobStatus parseJobStatus(const Json& status, std::vector<FieldError>& errors) {
  JobStatus parsed;
  Reader io(status, "status", errors);
  fields(io, parsed);
  // Every later release writes this field, even when it is false.
  if (io.raw("resumeFailed").is_null()) migrateConditions(parsed);
  return parsed;
}

Json toJson(const JobStatus& status) {
  Json json = Writer::toJson(status);
  json["display"] = {{"progress", progressText(status)},
                     {"spend", formatMoney(status.cost.meter.settled)},
                     {"message", messageText(status)}};
  return json;
}

ProfileHistory parseProfileHistory(const Json& profileHistory) {
  ProfileHistory parsed;
  std::vector<FieldError> errors;
  Reader io(profileHistory, "", errors);
  fields(io, parsed);
  return errors.empty() ? parsed : ProfileHistory{};
}

Json toJson(const ProfileHistory& profileHistory) { return Writer::toJson(profileHistory); }

Json toJson(const Placement& placement) { return Writer::toJson(placement); }

}  // namespace trimtab::api
