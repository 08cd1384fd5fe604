#include "core/lifecycle/reconcile_context.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::core {

ReconcileContext::ReconcileContext(api::TrainingJob start, const JobObservation& observation,
                                   Snapshot& cluster, const Tuning& settings, Time instant)
    : job(std::move(start)),
      seen(observation),
      snapshot(cluster),
      tuning(settings),
      now(instant),
      scheduling(job, observation, cluster, settings, instant) {}

std::vector<PodView> ReconcileContext::podsOf(const api::Attempt& attempt) const {
  std::vector<PodView> pods = seen.pods;
  std::erase_if(pods, [&](const PodView& pod) { return pod.attempt != attempt.number; });
  return pods;
}

// A drain lets a trainer that has no checkpoint run to its end.
const char* ReconcileContext::suspension() const {
  if (job.meta.deleted) return "the job is being deleted";
  if (spec.suspend) return "spec.suspend is set";
  return tuning.draining && (spec.checkpoint || status.live() == nullptr) ? "the operator is draining"
                                                                          : nullptr;
}

void ReconcileContext::tell(std::string reason, std::string message) {
  decision.events.push_back({false, std::move(reason), std::move(message)});
}

void ReconcileContext::warn(std::string reason, std::string message) {
  decision.events.push_back({true, std::move(reason), std::move(message)});
}

bool ReconcileContext::setCondition(const char* type, bool holds, const std::string& reason,
                                    std::string message) {
  return api::setCondition(
      status.conditions,
      {type, holds, reason, shorten(std::move(message), kMaxMessageBytes), now, job.meta.generation});
}

void ReconcileContext::avoid(const std::string& poolName, Duration first, const std::string& message,
                             const std::string& reason) {
  auto entry = std::ranges::find(status.avoid, poolName, &api::AvoidedPool::pool);
  if (entry == status.avoid.end()) entry = status.avoid.insert(entry, {poolName});
  const int strikes = (entry->reason == reason ? entry->strikes : 0) + 1;
  *entry = {poolName,        now + doubling(first, strikes, kMaxAvoidance),
            !reason.empty(), shorten(message, kMaxMessageBytes),
            strikes,         reason};
  decision.wakeBy(entry->until);
  rankAgain();
}

void ReconcileContext::refuseWhere(const std::string& cluster,
                                   const std::function<bool(const planner::Pool&)>& affected,
                                   api::AvoidedPool entry, Duration pause) {
  entry.until = now + pause;
  entry.refused = true;
  entry.message = shorten(aboutCluster(cluster, entry.message), kMaxMessageBytes);
  for (const auto& [name, each] : snapshot.pools()) {
    if (each.pool().spec.cluster != cluster || !affected(each.pool())) continue;
    entry.pool = name;
    const auto known = std::ranges::find(status.avoid, name, &api::AvoidedPool::pool);
    if (known == status.avoid.end()) {
      status.avoid.push_back(entry);
    } else if (known->until <= entry.until) {
      *known = entry;
    }
  }
  decision.wakeBy(entry.until);
  rankAgain();
}

void ReconcileContext::stopAttempt(Outcome outcome) {
  record(*status.live(), std::move(outcome));
  status.live()->stopTime = now;
}

void ReconcileContext::finish(bool succeeded, const std::string& reason, const std::string& message) {
  using namespace api::condition;
  status.phase = succeeded ? api::Phase::Succeeded : api::Phase::Failed;
  status.reservation.reset();
  status.capacityRequest.reset();
  status.queued.reset();
  setCondition(succeeded ? kSucceeded : kFailed, true, reason, message);
  decision.events.push_back({!succeeded, api::nameOf(status.phase), message});
}

}  // namespace trimtab::core
