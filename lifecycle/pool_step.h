// One step in a pool's life: hold nodes for targets, get those that are missing, remove those that are idle.
#pragma once

#include <variant>

#include "lifecycle/decision.h"
#include "lifecycle/pool_book.h"
#include "planner/billing_prices.h"

namespace trimtab::lifecycle {

// A pool at rest is looked at this many times less often than one that is changing.
inline constexpr int kRestingIntervals = 12;

struct InstanceView {
  std::string name;  // also its Node's, once it has joined
  std::string zone;
  bool deleting = false;
  std::string error;       // why the cloud could not create it
  bool elsewhere = false;  // its Node has joined, and the pool does not select it
};

// The last look at the cloud's side of a pool with scaling Operator.
struct CloudView {
  Time at;
  std::string error;    // the look failed, and the rest says nothing
  std::string refusal;  // the cloud turned down the last request for nodes
  bool autoscaled = false;
  bool busy = false;  // an operation on the pool is under way
  std::vector<std::string> zones;
  std::vector<InstanceView> instances;
};

struct RateChange {
  Time at;
  HourlyRate rate;
};

struct PoolObservation {
  const PoolBook* book = nullptr;
  std::optional<CloudView> cloud;
  int placeholders = 0;               // that may yet bring or keep a node
  int spentPlaceholders = 0;          // that have ended, or sit on a node that a job now holds
  std::span<const Time> preemptions;  // when attempts here were preempted, as far as jobs remember
  std::span<const api::Attempt> lateReleases;
  std::optional<std::map<std::string, int>> placeholdersByZone;  // unset where zones are not told apart
  std::string autoscalerRefusal;                  // its last word on a placeholder, if that is no
  const planner::SkuPrices* skuPrices = nullptr;  // null if they are not refreshed, and empty until they are
  int unsettledPods = 0;                          // in any pool, that a finalizer still keeps
  std::span<const RateChange> idleRates;          // between its steps, oldest first
};

// Keep other pods off these nodes, or stop doing so.
struct HoldNodes {
  std::vector<std::string> names;
  bool held = false;
  bool operator==(const HoldNodes&) const = default;
};
struct CordonNodes {
  std::vector<std::string> names;
  bool cordoned = false;
  bool operator==(const CordonNodes&) const = default;
};
// Whole-node pods, for which an autoscaler will bring nodes. Spent ones are removed.
struct SetPlaceholders {
  int count = 0;
  std::map<std::string, int> pinned;  // of those, how many must be in each zone
  bool operator==(const SetPlaceholders&) const = default;
};
struct LookAtCloud {
  Time lastLook;
  bool operator==(const LookAtCloud&) const = default;
};
struct AddNodes {
  std::string zone;
  int total = 0;  // the size that the pool should reach in that zone
  bool operator==(const AddNodes&) const = default;
};
// Carried out only if a fresh read shows none of them with a workload.
struct RemoveNodes {
  std::vector<std::string> names;
  bool operator==(const RemoveNodes&) const = default;
};
using PoolAction = std::variant<HoldNodes, CordonNodes, SetPlaceholders, LookAtCloud, AddNodes, RemoveNodes>;
using PoolDecision = Decision<api::PoolStatus, PoolAction>;

// Adds the times at which the job was preempted to each pool's list.
void notePreemptions(const api::JobStatus& job, std::map<std::string, std::vector<Time>>& byPool);

// Why the pool can supply no new nodes now; empty if it can. PoolBook takes this.
std::string shortageOf(const api::PoolStatus& status, const std::optional<CloudView>& cloud, Time now);

PoolDecision step(const api::AcceleratorPool& pool, const PoolObservation& observation, const Tuning& tuning,
                  Time now);

}  // namespace trimtab::lifecycle
