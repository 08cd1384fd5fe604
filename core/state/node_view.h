// A node as one pool sees it.
#pragma once

#include <memory>

#include "api/pod_needs.h"

namespace trimtab::core {

// Whether a placeholder pod of its pool is on a node.
enum class Parking { None, Leaving, Parked };

struct NodeView {
  std::string name;
  std::string zone;
  bool ready = false;        // It is up, its chips are allocatable, and it is not being taken away.
  bool cordoned = false;     // Someone else has cordoned it.
  bool retiring = false;     // Trimtab has cordoned it, and will remove it.
  bool held = false;         // It has Trimtab's taint, which keeps other pods off.
  bool released = false;     // Trimtab last tried to lift that taint, so `held` may be out of date.
  bool shielded = false;     // Trimtab has annotated it against scale-down, as part of a hold.
  bool keep = false;         // Someone else has annotated it against scale-down, or a job may have it.
  bool foreignPods = false;  // It has pods that no allocation accounts for, other than daemons.
  int foreignChips = 0;
  int strayChips =
      0;  // This many of the foreign chips are in Trimtab's own pods, which no job pays for any more.
  api::Requests foreignRequests;
  std::optional<api::Requests> allocatable;  // What daemons take has been subtracted.
  std::shared_ptr<const Labels> labels;
  std::vector<api::Taint> taints;     // These are the lasting ones that its pool does not tolerate.
  std::optional<Time> maintenanceAt;  // When its host stops it. The time is long past if that has begun.
  bool down = false;                  // Its Ready condition does not hold.
  bool underPressure = false;         // It is tainted for want of disk, memory or process IDs.
  std::optional<Time> expiresAt;      // When its run limit or its reservation ends. Maintenance is no later.
  std::optional<Duration> lifetime;   // The run limit that its own annotation shows.
  std::optional<Time> created;
  std::string
      bookedFor;  // The UID of the job whose ProvisioningRequest brought it, or else that of the request.
  // These two are set only in a pool whose pods must wait for its placeholders; see landing.h.
  Parking parking = Parking::None;
  bool occupied = false;  // Another pod has chips on it, so a placeholder would not fit.

  // Whether it has any of the marks that Trimtab puts on a held node.
  bool hasHoldMarks() const { return held || shielded; }

  bool operator==(const NodeView&) const = default;
};

}  // namespace trimtab::core
