#include "core/capacity/pool_scaling.h"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "base/text.h"
#include "core/capacity/backoff.h"
#include "core/capacity/dead_nodes.h"

namespace trimtab::core {
namespace {

// An Event quotes this much of a list of names.
constexpr std::size_t kMaxListBytes = 120;

// Tuning::removalsPerMinute counts the removals that began within this time.
constexpr Duration kRemovalWindow = 1min;
// A dead node may have work on it that only the network hides, so these removals are slower.
constexpr int kDeadRemovalsPerMinute = 2;

bool isNeeded(const PoolSnapshot& snapshot, const std::string& name) {
  const NodeView* node = snapshot.node(name);
  return snapshot.isAllocated(name) || (node != nullptr && (node->foreignPods || node->keep));
}

// A job whose pod keeps failing its dry run takes a node for a moment each time. That must not count as a
// use, or the node would never reach its idle timeout.
bool isOnlyAwaitingChecks(const PoolSnapshot& snapshot, const std::string& name) {
  const NodeInfo* node = snapshot.index().find(name);
  const auto isChecking = [](const auto& load) {
    return std::ranges::all_of(load.second.allocations, [](const Allocation* each) {
      return each->stage == Allocation::Stage::Checking;
    });
  };
  return node != nullptr && !node->view().foreignPods && !node->view().keep && !node->loads().empty() &&
         std::ranges::all_of(node->loads(), isChecking);
}

class Scaler {
 public:
  Scaler(PoolDecision& decision, const PoolContext& context)
      : decision_(decision),
        snapshot_(*context.seen.snapshot),
        pool_(snapshot_.pool()),
        cloud_(*context.seen.cloud),
        cordonedAt_(context.seen.cordonedAt),
        tuning_(context.tuning),
        now_(context.now) {
    for (const InstanceView& instance : cloud_.instances) {
      if (!instance.deleting) instances_.push_back(&instance);
    }
    std::ranges::copy_if(cloud_.zones, std::back_inserter(zones_), [&](const std::string& zone) {
      return pool_.spec.zones.empty() || std::ranges::count(pool_.spec.zones, zone) > 0;
    });
  }

  void run() {
    trackIdle();
    std::erase_if(decision_.record.removals, [&](const api::IdleNode& each) {
      return decision_.reached(each.since + kRemovalWindow, now_);
    });
    if (!cloud_.refusal.empty()) backOff(decision_, cloud_.refusal, tuning_, now_);
    const auto failed =
        std::ranges::find_if(instances_, [](const InstanceView* each) { return !each->error.empty(); });
    if (failed != instances_.end()) backOff(decision_, (*failed)->error, tuning_, now_);
    if (cloud_.busy || (failed != instances_.end() && cancelFailed()) || removeDead() || removeIdle()) return;
    if (!backingOff(decision_.record, now_)) grow();
  }

 private:
  bool isDead(const InstanceView& instance) const { return std::ranges::count(dead_, instance.name) > 0; }

  bool onItsWay(const InstanceView& instance) const {
    if (isDead(instance)) return false;
    const NodeView* node = snapshot_.node(instance.name);
    if (node == nullptr) return !instance.elsewhere;
    const bool stopping = node->maintenanceAt && node->maintenanceAt <= now_;
    return !node->ready && !stopping && !node->underPressure && !node->cordoned && !node->retiring &&
           !occupied(instance);
  }

  bool occupied(const InstanceView& instance) const {
    return instance.elsewhere || isNeeded(snapshot_, instance.name);
  }

  bool inUse(const InstanceView& instance) const {
    if (isOnlyAwaitingChecks(snapshot_, instance.name)) return false;
    return occupied(instance) || (onItsWay(instance) && snapshot_.shortfall().count() > 0);
  }

  void trackIdle() {
    const bool wholeSliceInUse =
        pool_.isSlice() &&
        std::ranges::any_of(instances_, [&](const InstanceView* each) { return inUse(*each); });
    const auto before = std::exchange(decision_.record.idleNodes, {});
    for (const InstanceView* instance : instances_) {
      if (wholeSliceInUse || inUse(*instance)) continue;
      const auto known = std::ranges::find(before, instance->name, &api::IdleNode::name);
      decision_.record.idleNodes.push_back({instance->name, known == before.end() ? now_ : known->since});
    }
  }

  // The cloud would go on retrying these, and bill for them whenever it succeeded.
  bool cancelFailed() {
    std::vector<std::string> names;
    for (const InstanceView* instance : instances_) {
      if (!pool_.isSlice() && instance->error.empty()) continue;
      if (!occupied(*instance)) names.push_back(instance->name);
    }
    if (names.empty() || (pool_.isSlice() && names.size() < instances_.size())) return false;
    decision_.actions.emplace_back(RemoveNodes{names});
    return true;
  }

