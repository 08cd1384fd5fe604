#include "cli/explain.h"

#include <deque>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/candidates.h"
#include "cli/status_offering.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "core/capacity/providers.h"

namespace trimtab::cli {
namespace {

using namespace api::condition;

std::string messageOf(const api::JobStatus& status, const char* type) {
  const api::Condition* found = api::findCondition(status.conditions, type);
  return found == nullptr ? "" : found->message;
}

// Why its pods have not started, in the scheduler's or the kubelet's words.
std::string podTrouble(Session& session, const api::TrainingJob& job) {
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
  if (status.reservation)
    return fmt::format("nodes for {}, since {}", describe(status.reservation->placement),
                       formatTime(status.reservation->since));
  if (status.live() != nullptr) return "";
  const api::Condition* admitted = api::findCondition(status.conditions, kAdmitted);
  return messageOf(status, admitted != nullptr && !admitted->holds ? kAdmitted : kPlaced);
}

std::vector<Row> factsOf(const api::TrainingJob& job, const std::string& waiting) {
  const api::JobStatus& status = job.status;
  std::vector<Row> rows;
  const auto add = [&](const std::string& label, const std::string& text) {
    if (!text.empty()) rows.push_back({label + ":", text});
  };
  if (const api::Attempt* live = status.live()) {
    add("Runs on", describe(live->placement));
    add("Chosen as", live->reason);
  } else if (status.reservation) {
    add("Chosen", status.reservation->reason);
  }
  add("Waits for", waiting);
  add("Progress", textAt(api::toJson(status), {"display", "progress"}) +
                      (status.progress.eta ? ", to finish at " + formatTime(*status.progress.eta) : ""));
  if (const auto deadline = job.deadline()) add("Deadline", formatTime(*deadline));
  for (const char* type :
       {kSucceeded, kFailed, kDeadlineAtRisk, kStalled, kMaintenance, kResumeFailed, kCheckpointShared}) {
    if (api::conditionHolds(status.conditions, type)) add(type, messageOf(status, type));
  }
  if (status.live() != nullptr) {
    add("Measurement", messageOf(status, kProfiled));
    add("Rightsizing", messageOf(status, kRightsized));
  }
  return rows;
}

std::string receiptOf(const api::JobStatus& status, Time now) {
  if (status.attempts.empty()) return "";
  std::vector<Row> rows{{"ATTEMPT", "START", "LENGTH", "PLACEMENT", "COST", "END"}};
  Money listed;
  std::string terminationMessage;
  for (const api::Attempt& each : status.attempts) {
    listed += each.cost;
    rows.push_back({std::to_string(each.number),
                    formatTime(std::chrono::floor<std::chrono::seconds>(each.startTime)),
                    formatDuration(each.endTime.value_or(now) - each.startTime), describe(each.placement),
                    formatMoney(each.cost),
                    each.end ? fmt::format("{}: {}", api::nameOf(*each.end),
                                           each.message.substr(0, each.message.find(": finishing")))
                             : "-"});
    if (each.failure) terminationMessage = each.failure->terminationMessage;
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
  if (terminationMessage.empty()) return text;
  text += "\n" + paint(Colour::Bold, "The last failure's last words") + "\n";
  for (const std::string& line : split(terminationMessage, '\n')) text += printable(line) + "\n";
  return text;
}

}  // namespace

Result<std::string> explain(Session& session, const std::string& name, bool asJson, Time now) {
  const auto object = session.job(name);
  if (!object) return fail(object.error());
  const api::TrainingJob job = api::parseTrainingJob(*object);

  // A researcher may be allowed neither of these.
  const auto ns = session.client().get(kube::pathOf("v1", "namespaces", "", job.meta.ns));
  std::deque<std::pair<api::AcceleratorPool, planner::Pool>> pools;
  std::vector<planner::Offering> offerings;
  const auto listed =
      session.client().list(kube::pathOf(api::kApiVersion, "acceleratorpools"), [&](const Json& each) {
        const api::AcceleratorPool parsed = api::parseAcceleratorPool(each);
        auto& [resource, pool] = pools.emplace_back(parsed, core::resolvePool(parsed));
        if (ns && !pool.spec.namespaceSelector.matches(labelsAt(*ns, {"metadata", "labels"})))
          pool.problem = "its namespaceSelector does not admit this namespace";
        offerings.push_back(offeringByStatus(pool, resource.status, job, now));
      });
  const planner::Ranking ranking = job.errors.empty() && !job.status.finished()
                                       ? planner::rank(job, offerings, {}, now)
                                       : planner::Ranking{};
  const std::string waiting = waitsFor(session, job);

  if (asJson) {
    Json json = {{"namespace", job.meta.ns},
                 {"name", job.meta.name},
                 {"waitsFor", waiting},
                 {"status", jsonAt(*object, {"status"})},
                 {"alternatives", Json::array()}};
    for (const planner::Candidate& each : ranking.candidates)
      json["alternatives"].push_back(toJson(each, job.spec.work));
    return dumpJson(json, 2) + "\n";
  }
  std::string text = paint(Colour::Bold, fmt::format("{}/{} is {}.", job.meta.ns, job.meta.name,
                                                     api::nameOf(job.status.phase))) +
                     "\n" + formatTable(factsOf(job, waiting));
  if (!listed) text += "\nAlternatives are not shown: " + printable(listed.error().message) + "\n";
  if (!ranking.candidates.empty())
    text += "\n" + paint(Colour::Bold, "Alternatives, each from a fresh start to the finish") +
            candidateTables(ranking, ranking.candidates.size());
  return text + receiptOf(job.status, now);
}

}  // namespace trimtab::cli
