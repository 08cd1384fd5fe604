#include "core/lifecycle/reconcile_context.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::core {
namespace {

// A pool that was bad for a job is tried again at least once a day.
constexpr Duration kMaxAvoidance = 24h;

}  // namespace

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

bool ReconcileContext::setCondition(const char* type, bool holds, std::string reason, std::string message) {
  return api::setCondition(
      status.conditions, {type, holds, std::move(reason), shorten(std::move(message), kMaxMessageBytes), now,
                          job.meta.generation});
}

void ReconcileContext::avoid(const std::string& poolName, Duration first, const std::string& message,
                             const std::string& reason) {
  auto entry = std::ranges::find(status.avoid, poolName, &api::AvoidedPool::pool);
  if (entry == status.avoid.end()) entry = status.avoid.insert(entry, {poolName});
  const int strikes = entry->strikes + 1;
  *entry = {poolName,        now + doubling(first, strikes, kMaxAvoidance),
            !reason.empty(), shorten(message, kMaxMessageBytes),
            strikes,         reason};
  decision.wakeBy(entry->until);
  rankAgain();
}

// A dry run is free, so it is repeated at a steady pace.
void ReconcileContext::avoidAsRefused(const std::string& poolName, Duration pause,
                                      const std::string& message) {
  std::erase_if(status.avoid, [&](const api::AvoidedPool& each) { return each.pool == poolName; });
  status.avoid.push_back({poolName, now + pause, true, shorten(message, kMaxMessageBytes)});
  decision.wakeBy(status.avoid.back().until);
  rankAgain();
}

void ReconcileContext::stopAttempt(api::AttemptEnd end, std::string message) {
  api::Attempt& attempt = *status.live();
  attempt.end = end;
  attempt.stopTime = now;
  attempt.message = shorten(std::move(message), kMaxMessageBytes);
}

}  // namespace trimtab::core