  // Deleting the VM also proves that its pods have ended. A slice goes whole, once its other hosts are free.
  bool removeDead() {
    const auto isKept = [&](const InstanceView* each) {
      const NodeView* node = snapshot_.node(each->name);
      return isDead(*each) ? node != nullptr && node->keep : occupied(*each);
    };
    const auto first = std::ranges::find_if(
        instances_, [&](const InstanceView* each) { return isDead(*each) && !isKept(each); });
    if (first == instances_.end() || isInOutage(decision_.record) ||
        (pool_.isSlice() && std::ranges::any_of(instances_, isKept)) ||
        !mayBeginRemoval(pool_.isSlice() ? pool_.name.str() : (*first)->name, kDeadRemovalsPerMinute))
      return false;
    RemoveNodes removal{.dead = true};
    for (const InstanceView* each : instances_) {
      if (pool_.isSlice() || each == *first) removal.names.push_back(each->name);
    }
    decision_.events.push_back(
        {true, "RemovingDeadNode",
         fmt::format("Deleting {}, as node {} has not been Ready for {}, which saves {}",
                     pool_.isSlice() ? "the slice" : "a VM", (*first)->name,
                     formatDuration(pool_.spec.provisionTimeout),
                     formatRate(rateOf(std::ssize(removal.names))))});
    decision_.actions.emplace_back(std::move(removal));
    return true;
  }

  std::vector<std::string> dueForRemoval() {
    std::vector<std::string> due;
    for (const api::IdleNode& idle : decision_.record.idleNodes) {
      if (decision_.reached(idle.since + idleTimeout_, now_) && !isNeeded(snapshot_, idle.name))
        due.push_back(idle.name);
    }
    const auto spare = static_cast<std::size_t>(std::max(0, static_cast<int>(instances_.size()) - minNodes_));
    due.resize(std::min(due.size(), spare));
    if (pool_.isSlice() && due.size() < instances_.size()) due.clear();
    std::erase_if(due, [&](const std::string& name) {
      return !mayBeginRemoval(pool_.isSlice() ? pool_.name.str() : name, tuning_.removalsPerMinute);
    });
    return due;
  }

  // The cap bounds the harm that a mistake, here or in the cluster, can do before someone notices.
  bool mayBeginRemoval(const std::string& name, int cap) {
    auto& removals = decision_.record.removals;
    if (std::ranges::count(removals, name, &api::IdleNode::name) > 0) return true;
    if (std::ssize(removals) >= std::min(cap, tuning_.removalsPerMinute)) return false;
    removals.push_back({name, now_});
    decision_.wakeBy(now_ + kRemovalWindow);
    return true;
  }

  Time& cordonTimeOf(const std::string& node) {
    return std::ranges::find(decision_.record.removals, pool_.isSlice() ? pool_.name.str() : node,
                             &api::IdleNode::name)
        ->since;
  }

  // A slow API server may store a cordon long after the time that was recorded with the decision.
  Time settledAt(const std::string& node) {
    Time cordoned = cordonTimeOf(node);
    for (const auto& [name, time] : cordonedAt_) {
      if (pool_.isSlice() || name == node) cordoned = std::max(cordoned, time);
    }
    return cordoned + tuning_.cordonSettle;
  }

  // It cordons a node first, and removes it only if it is still idle once the scheduler must have seen the
  // cordon.
  bool removeIdle() {
    const auto due = dueForRemoval();
    CordonNodes cordon{.cordoned = true};
    CordonNodes uncordon;
    for (const InstanceView* instance : instances_) {
      const NodeView* node = snapshot_.node(instance->name);
      const bool leaving = std::ranges::count(due, instance->name) > 0;
      if (node == nullptr || leaving == node->retiring || (leaving && node->cordoned)) continue;
      (leaving ? cordon : uncordon).names.push_back(node->name);
      // The time is not refreshed at every step, because each change to it is a status write.
      if (leaving && now_ - cordonTimeOf(node->name) > tuning_.cordonSettle / 4)
        cordonTimeOf(node->name) = now_;
    }
    if (!uncordon.names.empty()) decision_.actions.emplace_back(uncordon);
    if (!cordon.names.empty()) decision_.actions.emplace_back(cordon);

    RemoveNodes removal{due};
    std::erase_if(removal.names, [&](const std::string& name) {
      return (pool_.isSlice() ? !cordon.names.empty() : std::ranges::count(cordon.names, name) > 0) ||
             !decision_.reached(settledAt(name), now_);
    });
    if (const long nodes = std::ssize(removal.names); nodes > 0) {
      decision_.actions.emplace_back(removal);
      decision_.events.push_back(
          {false, "RemovingNodes",
           fmt::format("Removing {} idle for {}, which saves {}: {}", counted(nodes, "node"),
                       formatDuration(idleTimeout_), formatRate(rateOf(nodes)),
                       shorten(join(removal.names, ", "), kMaxListBytes))});
    }
    return !due.empty() || !uncordon.names.empty();
  }

