#include "lifecycle/pool_step.h"

#include <fmt/core.h>

#include "base/text.h"
#include "lifecycle/autoscaler_steering.h"
#include "lifecycle/idle_spend.h"
#include "lifecycle/pool_history.h"
#include "lifecycle/pool_scaling.h"

namespace trimtab::lifecycle {
namespace {

using api::Scaling;

struct Trouble {
  std::string reason;
  std::string message;
};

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
  if (status.backoff && now < status.backoff->until) return Trouble{"BackingOff", status.backoff->message};
  return std::nullopt;
}

void setReady(PoolDecision& decision, const api::AcceleratorPool& resource, const PoolObservation& seen,
              Time now) {
  const planner::Pool& pool = seen.book->pool();
  auto trouble = supplyTrouble(decision.record, seen.cloud, now);
  if (pool.spec.paused) trouble = {"Paused", "spec.paused is set"};
  if (!pool.price) trouble = {"NoPrice", pool.price.error().message};
  if (!pool.problem.empty()) trouble = {pool.overlaps.empty() ? "InvalidSpec" : "Overlapping", pool.problem};

  const auto [reason, message] = trouble.value_or(Trouble{"Ready", "the pool can take jobs"});
  const bool changed = api::setCondition(decision.record.conditions,
                                         {"Ready", !trouble, reason, message, now, resource.meta.generation});
  if (changed && trouble && reason != "BackingOff")
    decision.events.push_back({!pool.spec.paused, reason, message});
}

// A condition that is there only while it holds.
void flag(PoolDecision& decision, const api::AcceleratorPool& resource, const char* type,
          const std::string& message, Time now) {
  if (message.empty()) return api::removeCondition(decision.record.conditions, type);
  if (api::setCondition(decision.record.conditions,
                        {type, true, type, message, now, resource.meta.generation}))
    decision.events.push_back({true, type, message});
}

void flagMistakes(PoolDecision& decision, const api::AcceleratorPool& resource, const planner::Pool& pool,
                  Time now) {
  flag(decision, resource, "Overlapping",
       pool.overlaps.empty() ? ""
                             : fmt::format("AcceleratorPool {} may select the same nodes, so only the older "
                                           "is used; delete one, or change spec.nodeSelector",
                                           pool.overlaps),
       now);
  flag(decision, resource, "CapacityDiffers",
       pool.spec.capacity == resource.spec.capacity
           ? ""
           : fmt::format("its nodes are {0}, so it is priced and used as such; set spec.capacity to {0}",
                         api::nameOf(pool.spec.capacity)),
       now);
}

// What an uninstall would strand now; empty if nothing.
std::string leftToDrain(const PoolObservation& seen) {
  const PoolBook& book = *seen.book;
  const api::PoolSpec& spec = book.pool().spec;
  if (book.attempts() > 0)
    return counted(book.attempts(), "job") + " must still save, or finish for want of a checkpoint";
  if (seen.unsettledPods > 0 || !seen.placeholders.empty()) return "pods are still ending";
  for (const NodeView& node : book.nodes()) {
    if (node.held || node.retiring) return fmt::format("node {} is still being let go", node.name);
    if (spec.scaling == Scaling::Operator)
      return fmt::format(
          "node {} remains; it stays while it has someone's pod or scale-down-disabled, or the pool is "
          "paused",
          node.name);
  }
  const bool settled =
      spec.paused || !book.pool().problem.empty() ||
      (seen.cloud && seen.cloud->error.empty() && !seen.cloud->busy && seen.cloud->instances.empty());
  return spec.scaling != Scaling::Operator || settled
             ? ""
             : "the cloud has not confirmed that its instances are gone";
}

void setDrained(PoolDecision& decision, const api::AcceleratorPool& resource, const PoolObservation& seen,
                bool draining, Time now) {
  if (!draining) return api::removeCondition(decision.record.conditions, "Drained");
  const std::string left = leftToDrain(seen);
  api::setCondition(decision.record.conditions,
                    {"Drained", left.empty(), left.empty() ? "Drained" : "Draining",
                     left.empty() ? "Trimtab may be uninstalled" : left, now, resource.meta.generation});
}

void notePrice(api::PoolStatus& status, const PoolObservation& seen, Time now) {
  const planner::Pool& pool = seen.book->pool();
  if (seen.skuPrices == nullptr || !seen.skuPrices->usd.empty())
    status.billingPrice = seen.skuPrices != nullptr ? billingPrice(*seen.skuPrices, pool.spec) : std::nullopt;

  const auto price = pool.price ? std::optional(pool.price->node) : std::nullopt;
  const bool changed = std::exchange(status.nodeHourly, price) != price;
  status.priceSource = pool.price ? pool.price->source : "";
  if (!pool.spec.nodeHourly) {
    status.priceDate = pool.price ? pool.price->date : "";
  } else if (changed || status.priceDate.empty()) {
    status.priceDate = formatDate(now);
  }
}

void holdNodes(PoolDecision& decision, const PoolBook& book) {
  HoldNodes hold{.held = true};
  HoldNodes release;
  for (const NodeView& node : book.nodes()) {
    if (node.held != book.needsHold(node.name)) (node.held ? release : hold).names.push_back(node.name);
  }
  if (!hold.names.empty()) decision.actions.emplace_back(hold);
  if (!release.names.empty()) decision.actions.emplace_back(release);
}

void checkPatience(PoolDecision& decision, const PoolBook& book, const Tuning& tuning, Time now) {
  const planner::Pool& pool = book.pool();
  const auto since = book.waitingSince();
  if (!since || !decision.reached(*since + pool.spec.provisionTimeout, now)) return;
  std::vector<std::string> labels;
  labels.reserve(pool.selector.size());
  for (const auto& [key, value] : pool.selector) labels.push_back(fmt::format("{}={}", key, value));
  backOff(decision,
          fmt::format(
              "{} did not come within provisionTimeout ({}); they must be Ready, with {} and the labels {}",
              counted(book.missingCount(), "node"), formatDuration(pool.spec.provisionTimeout),
              counted(pool.chipsPerNode, "chip"), join(labels, ", ")),
          tuning, now);
}

void forgetOldFailures(PoolDecision& decision, const Tuning& tuning, Time now) {
  auto& backoff = decision.record.backoff;
  if (backoff && decision.reached(backoff->until, now) &&
      decision.reached(backoff->until + tuning.mostBackoff, now)) {
    backoff.reset();
  }
}

bool isChanging(const PoolBook& book, const CloudView& cloud) {
  const auto settled = [&](const InstanceView& instance) {
    const NodeView* node = book.node(instance.name);
    return !instance.deleting && node != nullptr && node->ready && !node->retiring;
  };
  return cloud.busy || !cloud.error.empty() || book.missingCount() > 0 ||
         cloud.instances.size() != book.nodes().size() || !std::ranges::all_of(cloud.instances, settled);
}

// Scaling waits for a fresh look when one is due, so that it never acts on an old one.
void operate(PoolDecision& decision, const PoolObservation& seen, const Tuning& tuning, Time now) {
  const auto& cloud = seen.cloud;
  if (!cloud ||
      decision.reached(
          cloud->at + tuning.cloudInterval * (isChanging(*seen.book, *cloud) ? 1 : kRestingIntervals), now)) {
    decision.actions.emplace_back(LookAtCloud{cloud ? cloud->at : Time{}});
  } else if (cloud->error.empty() && !cloud->autoscaled) {
    scalePool(decision, *seen.book, *cloud, tuning, now);
  }
}

// For a pool that was paused, or handed to another owner, in the middle of a removal.
void abandonRemovals(PoolDecision& decision, const PoolBook& book) {
  decision.record.idleNodes.clear();
  decision.record.removals.clear();
  CordonNodes reprieve;
  for (const NodeView& node : book.nodes()) {
    if (node.retiring) reprieve.names.push_back(node.name);
  }
  if (!reprieve.names.empty()) decision.actions.emplace_back(reprieve);
}

void takeStock(api::PoolStatus& status, const PoolObservation& seen) {
  const PoolBook& book = *seen.book;
  const planner::Pool& pool = book.pool();
  status.accelerator = pool.accelerator;
  status.nodes = static_cast<int>(book.nodes().size());
  if (seen.cloud && !seen.cloud->zones.empty()) {
    status.zones = seen.cloud->zones;
  } else if (pool.isSlice() && status.nodes > 0 && !book.nodes().front().zone.empty()) {
    status.zones = {book.nodes().front().zone};
  }
  if (!pool.isGke()) {
    status.provisioning.reset();
  } else if (status.nodes > 0 && book.nodes().front().labels) {
    status.provisioning = api::provisioningOf(*book.nodes().front().labels);
  }
  status.busyChips = book.busyChips();
  status.idleChips = status.nodes * pool.chipsPerNode - status.busyChips;
}

api::PoolStatus essentials(api::PoolStatus status) {
  status.idleMeter = {.rate = status.idleMeter.rate};
  status.history = {.preemptionTime = status.history.preemptionTime};
  status.conditions = withoutMessages(status.conditions);
  return status;
}

}  // namespace

