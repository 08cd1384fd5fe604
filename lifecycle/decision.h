// What one step of a job's or a pool's life yields. The caller stores the record first, and only then
// acts, so a crash at any point is mended by stepping again from what was stored.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "planner/ranking.h"

namespace trimtab::lifecycle {

struct Tuning {
  planner::Assumptions assumptions;
  Duration profileInterval = 60s;   // between readings
  Duration statusInterval = 60s;    // between writes that only bring figures up to date
  Duration retryDelay = 10s;        // after the trainer's first failure; doubles
  Duration stockoutBackoff = 1min;  // after a pool's first failure to supply nodes; doubles
  Duration mostBackoff = 5min;
  Duration queuePatience = 1h;    // before a job that waits for a full pool keeps smaller ones out
  Duration cloudInterval = 5s;    // between looks at a node pool that is changing
  Duration imagePatience = 3min;  // before an attempt whose image cannot be pulled lets go of its nodes
  Duration cordonSettle = 2s;     // for pods that the scheduler had chosen a node for before its cordon
  Duration maintenanceLead = 1h;  // before a node's maintenance, in which it takes no jobs and its own leave
  int removalsPerMinute = 20;     // from one pool; a slice counts once
  bool draining = false;          // before an uninstall: jobs save and wait, and pools empty
};

struct Notice {
  bool warning = false;
  std::string reason;
  std::string message;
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
inline api::Conditions withoutMessages(api::Conditions conditions) {
  for (api::Condition& condition : conditions) condition.message.clear();
  return conditions;
}

}  // namespace trimtab::lifecycle
