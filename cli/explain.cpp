#include "cli/explain.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/alternatives.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "core/planner/warnings.h"

namespace trimtab::cli {
namespace {

using namespace api::condition;

std::string toTheSecond(Time time) { return formatTime(std::chrono::floor<std::chrono::seconds>(time)); }

std::string messageOf(const api::JobStatus& status, const char* type) {
  const api::Condition* found = api::findCondition(status.conditions, type);
  return found == nullptr ? "" : found->message;
}

// Why its pods have not started, in the scheduler's or the kubelet's words.
std::string podTrouble(Session& session, const api::TrainingJob& job) {
  if (job.status.live()->placement.inMember()) return " in cluster " + job.status.live()->placement.cluster;
  std::string trouble;
  const auto listed = session.client().list(
      kube::withParameter(kube::pathOf("v1", "pods", job.meta.ns), "labelSelector",
                          "trimtab.dev/job-uid=" + job.meta.uid),
      [&](const Json& pod) {
        std::string why =
            textAt(findItem(itemsAt(pod, {"status", "conditions"}), "type", "PodScheduled"), {"message"});
        for (const Json& container : itemsAt(pod, {"status", "containerStatuses"})) {
          const Json& waiting = jsonAt(container, {"state", "waiting"});
          if (!waiting.is_null()) why = textAt(waiting, {"reason"}) + " " + textAt(waiting, {"message"});
        }
        if (!why.empty()) trouble = fmt::format("; pod {}: {}", textAt(pod, {"metadata", "name"}), why);
      });
  return listed ? trouble : "";
}

std::string waitsFor(Session& session, const api::TrainingJob& job) {
  const api::JobStatus& status = job.status;
  if (status.conditions.empty())
    return "the operator, which has not seen this job. It may be down, in Observe mode or kept to other "
           "namespaces; run trimtab doctor";
  if (status.finished()) return "";
  if (api::conditionHolds(status.conditions, kBlocked)) return messageOf(status, kBlocked);
  if (const api::Attempt* live = status.live()) {
    if (live->end) return "its trainers to end, as " + live->message;
    if (!live->runningTime) return "its pods to start" + podTrouble(session, job);
  }
  if (const auto& target = status.reservation; target && target->workload && !target->workload->admitted)
    return fmt::format("quota for {} in Kueue's queue {}", describe(target->placement),
                       target->workload->queue);
  if (const auto& target = status.reservation; target && target->awaitsRoom)
    return fmt::format("other jobs to leave {}", target->placement.pool);
  if (status.reservation)
    return fmt::format("nodes for {}, since {}", describe(status.reservation->placement),
                       toTheSecond(status.reservation->since));
  if (status.live() != nullptr) return "";
  const api::Condition* admitted = api::findCondition(status.conditions, kAdmitted);
  return messageOf(status, admitted != nullptr && !admitted->holds ? kAdmitted : kPlaced);
}

// This is what most people ask for: what the job is doing, and what comes of it.
std::string answerOf(const api::TrainingJob& job, const std::string& waiting) {
  const api::JobStatus& status = job.status;
  const std::string subject =
      fmt::format("{}/{} is {}", job.meta.ns, job.meta.name, api::nameOf(status.phase));
  if (status.finished())
    return fmt::format("{}. {}", subject,
                       messageOf(status, status.phase == api::Phase::Failed ? kFailed : kSucceeded));
  const api::Attempt* live = status.live();
  if (live == nullptr || !live->runningTime || live->end ||
      api::conditionHolds(status.conditions, kBlocked)) {
    const bool isObject = live != nullptr || status.reservation || status.conditions.empty();
    const bool waitsForObject = isObject && !api::conditionHolds(status.conditions, kBlocked);
    return fmt::format("{}{} {}", subject, waitsForObject ? ", and waits for" : ". Reason:", waiting);
  }
  const std::string running = fmt::format("{} on {}", subject, describe(live->placement));
  if (api::conditionHolds(status.conditions, kStalled))
    return fmt::format("{}, but {}", running, messageOf(status, kStalled));
  if (!status.progress.eta || !status.cost.projected) return running + ". When it will finish is unknown.";
  return fmt::format("{}, and should finish at {} for {} in all.", running, toTheSecond(*status.progress.eta),
                     formatMoney(*status.cost.projected));
}

std::string progressOf(const api::JobStatus& status) {
  const api::Progress& progress = status.progress;
  std::string text = textAt(api::toJson(status), {"display", "progress"});
  if (progress.step && progress.totalSteps)
    text += fmt::format(", step {} of {}", *progress.step, *progress.totalSteps);
  if (progress.step && progress.signal == api::StepSignal::Log) text += ", read from the log";
  return text == "unknown" ? "unknown, because no gauge or log has shown a step" : text;
}

std::vector<Row> attemptFactsOf(const api::JobStatus& status, const std::string& waiting) {
  const api::Attempt* live = status.live();
  if (live == nullptr || live->end) return {{"Chosen", status.reservation ? status.reservation->reason : ""}};
  if (!live->runningTime) return {{"Chosen", live->reason}};
  if (api::conditionHolds(status.conditions, kBlocked)) return {};
  return {{"Waits for", waiting},
          {"Measurement", messageOf(status, kProfiled)},
          {"Rightsizing", live->outdated ? "" : messageOf(status, kRightsized)}};
}

std::vector<Row> factsOf(const api::TrainingJob& job, const std::string& waiting) {
  const api::JobStatus& status = job.status;
  std::vector<Row> rows;
  const auto add = [&](const std::string& label, const std::string& text) {
    if (!text.empty()) rows.push_back({label + ":", text});
  };
  const api::Attempt* live = status.live();
  if (status.observedGeneration > 0 && status.observedGeneration != job.meta.generation)
    add("Edit", "the operator has not taken in the latest edit yet");
  add("Edit", messageOf(status, kUpToDate));
  if (status.queue && status.queued) {
    add("Queue", fmt::format("number {} for {}", status.queue->position, status.queued->pool));
    add("In its way",
        status.queue->blockedBy.empty() ? "no job of this namespace" : join(status.queue->blockedBy, ", "));
    add("Expected start", status.queue->expectedStart ? toTheSecond(*status.queue->expectedStart)
                                                      : "unknown, because a job in its way has no known end");
  }
  if (const auto& target = status.reservation;
      live == nullptr && target && target->workload && target->workload->pending)
    add("Kueue", messageOf(status, kPlaced));
  if (const auto& request = status.capacityRequest)
    add("In Google's queue", fmt::format("{}, since {}", request->reason, toTheSecond(request->since)));
  if (status.placement && !job.spec.clusters.empty()) add("Cluster", status.placement->cluster);
  add("Warning", planner::regionWarning(job.spec));
  add("Progress", progressOf(status));
  if (const auto deadline = job.deadline()) {
    const auto chance = job.status.finished() ? std::nullopt : job.status.deadlineProbability;
    add("Deadline", toTheSecond(*deadline) +
                        (chance ? fmt::format(", with a {} chance of meeting it", percent(chance)) : ""));
  }
  for (const char* type : {kDeadlineAtRisk, kMaintenance, kResumeFailed, kCheckpointShared, kCheckpointCostly,
                           kClusterUnavailable}) {
    if (api::conditionHolds(status.conditions, type)) add(type, messageOf(status, type));
  }
  for (const Row& each : attemptFactsOf(status, waiting)) add(each[0], each[1]);
  return rows;
}

std::string receiptOf(const api::TrainingJob& job, Time now) {
  const api::JobStatus& status = job.status;
  if (status.attempts.empty()) return "";
  std::vector<Row> rows{{"ATTEMPT", "START", "LENGTH", "PLACEMENT", "COST", "END"}};
  Money listed;
  const api::Attempt* failed = nullptr;
  for (const api::Attempt& each : status.attempts) {
    listed += each.cost;
    rows.push_back({std::to_string(each.number), toTheSecond(each.startTime),
                    formatDuration(each.endTime.value_or(now) - each.startTime), describe(each.placement),
                    formatMoney(each.cost),
                    each.end
                        ? fmt::format("{}: {}", api::nameOf(*each.end),
                                      each.message.str().substr(0, each.message.str().find(": finishing")))
                        : "-"});
    // A failure is of no more interest once a later attempt has trained.
    if (each.failure || each.trainingTime) failed = each.failure ? &each : nullptr;
  }
  const api::Cost& cost = status.cost;
  const auto total = [&](const char* label, Money money) {
    rows.push_back({"", "", "", label, formatMoney(money), ""});
  };
  if (status.attempts.front().number > 1) total("Earlier attempts", cost.meter.settled - listed);
  total("Spent", cost.meter.settled);
  total("  of which start-up, lost work and overlap", cost.split.total() - cost.split.useful);
  if (cost.projected && !status.finished()) total("Projected", *cost.projected);
  if (cost.baseline) total("As first asked, on on-demand", *cost.baseline);
  std::string text = "\n" + paint(Colour::Bold, "Receipt") + "\n" + formatTable(rows);
  if (failed == nullptr || status.phase == api::Phase::Succeeded) return text;
  text += "\n" + paint(Colour::Bold, fmt::format("The last lines of attempt {}", failed->number)) + "\n";
  for (const std::string& line : split(failed->failure->terminationMessage, '\n'))
    text += printable(line) + "\n";
  return text + fmt::format("For more, run: trimtab logs {} -n {} --attempt {} --rank {}\n", job.meta.name,
                            job.meta.ns, failed->number, failed->failure->rank);
}

}  // namespace

Result<std::string> explain(Session& session, const std::string& name, bool asJson, Time now) {
  const auto object = session.job(name);
  if (!object) return fail(object.error());
  const api::TrainingJob job = api::parseTrainingJob(*object);

  const planner::Ranking others = rankByPoolStatus(session, job, now);
  const std::string waiting = waitsFor(session, job);
  const std::string answer = answerOf(job, waiting);
  if (asJson) {
    return dumpJson({{"namespace", job.meta.ns},
                     {"name", job.meta.name},
                     {"answer", answer},
                     {"waitsFor", waiting},
                     {"status", jsonAt(*object, {"status"})},
                     {"alternatives", alternativesJson(job, others, waiting)}},
                    2) +
           "\n";
  }
  return paint(Colour::Bold, printable(answer)) + "\n" + formatTable(factsOf(job, waiting)) +
         alternativesText(job, others) + receiptOf(job, now);
}

}  // namespace trimtab::cli