  int count(const std::string& zone, bool onlyOnTheirWay) const {
    return static_cast<int>(std::ranges::count_if(instances_, [&](const InstanceView* each) {
      return (zone.empty() || each->zone == zone) && (!onlyOnTheirWay || onItsWay(*each));
    }));
  }

  // Prefers a zone to which nodes are already coming, so that a gang gathers in one. Otherwise each failure
  // moves on to the next zone.
  std::string openZone() const {
    for (const InstanceView* instance : instances_) {
      if (onItsWay(*instance)) return instance->zone;
    }
    return zoneToTry(zones_, decision_.record);
  }

  void grow() {
    if (zones_.empty()) return;
    const int size = count("", false);
    if (pool_.isSlice()) {
      const bool wanted = snapshot_.shortfall().count() > 0 || minNodes_ > 0;
      if (wanted && cloud_.instances.empty()) add(zones_.front(), pool_.sliceHosts);
      return;
    }
    std::map<std::string, int> missing;
    for (const auto& [zone, nodes] : snapshot_.shortfall().missing)
      missing[zone.empty() ? openZone() : zone] += nodes;
    for (const auto& [zone, nodes] : missing) {
      const int more = std::min(nodes - count(zone, true), pool_.maxNodes - size);
      if (more > 0) return add(zone, more);
    }
    const int zoneLimit = pool_.spec.maxNodesPerZone.value_or(minNodes_);
    const auto hasRoom = [&](const std::string& zone) { return count(zone, false) < zoneLimit; };
    const auto roomy = std::ranges::find_if(zones_, hasRoom);
    if (size >= minNodes_ || roomy == zones_.end()) return;
    const std::string zone = hasRoom(openZone()) ? openZone() : *roomy;
    add(zone, std::min(minNodes_ - size, zoneLimit - count(zone, false)));
  }

  void add(const std::string& zone, int nodes) {
    decision_.actions.emplace_back(AddNodes{zone, count(zone, false) + nodes});
    decision_.events.push_back({false, "AddingNodes",
                                fmt::format("Adding {} in {} for {}, at {}", counted(nodes, "node"), zone,
                                            snapshot_.shortfall().count() > 0 ? "waiting jobs" : "minNodes",
                                            formatRate(rateOf(nodes)))});
  }

  HourlyRate rateOf(long nodes) const { return pool_.rateFor(static_cast<int>(nodes) * pool_.chipsPerNode); }

  PoolDecision& decision_;
  const PoolSnapshot& snapshot_;
  const planner::Pool& pool_;
  const CloudView& cloud_;
  const std::map<std::string, Time>& cordonedAt_;
  const Tuning& tuning_;
  Time now_;

  bool emptying_ = tuning_.draining || pool_.deleting;
  int minNodes_ = emptying_ ? 0 : pool_.spec.minNodes;
  Duration idleTimeout_ = emptying_ ? 0s : pool_.spec.idleTimeout;
  std::vector<std::string> dead_ = deadNodesOf(decision_.record, pool_.spec, now_);
  std::vector<const InstanceView*> instances_;  // Instances that are being deleted are left out.
  std::vector<std::string> zones_;
};

}  // namespace

void scalePool(PoolDecision& decision, const PoolContext& context) { Scaler(decision, context).run(); }

void forgetUsedNodes(api::PoolStatus& status, const PoolSnapshot& snapshot) {
  std::erase_if(status.idleNodes, [&](const api::IdleNode& idle) {
    return isNeeded(snapshot, idle.name) && !isOnlyAwaitingChecks(snapshot, idle.name);
  });
}

Removal recheckRemoval(const planner::Pool& pool, const RemoveNodes& action,
                       const std::set<std::string>& inUse) {
  Removal removal;
  for (const std::string& name : action.names) {
    const bool stays = pool.isSlice() ? !inUse.empty() : inUse.contains(name);
    (stays ? removal.uncordon : removal.remove).push_back(name);
  }
  return removal;
}

}  // namespace trimtab::core
