#include "core/capacity/backoff.h"

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::core {
namespace {

// Every job that waits for the pool repeats the reason in its own status.
constexpr std::size_t kMaxReasonBytes = 400;

}  // namespace

std::optional<Trouble> supplyTrouble(const api::PoolStatus& status, const std::optional<CloudView>& cloud,
                                     Time now) {
  if (cloud && !cloud->error.empty())
    return Trouble{"CloudUnreachable", "cannot reach the node pool: " + cloud->error};
  if (cloud && cloud->autoscaled) {
    return Trouble{
        "AutoscalingOn",
        "the node pool has autoscaling on, so Trimtab will not resize it; turn that off, or set spec.scaling "
        "to Autoscaler"};
  }
  if (backingOff(status, now)) return Trouble{"BackingOff", status.backoff->message};
  return std::nullopt;
}

std::string shortageOf(const api::PoolStatus& status, const std::optional<CloudView>& cloud, Time now) {
  return supplyTrouble(status, cloud, now).value_or(Trouble{}).message;
}

bool backingOff(const api::PoolStatus& status, Time now) {
  return status.backoff && now < status.backoff->until;
}

void backOff(PoolDecision& decision, const std::string& why, const Tuning& tuning, Time now) {
  auto& backoff = decision.record.backoff;
  if (backingOff(decision.record, now)) return;
  const int failures = backoff ? backoff->failures + 1 : 1;
  // Asking again costs a job as long as the last refusal took to come, so a slow refusal earns a longer
  // pause.
  const Duration took = now - decision.record.history.requestTime.value_or(now);
  const Duration wait = doubling(tuning.stockoutBackoff, failures, tuning.maxBackoff) + took;
  backoff = api::Backoff{now + wait, failures, shorten(why, kMaxReasonBytes)};
  decision.events.push_back(
      {true, "BackingOff", fmt::format("Asking for no nodes for {}: {}", formatDuration(wait), why)});
}

const std::string& zoneToTry(const std::vector<std::string>& zones, const api::PoolStatus& status) {
  return zones[static_cast<std::size_t>(status.backoff ? status.backoff->failures : 0) % zones.size()];
}

void checkProvisionTimeout(PoolDecision& decision, const PoolSnapshot& snapshot, const Tuning& tuning,
                           Time now) {
  const planner::Pool& pool = snapshot.pool();
  const auto since = snapshot.shortfall().since;
  if (!since || !decision.reached(*since + pool.spec.provisionTimeout, now)) return;
  std::vector<std::string> labels;
  labels.reserve(pool.selector.size());
  for (const auto& [key, value] : pool.selector) labels.push_back(fmt::format("{}={}", key, value));
  backOff(decision,
          fmt::format(
              "{} did not come within provisionTimeout ({}); they must be Ready, with {} and the labels {}",
              counted(snapshot.shortfall().count(), "node"), formatDuration(pool.spec.provisionTimeout),
              counted(pool.chipsPerNode, "chip"), join(labels, ", ")),
          tuning, now);
}

void forgetOldFailures(PoolDecision& decision, const Tuning& tuning, Time now) {
  auto& backoff = decision.record.backoff;
  if (backoff && decision.reached(backoff->until, now) &&
      decision.reached(backoff->until + tuning.maxBackoff, now)) {
    backoff.reset();
  }
}

}  // namespace trimtab::core
