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

struct Placeholder {
  std::string name;
  std::string uid;
  std::string zone;    // Its node's zone, or else the one that it asks for.
  bool bound = false;  // It has a node.
  bool spent = false;  // It has ended, or sits on a node that a job now holds.

  bool operator==(const Placeholder&) const = default;
};

struct RateChange {
  Time at;
  HourlyRate rate;
};

struct PoolObservation {
  const PoolBook* book = nullptr;
  std::optional<CloudView> cloud;
  std::vector<Placeholder> placeholders;
  std::vector<Time> preemptions;                  // When attempts here were preempted.
  std::vector<api::Attempt> lateReleases;         // Attempts whose end was noticed late.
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
// A pod that takes a whole node, so that an autoscaler brings one.
struct NewPlaceholder {
  std::string name;
  std::string zone;  // Empty for any zone.
  bool operator==(const NewPlaceholder&) const = default;
};
struct SetPlaceholders {
  std::vector<Placeholder> remove;
  std::vector<NewPlaceholder> create;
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

// Why the pool can supply no new nodes now; empty if it can. PoolBook takes this.
std::string shortageOf(const api::PoolStatus& status, const std::optional<CloudView>& cloud, Time now);

PoolDecision step(const api::AcceleratorPool& pool, const PoolObservation& observation, const Tuning& tuning,
                  Time now);

}  // namespace trimtab::lifecycle