std::string shortageOf(const api::PoolStatus& status, const std::optional<CloudView>& cloud, Time now) {
  return supplyTrouble(status, cloud, now).value_or(Trouble{}).message;
}

PoolDecision step(const api::AcceleratorPool& pool, const PoolObservation& observation, const Tuning& tuning,
                  Time now) {
  PoolDecision decision{.record = pool.status};
  const PoolBook& book = *observation.book;
  const bool active = !pool.spec.paused && book.pool().problem.empty();

  holdNodes(decision, book);
  for (const NodeView& node : book.nodes()) {
    if (node.maintenanceAt) decision.reached(*node.maintenanceAt - tuning.maintenanceLead, now);
  }
  checkPatience(decision, book, tuning, now);
  if (active && pool.spec.scaling == Scaling::Operator) {
    operate(decision, observation, tuning, now);
  } else {
    abandonRemovals(decision, book);
  }
  steerAutoscaler(decision, pool.meta, observation, active && pool.spec.scaling == Scaling::Autoscaler,
                  tuning, now);

  learnFromPool(decision, pool.status, observation, now);
  forgetOldFailures(decision, tuning, now);
  takeStock(decision.record, observation);
  meterIdleTime(decision.record, observation, now);
  notePrice(decision.record, observation, now);
  setReady(decision, pool, observation, now);
  flagMistakes(decision, pool, book.pool(), now);
  setDrained(decision, pool, observation, tuning.draining, now);
  if (decision.record.idleMeter.rate > HourlyRate{}) decision.wakeBy(now + tuning.statusInterval);
  decision.urgent = essentials(decision.record) != essentials(pool.status);
  return decision;
}

}  // namespace trimtab::lifecycle
