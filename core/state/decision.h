// What one step of a job's or a pool's life yields. The caller stores the record first, and only then
// acts, so a crash at any point is mended by stepping again from what was stored.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "api/common.h"
#include "base/time.h"

namespace trimtab::core {

// Messages quote users' text and logs, and a status must stay small.
inline constexpr std::size_t kMaxMessageBytes = 1000;

// It becomes a Kubernetes Event.
struct Notice {
  bool warning = false;
  std::string reason;
  std::string message;
};

// Put Trimtab's finalizer on the job or the pool, or take it off.
struct SetFinalizer {
  bool present = false;
  bool operator==(const SetFinalizer&) const = default;
};

template <class Record, class Action>
struct Decision {
  Record record;
  bool urgent = false;     // more than figures changed: store the record before acting
  bool tentative = false;  // nothing rests on the record yet, so it and its events wait for the next
  std::vector<Action> actions;
  std::vector<Notice> events;
  Time wakeAt = kNever;  // step again then, even if nothing is observed

  void wakeBy(Time time) { wakeAt = std::min(wakeAt, time); }
  // True once `time` has come; until then, arranges to be woken for it.
  bool reached(Time time, Time now) {
    if (now < time) wakeBy(time);
    return now >= time;
  }
};

// Messages carry figures that drift, so they alone make no write urgent.
inline bool sameButForMessages(const api::Conditions& first, const api::Conditions& second) {
  const auto rest = [](const api::Condition& each) {
    return std::tie(each.type, each.holds, each.reason, each.lastTransitionTime, each.observedGeneration);
  };
  return std::ranges::equal(first, second, {}, rest, rest);
}

}  // namespace trimtab::core
